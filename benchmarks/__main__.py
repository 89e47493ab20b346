"""Every benchmark in one run, as Markdown tables: python -m benchmarks"""

import os

# Every figure is for one core, and this must be set before NumPy loads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

if __name__ == "__main__":
    from benchmarks import (
        by_constraints,
        figure1,
        first_call,
        identification,
        large_speed,
        lattimore_grid,
        observations,
        ossb_speed,
        regret,
        scale,
        solve_speed,
        specialists,
    )

    speeds = first_call, solve_speed, large_speed, ossb_speed, scale, by_constraints, observations
    for benchmark in (*speeds, regret, specialists, figure1, lattimore_grid, identification):
        print(f"\n## {benchmark.__doc__.splitlines()[0]}\n", flush=True)
        benchmark.main()

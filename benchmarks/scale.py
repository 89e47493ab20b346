"""Time and peak memory at a tenth of each size and at the full size, each in a new process."""

import multiprocessing
import resource
import sys
import time

from benchmarks import instances

# Name, builder, method, and the builder's arguments at a tenth of the arms and at all of them.
CASES = [
    ("unimodal grid", instances.unimodal_grid, "auto", (32,), (100,)),
    ("Lipschitz, all pairs", instances.lipschitz, "auto", (200,), (2000,)),
    ("dueling", instances.dueling, "auto", (43,), (136,)),
    ("Copeland", instances.copeland, "auto", (12,), (40,)),
    ("linear, d = 10", instances.linear, "auto", (200, 10), (2000, 10)),
    ("concave, to 1e-4", instances.concave, "exchange", (150,), (1500,)),
    ("total variation", instances.total_variation, "exchange", (20,), (200,)),
    ("budget", instances.budget, "exchange", (200,), (2000,)),
    ("exponential budget", instances.exponential_budget, "exchange", (5,), (50,)),
    ("quadratic smoothness", instances.smoothness, "exchange", (10,), (100,)),
    ("ball", instances.ball, "exchange", (100,), (1000,)),
    ("two modes", instances.peaks, "auto", (7, 2, False), (70, 2, False)),
    ("two strict modes", instances.peaks, "auto", (7, 2, True), (70, 2, True)),
    ("five strict modes", instances.peaks, "auto", (9, 5, True), (70, 5, True)),
    ("two modes, by branching", instances.two_modes, "exchange", (4,), (40,)),
    ("sparse, 1 in 10", instances.sparse, "exchange", (5, 1), (50, 5)),
    ("semi-bandit, 5 of 40 items", instances.random_subsets, "exchange", (500,), (5000,)),
]


def measure(build, method, small, arguments):
    # Loading the compiled kernel is the same second whatever the size, so it is left out.
    if method == "exchange" or build is instances.peaks:
        structure, theta = build(*small)
        structure.lower_bound(theta, method=method)
    start = time.perf_counter()
    structure, theta = build(*arguments)
    # Rounding keeps the ends of so long a concave model about 1e-5 apart.
    rtol = 1e-4 if build is instances.concave else None
    bound = structure.lower_bound(theta, method=method, rtol=rtol, time_limit=120)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    closed = bound.status in ("converged", "no_confusing_parameter")
    note = "" if closed else f", open at [{bound.value:.6g}, {bound.upper:.6g}]"
    return f"{len(structure.arms):,} | {seconds:.2f} s{note} | {megabytes:.0f} MB"


def main(pattern=""):
    print(
        "| Structure | Arms | Time | Memory | Arms | Time | Memory |\n|---|---|---|---|---|---|---|"
    )
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, build, method, *sizes in CASES:
            if pattern in name:
                cells = [pool.apply(measure, (build, method, sizes[0], size)) for size in sizes]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

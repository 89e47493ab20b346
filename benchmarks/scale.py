"""Time and peak memory at a tenth of each size and at the full size, each in a new process."""

import multiprocessing
import resource
import sys
import time

import numpy as np
import pyomo.environ as pyo

import lbtool
from benchmarks import instances


def total_variation(count):
    theta = 0.5 + 0.3 * np.sin(np.linspace(0, 5, count))
    model = pyo.ConcreteModel()
    model.theta = pyo.Var(range(count), bounds=(0, 1))
    variation = sum(abs(model.theta[x] - model.theta[x + 1]) for x in range(count - 1))
    model.variation = pyo.Constraint(expr=variation <= 1.05 * np.abs(np.diff(theta)).sum())
    return lbtool.Structure(model, "bernoulli"), theta


# Name, builder, method, and the builder's arguments at a tenth of the arms and at all of them.
CASES = [
    ("unimodal grid", instances.unimodal_grid, "auto", (32,), (100,)),
    ("Lipschitz, all pairs", instances.lipschitz, "auto", (200,), (2000,)),
    ("dueling", instances.dueling, "auto", (43,), (136,)),
    ("linear, d = 10", instances.linear, "auto", (200, 10), (2000, 10)),
    ("concave", instances.concave, "exchange", (150,), (1500,)),
    ("total variation", total_variation, "exchange", (20,), (200,)),
    ("budget", instances.budget, "exchange", (200,), (2000,)),
    ("two-mode path", instances.two_modes, "exchange", (4,), (40,)),
    ("sparse, 1 in 10", instances.sparse, "exchange", (5, 1), (50, 5)),
    ("semi-bandit, 5 of 40 items", instances.random_subsets, "exchange", (500,), (5000,)),
]


def measure(build, method, arguments):
    # Loading the compiled kernel is the same second whatever the size, so it is left out.
    if method == "exchange":
        structure, theta = instances.two_modes(5)
        structure.lower_bound(theta)
    start = time.perf_counter()
    structure, theta = build(*arguments)
    bound = structure.lower_bound(theta, method=method, time_limit=120)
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
                cells = [pool.apply(measure, (build, method, size)) for size in sizes]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

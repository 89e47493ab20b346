"""Whole processes with an empty cache of machine code, against the same with a full one."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

DECLARED = """
import pyomo.environ as pyo
import lbtool

m = pyo.ConcreteModel()
m.theta = pyo.Var(range(4), bounds=(0, 1))
m.budget = pyo.Constraint(expr=sum(m.theta.values()) <= 1)
structure = lbtool.Structure(m, family="bernoulli")
theta = [0.4, 0.3, 0.2, 0.1]
"""
BOUND = "print(repr(structure.lower_bound(theta).value))\n"
RUN = "print(lbtool.simulate(structure, theta, lbtool.{}(), horizon={}, trials=10, seed=0))\n"
CASES = {
    "the README's bound": BOUND,
    "the README's bound and its 10 trials of OSSB": BOUND + RUN.format("OSSB", 10**6),
    "10 trials of KL-UCB to T = 1,000": RUN.format("KLUCB", 1000),
}
REPEATS = 5


def run(program, cache, at_once=False):
    """The seconds on the clock, and what the program printed."""
    settings = {"NUMBA_CACHE_DIR": cache, "LBTOOL_COMPILE_AT_ONCE": str(int(at_once))}
    command, start = [sys.executable, "-c", DECLARED + program], time.perf_counter()
    printed = subprocess.check_output(command, env=os.environ | settings)
    return time.perf_counter() - start, printed


def main():
    print("| Work | Empty cache | Full cache | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as full:
        for name, program in CASES.items():
            _, expected = run(program, full, at_once=True)
            pairs = []
            for _ in range(REPEATS):
                with tempfile.TemporaryDirectory() as empty:
                    cold, printed = run(program, empty)
                assert printed == expected, "the results depend on the cache"
                pairs.append((cold, run(program, full)[0]))
            cold, warm = map(statistics.median, zip(*pairs, strict=True))
            print(f"| {name} | {cold:.1f} s | {warm:.1f} s | {cold / warm:.2f} |", flush=True)


if __name__ == "__main__":
    main()

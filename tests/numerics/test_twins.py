"""A loop gives the same bits as Python and as machine code, so no result depends on the cache."""

import copy
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import lbtool
from lbtool import catalog
from lbtool.numerics import jit, twins

MODELS = Path(__file__).parents[2] / "models"


def bits(value):
    """All that a caller can see of a value. The sign of a NaN is not among that."""
    if isinstance(value, tuple):
        return [bits(entry) for entry in value]
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    array = np.asarray(value, float)
    return array.shape, np.where(np.isnan(array), np.nan, array).tobytes()


def written(function, result):
    """One function leaves unused the ends of the arrays of its rows, which then hold anything."""
    if not function.__module__.endswith("coupled"):
        return result
    (starts, columns, entries, *rest), *others = result
    return starts, columns[: starts[-1]], entries[: starts[-1]], *rest, *others


@pytest.fixture
def calls(monkeypatch):
    """Compares the first calls of each compiled function, and counts them by its name."""
    counts = Counter()

    def comparing(function, entry):
        def call(*arguments):
            counts[function.__name__] += 1
            if counts[function.__name__] > 30:
                return twins.machine_twin(function)(*arguments)
            copies = copy.deepcopy(arguments)
            theirs = entry.as_python(copies, lambda: None)
            result = twins.machine_twin(function)(*arguments)
            assert bits(written(function, theirs)) == bits(written(function, result)), function
            assert bits(copies) == bits(arguments), function
            return result

        return call

    for function, entry in jit.ENTRIES.items():
        monkeypatch.setattr(entry, "call", comparing(function, entry))
    return counts


@pytest.mark.parametrize(
    "name",
    ["budget", "multimodal", "correlated_items", "bounded_norm", "finite_support", "cascade"],
)
def test_solves(name, calls):
    model = runpy.run_path(MODELS / f"{name}.py")
    model["structure"].lower_bound(model["theta"]).certificate.check()
    assert calls["solve_piece"]


@pytest.mark.parametrize("family", ["exponential", "geometric"])
def test_envelopes(family, calls):
    catalog.concave(4, family).lower_bound([1.2, 4, 6, 5])
    assert calls["_with_second_columns"]


@pytest.mark.parametrize("policy", [lbtool.KLUCB(), lbtool.Thompson()], ids=repr)
@pytest.mark.parametrize(
    ("family", "theta"),
    [
        ("bernoulli", [0.0, 0.6, 0.7]),
        ("poisson", [0.5, 30, 31]),
        ("poisson", [1e11, 1e11 + 1e5, 1e11 + 2e5]),
        ("exponential", [1, 2, 3]),
        ("geometric", [1, 2, 3]),
        (lbtool.Gaussian(known=False), [0, 0.5, 1]),
    ],
)
def test_trials(policy, family, theta, calls):
    for structure in (catalog.classical(3, family), catalog.semi_bandit([(0, 1), (1, 2)], family)):
        lbtool.simulate(structure, theta, policy, horizon=60, trials=1, seed=0)
    assert calls["play"] >= 2

"""The master LP on faint cuts, and the guess of the rates on many linear arms."""

import numpy as np
import oracles
import pytest
from scipy.optimize import linprog

from lbtool import catalog
from lbtool.numerics.deadline import UNLIMITED
from lbtool.solving.faint import by_strong_entries, is_mostly_faint


def test_the_strong_entries_lead_to_the_solution_of_the_whole_lp():
    rng, count = np.random.default_rng(0), 330
    rows = np.maximum(np.eye(count), rng.uniform(0, 2e-4, (count, count)))
    rows[np.arange(count), rng.integers(count, size=count)] = 1
    prices, limits = rng.uniform(1, 2, (2, count))
    assert is_mostly_faint(rows) and not is_mostly_faint(rows + 0.1)
    spent, duals = by_strong_entries(prices, rows, limits, UNLIMITED)
    true = linprog(prices, -rows, -limits).fun
    assert prices @ spent == pytest.approx(true, rel=1e-8) == limits @ duals


def test_many_linear_arms_take_one_round_and_explore_few():
    rng, rounds = np.random.default_rng(0), []
    features = rng.normal(size=(30, 5))
    theta = features @ rng.normal(size=5)
    bound = catalog.linear(features).lower_bound(theta, progress=lambda *_: rounds.append(1))
    true = oracles.conic_dual(theta, [oracles.linear_piece(features)], "gaussian")
    assert bound.value == pytest.approx(true, rel=1e-5) and len(rounds) <= 2
    assert np.count_nonzero(bound.rates) <= 10
    bound.certificate.check()


@pytest.mark.parametrize("seed", range(8))
def test_a_near_tie_among_many_linear_arms_survives_a_singular_guess(seed):
    """All else is nothing beside telling the second arm from the best, at a cost of 2 / gap."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(20, 3))
    features[:, 0] = [1, 1 - 1e-9, *rng.uniform(0, 0.9, 18)]
    bound = catalog.linear(features).lower_bound(features[:, 0])
    assert bound.status == "converged" and bound.value == pytest.approx(2e9, rel=1e-5)

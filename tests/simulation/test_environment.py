"""Blocks of plays have the law of that many single rounds."""

import math

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy import stats

import lbtool
from lbtool.simulation.environment import Environment
from lbtool.structure import new_solver


def one_arm(family, theta, observes):
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(len(theta)), bounds=(0, 1) if family == "bernoulli" else (0, None))
    m.mu = pyo.Expression(range(2), rule=lambda m, x: m.theta[x])
    structure = lbtool.Structure(m, family, observes={0: observes(m.theta), 1: [1]})
    return Environment(new_solver(structure).signature, np.array(theta))


def cascade(theta):
    return {0: 1, 1: 1 - theta[0], 2: (1 - theta[0]) * (1 - theta[1])}


@pytest.mark.parametrize("plays", [1, 7, 10**12])
def test_an_item_is_seen_exactly_when_those_before_it_were_not_clicked(plays):
    environment = one_arm("bernoulli", [0.3, 0.5, 0.6], cascade)
    rng = np.random.default_rng(0)
    for _ in range(100):
        _, counts, sums, *_ = environment.sample(0, plays, rng)
        assert counts.tolist() == [plays, plays - sums[0], plays - sums[0] - sums[1]]
    if plays > 100:
        assert sums / counts == pytest.approx([0.3, 0.5, 0.6], abs=1e-5)


@pytest.mark.parametrize(
    ("family", "observes", "expected"),
    [
        ("bernoulli", lambda t: {0: 1, 1: 0.5 * (1 - t[0])}, [1, 0.35]),
        ("bernoulli", lambda t: {0: 1, 1: (1 - t[0]) ** 2}, [1, 0.49]),
        ("bernoulli", lambda t: {0: t[0], 1: 1}, [0.3, 1]),
        ("bernoulli", lambda t: {0: 2, 1: 1 - t[0]}, [2, 0.7]),
        ("poisson", lambda t: {0: 2.5, 1: t[0]}, [2.5, 0.3]),
        ("exponential", lambda t: {0: 3, 1: 0.25}, [3, 0.25]),
    ],
)
def test_any_weights_give_their_expected_samples_without_bias(family, observes, expected):
    environment = one_arm(family, [0.3, 0.5], observes)
    _, counts, sums, *_ = environment.sample(0, 10**12, np.random.default_rng(0))
    assert counts / 10**12 == pytest.approx(expected, abs=1e-5)
    assert sums / counts == pytest.approx([0.3, 0.5], abs=1e-5)


def test_each_parameter_has_its_own_variance():
    structure = lbtool.catalog.classical(2, family=lbtool.Gaussian([0.25, 9]))
    environment = Environment(new_solver(structure).signature, np.array([1.0, 2.0]))
    rng = np.random.default_rng(0)
    sums = [environment.sample(1, 50, rng).sums[0] for _ in range(500)]
    assert stats.kstest(sums, stats.norm(100, math.sqrt(450)).cdf).pvalue > 1e-3


class Stepwise:
    """A built-in policy, disguised so that the simulator tells it each round separately."""

    def __init__(self, policy):
        self.policy = policy

    def start(self, structure, rng):
        return self.policy.start(structure, rng)


def test_blocks_and_single_steps_give_the_same_regret_distribution():
    structure, theta = lbtool.catalog.classical(2), [0.35, 0.65]
    settings = {"horizon": 100, "trials": 120}
    blocks = lbtool.simulate(structure, theta, lbtool.OSSB(), seed=1, **settings)
    steps = lbtool.simulate(
        structure,
        theta,
        Stepwise(lbtool.OSSB()),
        seed=2,
        environment=lambda arm, rng: rng.random() < theta[arm],
        **settings,
    )
    for time in (-6, -1):
        first, second = (run.regret[:, time].round(9) for run in (blocks, steps))
        assert stats.ks_2samp(first, second, method="asymp").pvalue > 0.01
        assert stats.ttest_ind(first, second).pvalue > 0.01


def test_regret_inside_a_block_is_that_of_its_single_rounds():
    """Arms that always pay the same leave no randomness, so the two must agree exactly."""
    structure, theta = lbtool.catalog.classical(3, family="gaussian"), [0.5, 1.0, 0.2]
    settings = {"horizon": 777, "trials": 1, "environment": lambda arm, rng: theta[arm]}
    blocks = lbtool.simulate(structure, theta, lbtool.OSSB(), **settings)
    steps = lbtool.simulate(structure, theta, Stepwise(lbtool.OSSB()), **settings)
    assert blocks.regret == pytest.approx(steps.regret)
    assert np.array_equal(blocks.pulls, steps.pulls)


def test_a_users_policy_is_told_a_cascade_as_it_happened():
    seen = []

    class First:
        def start(self, structure, rng):
            return self

        def choose(self):
            return (2, 0)

        def observe(self, arm, observation):
            seen.append(observation)

    structure = lbtool.catalog.cascade(3, length=2)
    lbtool.simulate(structure, [0.6, 0.3, 0.5], First(), horizon=60, trials=1)
    assert {tuple(sorted(each.items())) for each in seen} == {
        ((2, 1),),
        ((0, 0), (2, 0)),
        ((0, 1), (2, 0)),
    }

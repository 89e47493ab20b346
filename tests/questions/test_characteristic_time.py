"""T*(θ) on models whose value is known, on borders, and for bad questions."""

import math

import networkx as nx
import numpy as np
import pyomo.environ as pyo
import pytest
from brackets import GLOBAL, assert_right
from oracles import divergence, least_regret, nested_roots
from pyomo.gdp import Disjunction

import lbtool
from lbtool import ArmsAbove, BestArm, TopArms, catalog
from lbtool.errors import InputError, OutsideError, SizeError


def means(count, low=None, high=None):
    m = pyo.ConcreteModel()
    m.theta, m.rules = pyo.Var(range(count), bounds=(low, high)), pyo.ConstraintList()
    return m


def both(structure, theta, question, true, **options):
    for method in ("exchange", "auto"):
        bound = structure.lower_bound(theta, question=question, method=method)
        assert_right(bound, true, **options)
    return bound


def linear():
    features = np.vstack([np.eye(6), [np.cos(0.1), np.sin(0.1), 0, 0, 0, 0]])
    return catalog.linear(features), 2 * features[:, 0]


def lipschitz():
    positions = np.array([0, *range(96, 105)])
    structure = catalog.lipschitz(0.01 * abs(np.subtract.outer(positions, positions)), "gaussian")
    return structure, [1.06, *[0.99] * 4, 1, *[0.99] * 4]


def nearest_dose():
    """Counting the pieces in which a rival only ties would give 812.9."""
    m = means(6)
    for x in range(5):
        m.rules.add(m.theta[x] <= m.theta[x + 1])
    m.mu = pyo.Expression(range(6), rule=lambda m, x: -abs(m.theta[x] - 1))
    return lbtool.Structure(m, "gaussian"), [0.5, 1.1, 1.2, 1.3, 1.4, 5]


def unrelated(*theta, family="bernoulli"):
    return lambda: (catalog.classical(len(theta), family), theta)


# Each value is from a conic dual and from cutting planes, which agree.
KNOWN = {
    "gaussian": (unrelated(1, 0.85, 0.8, 0.7, family="gaussian"), BestArm(), 449.8696),
    "linear": (linear, BestArm(), 222.2499),
    "unimodal": (
        lambda: (catalog.unimodal(7), [0.1, 0.3, 0.45, 0.6, 0.5, 0.35, 0.2]),
        BestArm(),
        225.8287,
    ),
    "lipschitz": (lipschitz, BestArm(), 3415.990),
    "nearest dose": (nearest_dose, BestArm(), 106.1326),
    "nearly best": (unrelated(0.4, 0.5, 0.6, 0.7, 0.8), BestArm(epsilon=0.15), 30.43180),
    "top": (unrelated(0.8, 0.7, 0.6, 0.5, 0.4, 0.3), TopArms(2), 215.6868),
    "above": (unrelated(0.1, 0.2, 0.25, 0.4, 0.5, 0.8), ArmsAbove(0.3), 267.3096),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_values(name):
    build, question, true = KNOWN[name]
    both(*build(), question, true)


def test_the_shares_of_garivier_and_kaufmann():
    bound = both(catalog.classical(4), [0.5, 0.45, 0.43, 0.4], BestArm(), 989.7921)
    assert bound.rates / bound.upper == pytest.approx([0.417, 0.390, 0.136, 0.057], abs=2e-3)
    assert (bound.question, bound.answer, bound.method) == (BestArm(), 0, "classical")


def test_answers_that_cannot_be_sampled():
    """Two answers that differ by θ0 - θ1 are told apart as those two probes are."""
    m = means(3)
    rewards = dict(m.theta.items()) | {"a": m.theta[0] + m.theta[2], "b": m.theta[1] + m.theta[2]}
    m.mu = pyo.Expression(list(rewards), initialize=rewards)
    observes = {x: [] if x in ("a", "b") else [x] for x in rewards}
    structure = lbtool.Structure(m, "gaussian", observes=observes)
    bound = both(structure, [0, 0.5, -9], BestArm(among=["a", "b"]), 8 / 0.5**2)
    assert bound.answer == "b" and not bound.rates[2:].any()


def test_the_cheapest_answer_need_not_be_the_best_arm():
    """Arm 1 has next to no noise, so each other arm need only be told from its mean plus 1."""
    structure = catalog.classical(3, lbtool.Gaussian(variance=[25, 1e-8, 25]))
    bound = structure.lower_bound([1, 0.99, 0.98], question=BestArm(epsilon=1))
    assert_right(bound, 50 / 0.99**2 + 50 / 1.01**2, error=1e-4)
    assert bound.answer == 1


@pytest.mark.parametrize("family", ["poisson", "exponential", "geometric"])
def test_other_families(family):
    theta = [3.0, 2.0, 1.5]
    for question, true in (
        (BestArm(), nested_roots(family, theta)),
        (ArmsAbove(2.5), sum(1 / divergence(family, mean, 2.5) for mean in theta)),
    ):
        both(catalog.classical(3, family), theta, question, true, width=GLOBAL)


def test_unknown_variance():
    """By symmetry the two means meet halfway."""
    structure = catalog.classical(2, lbtool.Gaussian(variance=1, known=False))
    assert_right(structure.lower_bound([1, 0], question=BestArm()), 2 / math.log(1.25), GLOBAL)


def test_correlated_samples():
    """One play sees both means, whose difference has the variance 2 - 2ρ."""
    family = lbtool.Gaussian(covariance=[[1, 0.6], [0.6, 1]])
    structure = lbtool.Structure(means(2), family, observes={0: [0, 1], 1: [0, 1]})
    both(structure, [1, 0.5], BestArm(), 2 * 0.8 / 0.5**2)


def test_categorical_laws_on_two_values_are_bernoulli():
    structure, theta = catalog.finite_support(3, [0, 1]), [0.6, 0.5, 0.3]
    laws = [[1 - mean, mean] for mean in theta]
    both(structure, laws, BestArm(), nested_roots("bernoulli", theta))


def test_a_convex_curve():
    """In this disc the means can meet halfway, but the second cannot reach 1.2."""
    m = means(2)
    m.rules.add((m.theta[0] - 1) ** 2 + m.theta[1] ** 2 <= 1.1**2)
    structure = lbtool.Structure(m, "gaussian")
    both(structure, [1, 0], BestArm(), 8)
    assert both(structure, [1, 0], ArmsAbove(1.2), 2 / 0.2**2).answer == frozenset()


def test_a_curved_reward():
    m = means(2, 0, 2)
    m.mu = pyo.Expression(range(2), rule=lambda m, x: m.theta[x] ** 2)
    structure = lbtool.Structure(m, "gaussian")
    both(structure, [1.5, 1], BestArm(), 8 / 0.5**2, width=GLOBAL)
    both(structure, [1.5, 1], ArmsAbove(1.21), 2 / 0.4**2 + 2 / 0.1**2, width=GLOBAL)
    # With a margin of 1/2, each λ of the border is (t, √(t² + 1/2)).
    first = np.linspace(0.7, 1.5, 4001)
    information = (np.column_stack([first, np.sqrt(first**2 + 0.5)]) - [1.5, 1]) ** 2 / 2
    true = least_regret(np.ones(2), information)
    both(structure, [1.5, 1], BestArm(0.5), true, width=GLOBAL)


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_the_unit_does_not_matter(scale):
    structure = catalog.classical(3, lbtool.Gaussian(variance=scale**2))
    theta = scale * np.array([1, 0.5, 0])
    both(structure, theta, BestArm(0.25 * scale), nested_roots("gaussian", [1.25, 0.5, 0]))
    both(structure, theta, ArmsAbove(0.25 * scale), 2 / 0.75**2 + 4 / 0.25**2)


def test_a_shared_constant_does_not_matter():
    m = means(2)
    m.mu = pyo.Expression(range(2), rule=lambda m, x: 2**20 + m.theta[x])
    both(lbtool.Structure(m, "gaussian"), [1, 0], ArmsAbove(2**20 + 0.5), 16)


def test_means_at_the_ends_of_their_range():
    both(catalog.classical(2), [1, 0], BestArm(), 1 / math.log(2))
    both(catalog.classical(2), [1, 0], ArmsAbove(0.5), 2 / math.log(2))


BORDERS = {
    "two best": (lambda: catalog.classical(3), [0.5, 0.5, 0.2], BestArm()),
    "rounded": (lambda: catalog.classical(3), [0.9, 0.1 + 0.2, 0.3], TopArms(2)),
    "many answers": (lambda: catalog.classical(60), [0.9] + [0.5] * 59, TopArms(20)),
    "at the level": (lambda: catalog.classical(2), [0.5, 0.3], ArmsAbove(0.1 + 0.2)),
    "at a level of 0": (lambda: catalog.classical(2), [0.5, 0], ArmsAbove(0)),
    "among": (lambda: catalog.classical(3), [0.9, 0.3, 0.3], BestArm(among=[1, 2])),
    "subspace": (lambda: catalog.linear([[1, 0], [0, 1], [-1, 0]]), [1, 1, -1], BestArm()),
    "not convex": (lambda: catalog.classical(2, "exponential"), [2, 2], BestArm()),
    "curved": (lambda: catalog.rank_one(2, 2), [0.72, 0.4, 0.72, 0.4], BestArm()),
}


@pytest.mark.parametrize("name", BORDERS)
def test_a_border_has_an_infinite_time(name):
    build, theta, question = BORDERS[name]
    bound = both(build(), theta, question, math.inf)
    assert bound.status == "unlearnable" and "border" in bound.reason


def test_a_tie_that_breaks_only_one_way_is_no_border():
    """On a rising plateau, arm 0 can overtake arm 1 or 2 only if the peak moves."""
    bound = catalog.unimodal(4).lower_bound([0.3, 0.3, 0.3, 0.9], question=TopArms(3))
    assert bound.value < math.inf and bound.answer == {1, 2, 3}
    bound.certificate.check()


def test_arms_that_always_tie_are_no_border():
    structure = catalog.linear([[1, 0], [1, 0], [0, 1]])
    assert both(structure, [1, 1, 0], BestArm(), 8).answer in (0, 1)
    assert both(structure, [0, 0, 1], TopArms(2), 8).answer in ({0, 2}, {1, 2})


def test_a_tie_that_only_a_far_piece_breaks():
    m = means(2)
    points = [(1, 1), (0, 1), (3, 1)]
    m.which = Disjunction(expr=[[m.theta[0] == a, m.theta[1] == b] for a, b in points])
    bound = both(lbtool.Structure(m, "gaussian"), [1, 1], BestArm(), 2 / 2**2)
    assert bound.answer == 1


def test_an_unseen_mean_is_unlearnable_but_no_border():
    structure = lbtool.Structure(means(2), "gaussian", observes={0: [0], 1: []})
    assert "no arm tells" in both(structure, [1, 0], BestArm(), math.inf).reason


@pytest.mark.parametrize("question", [BestArm(1), BestArm(among=[1]), ArmsAbove(1), ArmsAbove(-1)])
def test_an_answer_that_cannot_be_wrong_takes_no_samples(question):
    assert both(catalog.classical(2), [0.5, 0.3], question, 0).status == "no_confusing_parameter"


def test_a_lipschitz_limit_of_epsilon_leaves_no_strict_win():
    structure = catalog.lipschitz(nx.Graph([(0, 1, {"weight": 0.1 + 0.2})]), "gaussian")
    both(structure, [0.1, 0], BestArm(0.3), 0)


def test_a_bracket_that_is_cut_short_still_holds():
    structure, theta = catalog.unimodal(5), [0.4, 0.5, 0.6, 0.7, 0.8]
    true = structure.lower_bound(theta, question=BestArm(0.15)).value
    bound = structure.lower_bound(theta, question=BestArm(0.15), time_limit=0)
    assert bound.status == "time_limit" and bound.value <= true <= bound.upper
    bound.certificate.check()
    assert_right(structure.lower_bound(theta, question=BestArm(0.15), time_limit=600), true)


def test_progress_reports_only_true_ends():
    ends, structure = [], catalog.unimodal(3, lbtool.Gaussian(variance=[25, 1e-8, 25]))
    options = {"question": BestArm(1), "progress": lambda *pair: ends.append(pair)}
    bound = structure.lower_bound([1, 0.99, 0.98], **options)
    assert all(low <= bound.upper and bound.value <= high for low, high in ends) and ends[-1][0] > 0


def test_questions_and_regret_share_a_structure():
    structure, theta = catalog.unimodal(4), [0.3, 0.5, 0.4, 0.2]
    questions = [None, BestArm(), BestArm(0.05), ArmsAbove(0.45), ArmsAbove(0.42), TopArms(1)]
    for question in questions * 2:
        fresh = catalog.unimodal(4).lower_bound(theta, question=question, method="exchange")
        assert_right(
            structure.lower_bound(theta, question=question, method="exchange"), fresh.value
        )


def test_the_confusing_set():
    confusing = catalog.classical(3, "gaussian").confusing_set([1, 0, -1], question=TopArms(2))
    assert (confusing.optimal, confusing.pinned, confusing.rivals) == ((0, 1), (), (2,))
    nearest = confusing.nearest([1, 1, 1])
    assert nearest.information == pytest.approx(1 / 4)
    assert nearest.parameter == pytest.approx([1, -0.5, -0.5])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: BestArm(-0.1), "epsilon must be"),
        (lambda: BestArm(math.nan), "epsilon must be"),
        (lambda: BestArm("0.1"), "epsilon must be"),
        (lambda: BestArm(among=[]), "among must list"),
        (lambda: BestArm(among="ab"), "among must be a list"),
        (lambda: BestArm(among=[True, False, True]), "among must list the labels"),
        (lambda: BestArm(among=[0, 7]), "among has 7, which is not an arm"),
        (lambda: TopArms(0), "count must be"),
        (lambda: TopArms(1.5), "count must be"),
        (lambda: TopArms(3), "count must be less than the number of arms, 3"),
        (lambda: ArmsAbove(math.inf), "level must be"),
        (lambda: BestArm, "question must be"),
        (lambda: "best-arm", "question must be"),
    ],
)
def test_a_bad_question_is_refused_by_name(make, words):
    with pytest.raises(InputError, match=words):
        catalog.classical(3).lower_bound([0.5, 0.4, 0.3], question=make())


def test_other_refusals():
    m = means(3)
    m.play = pyo.Var(range(3), domain=pyo.Binary)
    m.rules.add(sum(m.play.values()) == 2)
    with pytest.raises(InputError, match="BestArm needs a list of the arms"):
        lbtool.Structure(m, "gaussian", choose=m.play).lower_bound([3, 2, 1], question=BestArm())
    with pytest.raises(OutsideError, match="not unimodal"):
        catalog.unimodal(3).lower_bound([0.5, 0.1, 0.4], question=BestArm())
    with pytest.raises(InputError, match=r"arms 1 and 2 differ by 0\.5, which is lost"):
        catalog.classical(3, "gaussian").lower_bound([1e15, 1, 0.5], question=TopArms(2))
    for question in (TopArms(500), BestArm(0.9)):
        with pytest.raises(SizeError, match="past the limit"):
            catalog.classical(1000).lower_bound(np.linspace(0.1, 0.9, 1000), question=question)


@pytest.mark.parametrize("family", ["gaussian", "exponential"])
def test_falling_to_the_level_is_enough_and_rising_to_it_is_not(family):
    m = means(2, 1, 3)
    m.theta[1].bounds = 0, 1
    true = 1 / divergence(family, 2, 1)
    both(lbtool.Structure(m, family), [2, 0.5], ArmsAbove(1), true, width=GLOBAL)


def approaching(m):
    m.theta[1].bounds = -30, -1
    m.rules.add(m.theta[0] >= pyo.exp(m.theta[1]))


def touching(m):
    m.rules.add(m.theta[0] >= (m.theta[1] - 5) ** 4)
    m.theta[1].bounds = 1, 8


def squared(m):
    m.theta.setlb(0)
    m.mu = pyo.Expression(range(2), rule=lambda m, x: m.theta[x] ** 2 - 100 * x)


@pytest.mark.parametrize(
    ("declare", "theta", "true"),
    [(approaching, [1, -2], 0), (touching, [0.25, 5.5], 8), (squared, [1, 1], 2 + 2 / 81)],
)
def test_a_curve_that_nears_the_level_gives_a_true_bracket(declare, theta, true):
    declare(m := means(2, -3, 12))
    structure = lbtool.Structure(m, "gaussian")
    bound = structure.lower_bound(theta, question=ArmsAbove(0), time_limit=2)
    assert bound.value <= true * (1 + 1e-6) and true <= bound.upper * (1 + 1e-6)
    bound.certificate.check()


def test_a_finite_set_with_an_arm_at_the_level():
    structure = catalog.finite([[0.5, 0.8], [0.7, 0.8]])
    for own, other, answer in ((0.5, 0.7, {1}), (0.7, 0.5, {0, 1})):
        bound = both(structure, [own, 0.8], ArmsAbove(0.5), 1 / divergence("bernoulli", own, other))
        assert bound.answer == answer


@pytest.mark.parametrize("method", ["auto", "exchange"])
@pytest.mark.parametrize(
    ("family", "theta", "question", "true"),
    [
        ("bernoulli", [0.12345678, 0.00123456], ArmsAbove(1e-9), None),
        ("bernoulli", [0.5, 0.3], ArmsAbove(1 - 1e-13), None),
        ("poisson", [1e6, 1e-3], ArmsAbove(1e-8), None),
        ("poisson", [1e6, 2e-8], ArmsAbove(1e-8), None),
        ("poisson", [1e6, 1e-8, 3e-8], TopArms(2), 3.79e8),
        ("gaussian", [1e6, 1e-8, 2e-8], TopArms(2), 8e16),
    ],
)
def test_what_rounding_hides_gives_no_false_zero_or_infinity(method, family, theta, question, true):
    try:
        bound = catalog.classical(len(theta), family).lower_bound(
            theta, question=question, method=method
        )
    except InputError as error:
        assert "lost in the rounding" in str(error)
    else:
        true = true or sum(1 / divergence(family, mean, question.level) for mean in theta)
        assert bound.value <= 1.01 * true and true <= 1.01 * bound.upper


def test_a_mean_next_to_a_best_mean_of_1():
    """Failures are then Poisson, with the rates 0 and ε, for which T* = e / ε."""
    bound = catalog.classical(3).lower_bound([1, 1 - 1e-9, 0], question=BestArm())
    assert bound.value <= math.e * 1e9 * 1.001 and bound.upper >= math.e * 1e9 * 0.999


def test_an_arm_never_overtakes_its_twin():
    """One of the twins is in the answer, so the means 0.7 and 0.5 are all that is at stake."""
    m, source = pyo.ConcreteModel(), [0, 1, 1]
    m.theta = pyo.Var(range(2))
    m.mu = pyo.Expression(range(3), rule=lambda m, x: m.theta[source[x]])
    structure = lbtool.Structure(m, "gaussian", observes={x: [source[x]] for x in range(3)})
    bound = structure.lower_bound([0.7, 0.5], question=lbtool.TopArms(2))
    assert bound.status == "converged" and bound.value == pytest.approx(8 / 0.2**2)
    bound.certificate.check()

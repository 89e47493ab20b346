import copy
import itertools
import json
import math
import runpy
from pathlib import Path

import numpy as np
import oracles
import pyomo.environ as pyo
import pytest
from matplotlib.figure import Figure
from scipy.special import rel_entr

import lbtool
from lbtool import ArmsAbove, BestArm, TopArms, TrackAndStop, catalog, identify
from lbtool.errors import InputError
from lbtool.policies.estimator import Estimator
from lbtool.policies.history import History
from lbtool.policies.statistics import statistics
from lbtool.policies.threats import misfits_of
from lbtool.policies.thresholds import proved
from lbtool.simulation.environment import environment_of
from lbtool.structure import new_solver

MODELS, SAMPLES = Path(__file__).parents[2] / "models", Path(__file__).parents[1] / "samples"
QUICK = TrackAndStop(BestArm(), 0.1, "heuristic")


def played(agent, theta, rng, family="gaussian"):
    """The counts and the means after each round, until the agent answers."""
    counts, sums = np.zeros((2, len(theta)))
    while agent.answer is None:
        arm = agent.choose()
        sample = rng.normal(theta[arm]) if family == "gaussian" else int(rng.random() < theta[arm])
        agent.observe(arm, sample)
        counts[arm], sums[arm] = counts[arm] + 1, sums[arm] + sample
        yield counts.copy(), sums / np.maximum(counts, 1)


def heuristic(counts, delta=0.1):
    return math.log((1 + math.log(counts.sum())) / delta)


def bernoulli_ratio(counts, means):
    best, ratios = means.argmax(), []
    for pair in ([best, x] for x in range(len(means)) if x != best):
        middle = counts[pair] @ means[pair] / max(counts[pair].sum(), 1)
        divergences = rel_entr(means[pair], middle) + rel_entr(1 - means[pair], 1 - middle)
        ratios.append(counts[pair] @ np.where(counts[pair] > 0, divergences, 0))
    return min(ratios)


@pytest.mark.parametrize("seed", range(4))
def test_it_stops_in_the_round_in_which_the_rule_first_holds(seed):
    agent, rng = QUICK.start(catalog.classical(3)), np.random.default_rng(seed)
    path = list(played(agent, [0.7, 0.4, 0.3], rng, "bernoulli"))
    holds = [bernoulli_ratio(*now) >= heuristic(now[0]) for now in path]
    assert holds.index(True) == len(path) - 1 and agent.answer == path[-1][1].argmax()


def test_the_same_on_a_subspace():
    features = np.array([[1, 0], [0, 1], [0.6, 0.8], [-1, 0.2]])

    def ratio(counts, means):
        inverse = np.linalg.inv(features.T * counts @ features)
        fitted = features @ inverse @ features.T @ (counts * means)
        leads = np.delete(features[fitted.argmax()] - features, fitted.argmax(), axis=0)
        gaps = np.delete(fitted.max() - fitted, fitted.argmax())
        return (gaps**2 / (2 * (leads @ inverse * leads).sum(axis=1))).min()

    agent = QUICK.start(catalog.linear(features))
    path = list(played(agent, features @ [1, 0], np.random.default_rng(0)))[1:]
    assert [ratio(*now) >= heuristic(now[0]) for now in path].index(True) == len(path) - 1


@pytest.mark.parametrize("kind", ["unimodal", "lipschitz"])
def test_the_ratio_is_taken_from_the_likeliest_point_of_the_structure(kind):
    """The means are outside Θ. The agent stops at the δ that a convex program says it should."""
    means, counts = np.array([0.3, 0.1, 1.5, 0.2]), np.array([30, 40, 20, 25])
    distances = 1.0 * abs(np.subtract.outer(range(4), range(4)))
    structure, pieces = (
        catalog.lipschitz(distances, "gaussian"),
        [oracles.lipschitz_piece(distances)],
    )
    if kind == "unimodal":
        structure = catalog.unimodal(4, "gaussian")
        pieces = oracles.multimodal_pieces(4, list(itertools.pairwise(range(4))), 1)
    wrong = [
        oracles.Piece(np.vstack([piece.rows, np.eye(4)[2] - np.eye(4)[y]]), [*piece.limits, 0])
        for piece, y in itertools.product(pieces, (0, 1, 3))
    ]
    worst, best = (
        oracles.least_divergence(means, counts, part, "gaussian") for part in (wrong, pieces)
    )
    for slack, answer in ((-0.01, 2), (0.01, None)):
        delta = (1 + math.log(counts.sum())) * math.exp(best - worst - slack)
        agent = TrackAndStop(BestArm(), delta, "heuristic").start(structure)
        for arm in (0, 1, 3, 2):
            agent.observe_totals(arm, counts[arm], counts[arm] * means[arm])
        assert best > 0.3 and agent.answer == answer


def plain(family, count=2, **options):
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(count))
    return lbtool.Structure(m, family, **options)


KINDS = {
    "bernoulli": lambda: (plain("bernoulli"), [0.5, 0.1]),
    "categorical": lambda: (catalog.finite_support(2, [0, 1, 2]), [0.2, 0.3, 0.5, 0.9, 0.1, 0]),
    "gaussian": lambda: (plain(lbtool.Gaussian(variance=[100, 0.01])), [5, 0]),
    "correlated": lambda: (
        plain(lbtool.Gaussian(covariance=[[1, 0.9], [0.9, 1]]), observes={0: [0, 1], 1: [1]}),
        [1, 0],
    ),
    "unknown variance": lambda: (plain(lbtool.Gaussian(known=False)), [1, 0]),
    "mixed": lambda: (plain({0: "exponential", 1: "poisson"}), [2, 1]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_true_parameter_seldom_deviates_past_the_proved_threshold(kind):
    """With ln(1/δ) in its place, most of these paths do."""
    structure, theta = KINDS[kind]()
    estimator, theta, rng = (
        Estimator(new_solver(structure)),
        np.array(theta, float),
        np.random.default_rng(0),
    )
    threshold, environment, crossed = proved(estimator, 0.4), environment_of(structure, theta), []
    for _ in range(20):
        history, excesses = History.empty(estimator.signature), []
        for step in range(24):
            plays = math.ceil(1.5 ** (step - 8))
            history.record(step % 2, plays, environment.sample(step % 2, plays, rng))
            data = estimator.learn(history)
            (deviation,) = misfits_of(estimator.families, data.means, data.weights, theta[None])
            excesses.append(deviation - np.array([threshold(history, data), math.log(1 / 0.4)]))
        crossed.append(np.max(excesses, axis=0) > 0)
    within_proof, without_proof = np.mean(crossed, axis=0)
    assert within_proof <= 0.4 < without_proof


def threshold_after(structure, counts, sums, delta):
    estimator = Estimator(new_solver(structure))
    history = History(np.array(counts), 0, np.array(counts, float), np.array(sums, float))
    return proved(estimator, delta)(history, statistics(estimator.signature, history))


def test_the_proved_thresholds_by_hand():
    # Krichevsky and Trofimov give 1, 1, 0 the chance 1/2 · 3/4 · 1/6, and the best coin 4/27.
    coin = threshold_after(plain("bernoulli", 1), [3], [2], 0.1)
    assert coin == pytest.approx(math.log(10 * (4 / 27) * 16))
    # Three arms on one line are one mean, so they cost one logarithm and not three.
    line = threshold_after(catalog.linear([[1], [1], [1]]), [4, 3, 2], [0, 0, 0], math.exp(-3))
    assert line == pytest.approx((1 + 1 / 36) * (3 + math.log(37) / 2))
    # The calibration of Kaufmann and Koolen, over a grid of both of its free numbers.
    xi, share = np.meshgrid(np.linspace(0.01, 0.5, 300), np.linspace(0.01, 0.999, 3000))
    grid = (1 + xi) * ((3 - np.log(1 - share)) / share + np.log(np.pi**2 / 3 / np.log1p(xi) ** 2))
    counted = threshold_after(plain("poisson"), [20, 1], [5, 5], math.exp(-6))
    assert counted == pytest.approx(2 * grid.min() + 3 * math.log(1 + math.log(20)), rel=1e-4)


def test_the_samples_grow_as_the_characteristic_time():
    theta, policy = [1, 0.5, 0], TrackAndStop(BestArm(), 1e-100, "heuristic")
    result = identify(catalog.classical(3, "gaussian"), theta, policy, trials=3)
    assert result.bound == pytest.approx(oracles.nested_roots("gaussian", theta), rel=1e-5)
    assert result.samples.mean() == pytest.approx(result.bound * math.log(1e100), rel=0.15)
    assert result.answers == (0,) * 3 and result.error_rate == 0


@pytest.mark.parametrize(("later", "tracked"), [(1.002, 0), (1.15, 1)])
def test_it_sticks_to_an_answer_until_another_is_clearly_cheaper(later, tracked):
    agent = TrackAndStop(BestArm(0.3), 1e-300).start(catalog.classical(3, "gaussian"))
    for means in ([1, 0.999, 0.9], [1, 2 * later - 0.999, 0.9]):
        for arm, mean in enumerate(means):
            agent.observe_totals(arm, 500, 500 * mean)
        agent.choose()
    assert agent.leader == 1 and agent._history.memory["tracked"] == [tracked]


@pytest.mark.parametrize(
    ("name", "question", "answer"),
    [
        ("budget", ArmsAbove(0.15), {0, 1, 2}),
        ("correlated_items", BestArm(), None),
        ("finite_support", TopArms(2), None),
        ("bounded_norm", BestArm(), None),
        ("unknown_variance", BestArm(), None),
        ("generalised_linear", BestArm(), None),
    ],
)
def test_on_each_route_and_family(name, question, answer):
    entry = runpy.run_path(str(MODELS / f"{name}.py"))
    structure, theta = entry["structure"], entry["theta"]
    result = identify(structure, theta, TrackAndStop(question, 0.01), trials=1)
    answer = answer or structure.lower_bound(theta, question=question).answer
    assert result.answers == (answer,) and not result.solver_failures


def test_an_arm_at_the_level_is_left_out():
    structure = catalog.finite([[0.5, 0.8], [0.7, 0.8]])
    result = identify(structure, [0.5, 0.8], TrackAndStop(ArmsAbove(0.5), 1e-3), trials=3)
    assert result.answers == ({1},) * 3


def test_estimates_with_two_condorcet_winners_are_passed_over():
    theta = [[0.5, 0.9, 0.9], [0.1, 0.5, 0.9], [0.1, 0.1, 0.5]]
    result = identify(catalog.dueling(3), theta, QUICK, trials=2)
    assert result.answers == ((0, 0),) * 2 and not result.solver_failures


def test_an_agent_that_can_never_test_its_rule_says_so():
    agent = TrackAndStop(ArmsAbove(1e-15), 0.1).start(catalog.classical(2))
    agent.observe_totals(0, 10, 5)
    with pytest.warns(UserWarning, match="lost in the rounding"):
        agent.observe_totals(1, 100, 50)


def test_wrong_answers_are_counted():
    policy = TrackAndStop(BestArm(), 0.999, "heuristic")
    result = identify(catalog.classical(2, "gaussian"), [0.01, 0], policy, trials=12)
    assert 0 < result.error_rate == np.mean(np.array(result.answers) == 1)
    assert result.to_frame()["wrong"].tolist() == [answer == 1 for answer in result.answers]


def test_workers_give_the_same_trials_and_the_plot_has_the_bound():
    arguments = catalog.classical(["<a>", "b"], "gaussian"), [1, 0], TrackAndStop(TopArms(1), 0.1)
    alone, shared = (identify(*arguments, trials=3, seed=5, workers=count) for count in (1, 2))
    assert np.array_equal(alone.pulls, shared.pulls) and alone.answers == ({"<a>"},) * 3
    assert len(set(alone.samples)) > 1
    _, mean, line = alone.plot(Figure().subplots()).lines
    assert mean.get_xydata()[0] == pytest.approx([math.log(10), alone.samples.mean()])
    assert line.get_xydata()[1] == pytest.approx([math.log(10), 8 * math.log(10)], rel=1e-5)


def test_a_border_is_refused_and_a_limit_ends_a_trial():
    with pytest.raises(InputError, match="border"):
        identify(catalog.classical(2), [0.5, 0.5], QUICK)
    with pytest.warns(UserWarning, match="2 of the 2 trials had no answer"):
        result = identify(
            catalog.classical(2),
            [0.5, 0.499],
            TrackAndStop(BestArm(), 1e-9),
            trials=2,
            max_samples=300,
        )
    assert result.answers == (None, None) and result.samples.tolist() == [300, 300]
    assert not result.stopped.any()


def test_batches_follow_the_shares_and_late_results_keep_the_answer():
    theta, structure = np.array([1, 0.8, -3]), catalog.classical(3, "gaussian")
    agent = TrackAndStop(BestArm(), 1e-6).start(structure)
    while agent.answer is None:
        batch = np.bincount(agent.choose_batch(500), minlength=3)
        for arm in range(3):
            agent.observe_totals(arm, batch[arm], batch[arm] * theta[arm])
    assert agent.answer == 0 and agent.pulls[2] < 300 and abs(agent.pulls[0] - agent.pulls[1]) < 50
    assert agent.rates == pytest.approx(
        structure.lower_bound(theta, question=BestArm()).rates, rel=1e-2
    )
    agent.observe_totals(1, 10**6, 10**7)
    assert agent.answer == 0
    with pytest.raises(InputError, match="has stopped"):
        agent.choose()


def test_a_resumed_agent_goes_on_as_the_saved_one(tmp_path):
    structure, theta, policy = (
        catalog.unimodal(3, "gaussian"),
        [0, 1, 0.3],
        TrackAndStop(TopArms(1), 0.1),
    )
    agent = policy.start(structure)
    list(itertools.islice(played(agent, theta, np.random.default_rng(0)), 25))
    agent.save(tmp_path / "agent.json")
    twins = [policy.resume(structure, tmp_path / "agent.json"), copy.copy(agent), agent]
    for twin in twins:
        list(played(twin, theta, np.random.default_rng(1)))
        assert twin.answer == {1} and np.array_equal(twin.pulls, twins[0].pulls)
    agent.save(tmp_path / "agent.json")
    assert policy.resume(structure, tmp_path / "agent.json").answer == {1}
    with pytest.raises(InputError, match="different policy"):
        TrackAndStop(TopArms(1), 0.2).resume(structure, tmp_path / "agent.json")


def test_the_saved_sample(tmp_path):
    path, structure = SAMPLES / "agent-track-and-stop-v2.json", catalog.classical(3, "gaussian")
    agent = QUICK.resume(structure, path)
    assert agent.pulls.sum() == 12 and agent.answer is None
    list(played(agent, [2, 1, 0], np.random.default_rng(0)))
    assert agent.answer == 0
    damaged = json.loads(path.read_text())
    damaged["memory"]["shares"].pop()
    (tmp_path / "agent.json").write_text(json.dumps(damaged))
    with pytest.raises(InputError, match="damaged"):
        QUICK.resume(structure, tmp_path / "agent.json")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        *(
            (lambda d=d: TrackAndStop(BestArm(), d), "delta must be")
            for d in (0, 1, -1, math.nan, "0.1")
        ),
        (lambda: TrackAndStop(BestArm(), 0.1, "exact"), "threshold must be"),
        (lambda: TrackAndStop(None, 0.1), "question must be"),
        (lambda: TrackAndStop(BestArm(among=[9]), 0.1).start(catalog.classical(2)), "among has 9"),
        (lambda: identify(catalog.classical(2), [0.5, 0.4], lbtool.OSSB()), "policy must be"),
        (lambda: identify(catalog.classical(2), [0.5, 0.4], QUICK, trials=0), "trials must be"),
        (lambda: lbtool.simulate(catalog.classical(2), [0.5, 0.4], QUICK, horizon=9), "identify"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_other_agents_never_answer():
    assert lbtool.OSSB().start(catalog.classical(2)).answer is None

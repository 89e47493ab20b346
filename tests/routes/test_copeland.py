"""The closed form for Copeland winners, against a list of all tournaments, and a search."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import entropy

import lbtool
from lbtool import catalog
from lbtool.cli import main
from lbtool.errors import OutsideError, SizeError

# The duels of models/copeland.py, which no item wins all of once item 3 beats item 0.
GALLERY = [0.7, 0.65, 0.8, 0.8, 0.3, 0.75]
CYCLE = [0.7, 0.65, 0.3, 0.8, 0.6, 0.75]


def matrix(upper):
    count = round((2 * len(upper)) ** 0.5 + 0.5)
    lead = np.zeros((count, count))
    lead[np.triu_indices(count, 1)] = np.array(upper) - 0.5
    return 0.5 + lead - lead.T


def drawn(count, seed):
    """A third have draws, and a third sure wins and equal chances."""
    rng, size = np.random.default_rng([count, seed]), count * (count - 1) // 2
    if seed % 3 == 1:
        return matrix(rng.choice([0, 0.25, 0.75, 1], size))
    is_draw = rng.random(size) < 0.25 * (seed % 3 == 2)
    return matrix(np.where(is_draw, 0.5, rng.uniform(0.05, 0.95, size)))


def by_listing(theta):
    """C from a linear program with a row for each tournament in which the winners are overtaken."""
    count = len(theta)
    first, second = np.triu_indices(count, 1)
    chances, items = theta[first, second], np.eye(count)
    tournaments = np.array(list(itertools.product([False, True], repeat=len(chances))))
    scores = tournaments @ items[first] + ~tournaments @ items[second]
    reverses = tournaments != (chances >= 0.5)
    now = scores[~reverses.any(axis=1)][0]
    best = now == now.max()
    confusing = scores.max(axis=1) > scores[:, best].max(axis=1)
    confusing &= ~reverses[:, best[first] & best[second]].any(axis=1)
    rows = reverses[confusing] * entropy([chances, 1 - chances], [[0.5], [0.5]])
    if not rows.any(axis=1).all():
        return np.inf
    gaps = (now.max() - (now[first] + now[second]) / 2) / (count - 1)
    return linprog(gaps, -rows, -np.ones(len(rows))).fun if len(rows) else 0.0


@pytest.mark.parametrize(("count", "seeds"), [(2, 6), (3, 18), (4, 36), (5, 36)])
def test_equals_the_program_over_all_tournaments(count, seeds):
    structure, kinds = catalog.copeland(count), set()
    for seed in range(seeds):
        bound = structure.lower_bound(theta := drawn(count, seed))
        assert bound.method == "copeland"
        assert (bound.value, bound.upper) == pytest.approx((by_listing(theta),) * 2, rel=2e-6)
        kinds.add((np.count_nonzero(bound.gaps == 0) > 1, bound.status))
    assert count < 4 or kinds >= {(True, "converged"), (False, "converged"), (False, "unlearnable")}


@pytest.mark.parametrize(("count", "seeds"), [(3, 6), (4, 6), (5, 1)])
def test_equals_the_general_route_and_is_certified(count, seeds):
    structure = catalog.copeland(count)
    searched = lbtool.Structure(structure.model, "bernoulli")
    for seed in range(seeds):
        theta = drawn(count, seed)
        bound, other = structure.lower_bound(theta), searched.lower_bound(theta)
        assert other.method == "exchange"
        assert (bound.status, bound.value) == (other.status, pytest.approx(other.value, rel=2e-6))
        assert bound.gaps == pytest.approx(other.gaps)
        assert structure.confusing_set(theta).rivals == searched.confusing_set(theta).rivals
        bound.certificate.check()


def test_equals_the_gallery_model():
    bound = catalog.copeland(4).lower_bound(matrix(GALLERY))
    assert bound.value == pytest.approx(9.2393, abs=1e-4)
    assert "Copeland winners" in bound.explain()


def test_twelve_items_have_a_bound_and_no_search(tmp_path):
    """The value is from a linear program whose rows were found by sorting, outside lbtool."""
    i, j = np.indices((12, 12))
    lead = np.where((3 * i + 5 * j) % 7 == 0, -1, 1) * (i < j) * (0.04 + 0.3 * (j - i) / 12)
    structure, theta = pickle.loads(pickle.dumps(catalog.copeland(12))), 0.5 + lead - lead.T
    assert structure.lower_bound(theta).value == pytest.approx(40.162689, rel=2e-6)
    early = structure.lower_bound(theta, time_limit=0)
    assert early.value <= 40.16269 <= early.upper < np.inf
    structure.lower_bound(theta).save(path := tmp_path / "bound.json")
    lbtool.Bound.load(path).certificate.check()
    with pytest.raises(SizeError, match="12 items, past the limit of 8"):
        structure.lower_bound(theta, method="exchange")


@pytest.mark.parametrize(
    ("items", "message"), [(101, "at most 100 items"), (1, "at least 2"), ([(0, 1), 2], "tuples")]
)
def test_refused_items(items, message):
    with pytest.raises(lbtool.LbtoolError, match=message):
        catalog.copeland(items)


def test_a_matrix_that_is_not_antisymmetric_is_refused_and_can_be_projected():
    structure, means = catalog.copeland(["a", "b"]), [[0.4, 0.8], [0.4, 0.5]]
    with pytest.raises(OutsideError, match="must add up to 1"):
        structure.lower_bound([[0.5, 0.8], [0.4, 0.5]])
    assert structure.project(means, [1, 3, 1, 1]) == pytest.approx([0.5, 0.75, 0.25, 0.5])


def test_dueling_points_here():
    with pytest.raises(OutsideError, match=r"no Condorcet winner.*catalog\.copeland"):
        catalog.dueling(4).lower_bound(matrix(CYCLE))


def test_ossb_tells_apart_items_that_seem_to_tie():
    """These samples make items 0 and 1 win two each, and playing those two would never say more."""
    agent, theta = lbtool.OSSB().start(catalog.copeland(4)), matrix(GALLERY)
    for duel, mean in np.ndenumerate(matrix([0.7, 0.4, 0.8, 0.8, 0.7, 0.75])):
        for k in range(10):
            agent.observe(duel, k < round(10 * mean))
    rng, pulls = np.random.default_rng(0), np.zeros((4, 4))
    for _ in range(3000):
        pulls[duel := agent.choose()] += 1
        agent.observe(duel, rng.random() < theta[duel])
    assert pulls[0, 0] > 2000


def test_the_command(tmp_path, capfd):
    np.savetxt(path := tmp_path / "duels.csv", matrix(CYCLE), delimiter=",")
    assert main(["bound", "dueling", "--theta", str(path)]) == 2
    assert "`copeland`" in capfd.readouterr().err
    assert main(["bound", "copeland", "--theta", str(path)]) == 0
    assert f"C(theta) = {by_listing(matrix(CYCLE)):.6g}" in capfd.readouterr().out

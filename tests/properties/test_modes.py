"""The dynamic programme for modes on a path, against branching on the same model."""

import networkx as nx
import numpy as np
import pyomo.environ as pyo
import pytest

import lbtool
from lbtool import catalog, checker
from lbtool.compiler.model import compile_model
from lbtool.errors import CertificateError
from lbtool.separation.branching.trees import TreeOracle
from lbtool.separation.modes.recognition import path_modes
from lbtool.separation.oracle import Separation

from . import on_random_draws

FAMILIES = ["bernoulli", "gaussian", "poisson", "exponential", "geometric"]


def random_case(rng, most=8):
    """Means on a coarse grid, so that they often tie, on a path whose arms are in any order."""
    count, strict = rng.integers(2, most + 1), bool(rng.integers(2))
    family, graph = str(rng.choice(FAMILIES)), nx.empty_graph(int(count))
    nx.add_path(graph, order := rng.permutation(count).tolist())
    lowest = 0 if family in ("bernoulli", "poisson") else 1
    heights = rng.integers(lowest, rng.choice([4, 9]), count) / 8 + (family == "geometric")
    sides = np.pad(heights, 1, constant_values=-1)
    peaks = np.count_nonzero((heights > sides[:-2]) & (heights >= sides[2:]))
    if family == "gaussian":
        family = lbtool.Gaussian(rng.uniform(0.5, 2, count))
    structure = catalog.multimodal(graph, int(peaks + (rng.random() < 0.2)), family, strict=strict)
    return structure, dict(zip(order, heights, strict=True))


@on_random_draws(30)
def test_it_agrees_with_branching_and_its_certificate_checks(rng):
    structure, theta = random_case(rng)
    assert structure._declaration.quickest.name == "modes"
    quick, searched = (structure.lower_bound(theta, method=way) for way in ("auto", "exchange"))
    assert quick.status == searched.status
    assert quick.value == pytest.approx(searched.value, rel=2e-6)
    quick.certificate.check()
    assert not quick.certificate.caveats


def peaks(count, modes, best):
    """The instances of Réveillard and Combes's public solver."""
    theta = sum((1 + (x == best)) * np.exp(-abs(np.arange(count) - x) / 2) for x in modes)
    theta[modes] += theta.max()
    return theta


def test_two_strict_modes_on_70_arms():
    """Their dynamic programme, inside a cutting-plane loop, agrees to its tolerance of 1e-3."""
    structure = catalog.multimodal(70, 2, "gaussian", strict=True)
    assert structure.lower_bound(peaks(70, [0, 69], 0)).value == pytest.approx(4.1529, rel=1e-5)


@pytest.fixture
def without_trees(monkeypatch):
    monkeypatch.setattr("lbtool.routes.modes._PROOF_ROOM", 0)


def test_the_checker_has_a_programme_of_its_own(without_trees):
    """It proves the rates, and nothing cheaper."""
    for seed in range(25):
        structure, theta = random_case(np.random.default_rng(seed))
        record = structure.lower_bound(theta).certificate._record
        checker.check(record)
        if "modes" in record:
            cheaper = {
                "rates": np.multiply(record["rates"], 0.999),
                "upper": record["upper"] * 0.999,
            }
            with pytest.raises(CertificateError, match=r"information 0\.99"):
                checker.check(
                    record | cheaper | {"value": 0.0, "confusing": [], "status": "stalled"}
                )


@pytest.mark.parametrize("strict", [False, True])
def test_the_checker_takes_no_false_claim_about_the_modes(strict, without_trees, tmp_path):
    bound = catalog.multimodal(12, 2, "gaussian", strict=strict).lower_bound(peaks(12, [0, 11], 0))
    bound.save(tmp_path / "bound.json")
    loaded = lbtool.Bound.load(tmp_path / "bound.json")
    loaded.certificate.check()
    assert not loaded.certificate.caveats and loaded.explain()
    record = loaded.certificate._record
    for claim in ({"modes": 1}, {"strict": not strict}, {"order": [1, 0, *range(2, 12)]}):
        with pytest.raises(CertificateError):
            checker.check(record | {"modes": record["modes"] | claim})
    with pytest.raises(CertificateError):
        checker.check({key: value for key, value in record.items() if key != "modes"})


def test_a_limit_of_more_modes_than_arms(monkeypatch):
    unproved = Separation([], 0.0, obstacle="no room")
    monkeypatch.setattr(TreeOracle, "separate", lambda *_: unproved)
    theta = [0.2, 0.5, 0.1, 0.4]
    bound = catalog.multimodal(4, 5, "gaussian").lower_bound(theta)
    assert bound.value == pytest.approx(2 / 0.3 + 2 / 0.4 + 2 / 0.1)
    assert "modes" in bound.certificate._record
    bound.certificate.check()


@pytest.mark.parametrize("share", [1e-250, 1e250])
def test_the_checker_refuses_rates_too_far_apart_for_its_averages(share, without_trees):
    bound = catalog.multimodal(12, 2, "gaussian").lower_bound(peaks(12, [0, 11], 0))
    record = bound.certificate._record
    rates = np.array(record["rates"]) * np.where(np.arange(12) == 11, share, 1)
    record |= {"rates": rates, "upper": rates @ record["gaps"], "value": 0.0, "confusing": []}
    with pytest.raises(CertificateError, match="too far apart"):
        checker.check(record | {"status": "stalled"})


CHANGES = {
    "a further row": lambda m: m.add_component(
        "more", pyo.Constraint(expr=m.theta[0] <= m.theta[2])
    ),
    "a bound on a mean": lambda m: m.theta[1].setub(5),
    "a bound on a mark": lambda m: m.mode[1].setub(0),
    "another budget": lambda m: m.modes.set_value(m.modes.body + m.mode[0] <= 2),
    "half a mode": lambda m: m.modes.set_value(m.modes.body <= 1.5),
    "no budget": lambda m: m.modes.deactivate(),
}


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_no_other_model_is_taken_for_it(change, strict):
    model = catalog.multimodal(4, 2, "gaussian", strict=strict).model.clone()
    assert path_modes(compile_model(model, "gaussian")).modes == 2
    CHANGES[change](model)
    assert path_modes(compile_model(model, "gaussian")) is None


@pytest.mark.parametrize("strict", [False, True])
def test_a_tree_that_is_no_path_is_branched_on(strict):
    structure = catalog.multimodal(nx.star_graph(3), 2, strict=strict)
    assert structure._declaration.quickest.name == "linear"

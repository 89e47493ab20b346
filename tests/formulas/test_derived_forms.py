import json
import pickle
from pathlib import Path

import numpy as np
import pyomo.environ as pyo
import pytest
import sympy
from cases import structures
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pyomo.gdp import Disjunction
from scipy.special import rel_entr

import lbtool
from lbtool import catalog
from lbtool.errors import InputError, OutsideError
from lbtool.formulas import covering, derive
from lbtool.formulas.closed_form import NoClosedFormError

CASES = {
    case["name"]: case
    for case in json.loads((Path(structures.__file__).parent / "values.json").read_text())
}
WITHOUT = {
    "budget-loose": "not explicit",
    "multimodal": r"split among theta\[3\], theta\[4\]",
    "exponential-sum": "not explicit",
}
CURVED = {"rank-one", "logistic", "cascade"}


def declared(name):
    case = CASES[name]
    model, options = getattr(structures, case["builder"])(**case["args"])
    return lbtool.Structure(model, case["family"], **options), case["theta"]


def at(form, theta):
    return dict(zip(form.symbols, np.ravel(theta), strict=True))


def same(left, right):
    return sympy.simplify(left - right) == 0


@pytest.mark.parametrize("name", [name for name in CASES if name not in WITHOUT])
def test_known_values_and_sufficient_conditions(name):
    structure, theta = declared(name)
    form = structure.closed_form(theta)
    assert float(form.value.subs(at(form, theta))) == pytest.approx(float(CASES[name]["C"]))
    assert form.conditions.subs(at(form, theta)) == sympy.true
    assert bool(form.caveats) == (name in CURVED)
    count = 3 if name in CURVED else 12
    verdict = lbtool.verify(structure, form, samples=count)
    assert verdict.holds and verdict.agreed == (1 if name == "finite" else count), verdict
    assert verdict.proved == (name not in CURVED), verdict


@pytest.mark.parametrize("name", WITHOUT)
def test_it_says_why_there_is_none(name):
    structure, theta = declared(name)
    with pytest.raises(lbtool.LbtoolError, match=WITHOUT[name]):
        structure.closed_form(theta)


def test_unimodal_is_the_papers_formula():
    structure = catalog.unimodal(4)
    form, t, d = (
        structure.closed_form([0.2, 0.4, 0.6, 0.5]),
        structure.symbols,
        structure.divergence,
    )
    assert form.rates == (0, 1 / d(t[1], t[2]), 0, 1 / d(t[3], t[2]))
    assert form.value == (t[2] - t[1]) / d(t[1], t[2]) + (t[2] - t[3]) / d(t[3], t[2])
    assert str(form).startswith("C = (theta_2 - theta_1)/d(theta_1, theta_2) + ")
    assert form.to_latex().startswith(
        "\\begin{aligned}\nC(\\theta) &= \\frac{\\theta_{\\mathrm{2}} -"
    )
    assert pickle.loads(pickle.dumps(form)).value == form.value


def test_rate_adaptation_holds_exactly_while_the_same_arms_can_win():
    structure, theta = declared("rate-adaptation")
    form, t, d = structure.closed_form(theta), structure.symbols, structure.divergence
    assert form.rates == (0, 0, 1 / d(t[2], 2 * t[1] / 3), 1 / d(t[3], t[1] / 2))
    assert form.conditions.subs(at(form, [0.7, 0.55, 0.3, 0.01]))
    # Here the slowest rate can win, and then the fastest cannot without the one below it.
    for other in ([0.7, 0.45, 0.28, 0.1], [0.95, 0.8, 0.3, 0.2]):
        assert not form.conditions.subs(at(form, other))
        assert not lbtool.verify(structure, form.value, points=[other]).holds


def test_a_linear_rate_is_shared_by_square_roots():
    structure = catalog.linear([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.99, 0.01, 0.02]])
    form, t = structure.closed_form([1, 0, -0.01, 0.9898]), structure.symbols
    roots = sympy.sqrt(t[0] - t[1]) / 100 + sympy.sqrt(t[0] - t[2]) / 50
    assert same(form.value, 2 * roots**2 / (t[0] - t[3]) ** 2)


def test_linearly_dependent_explored_arms_have_none():
    structure = catalog.linear([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0.7, 0.7]])
    with pytest.raises(NoClosedFormError, match="polynomial"):
        structure.closed_form([1, 0.3, 0.35, 0.455])


def test_a_gaussian_projection_is_explicit_where_a_bernoulli_one_is_not():
    model, options = structures.semi_bandit(3, [[0], [1, 2]])
    structure = lbtool.Structure(model, lbtool.Gaussian([1, 2, 3]), **options)
    form, t = structure.closed_form([0.9, 0.2, 0.3]), structure.symbols
    assert same(sympy.expand_func(form.value), 10 / (t[0] - t[1] - t[2])) and not form.caveats
    with pytest.raises(NoClosedFormError, match="not explicit"):
        lbtool.Structure(model, "bernoulli", **options).closed_form([0.9, 0.2, 0.3])


def test_a_duelist_that_ties_with_the_winner_is_not_taken_for_it():
    structure, theta = catalog.dueling(3), [0.5, 0.3, 0.5, 0.7, 0.5, 0.1, 0.5, 0.9, 0.5]
    form, true = structure.closed_form(theta), structure.lower_bound(theta, method="exchange")
    assert float(form.value.subs(at(form, theta))) == pytest.approx(true.value)


def test_samples_that_depend_on_theta():
    model, _ = structures.classical(2, 0, 1)
    observes = {0: [0], 1: {1: 1 - model.theta[0]}}
    structure = lbtool.Structure(model, "bernoulli", observes=observes)
    a, b = structure.symbols
    rate = structure.closed_form([0.6, 0.3]).rates[1]
    assert same(rate, 1 / (1 - a) / structure.divergence(b, a))


def random_structure(rng, family):
    model, _ = structures.classical(4, 0, 1)
    theta = rng.uniform(0.1, 0.9, 4)

    def row(slack):
        a = rng.integers(-2, 3, 4)
        a[rng.integers(4)] = 1
        return pyo.sum_product(a.tolist(), model.theta) <= round(a @ theta + slack, 2)

    model.rules.add(row(0.1))
    model.rules.add(row(0.3))
    if rng.random() < 0.5:
        model.either = Disjunction(expr=[[row(0.05)], [row(-0.1), row(0.2)]])
    return lbtool.Structure(model, family), theta


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from(["bernoulli", "gaussian", "poisson", "linear"]))
def test_conditions_are_sufficient_on_random_models(seed, kind):
    rng = np.random.default_rng(seed)
    if kind == "linear":
        features = rng.normal(size=(5, 3))
        structure, theta = catalog.linear(features), features @ rng.normal(size=3)
    else:
        structure, theta = random_structure(rng, kind)
    try:
        form = structure.closed_form(theta)
    except NoClosedFormError as error:
        assert "not explicit" in str(error) or "polynomial" in str(error)
        assume(False)
    assume(not form.caveats)
    assert lbtool.verify(structure, form, samples=15).holds


def test_a_rival_that_does_not_bind_need_not_be_explicit():
    structure, _ = declared("budget")
    # For arm 3 to win, arms 1 and 2 must give way together.
    form = structure.closed_form([0.272, 0.269, 0.232, 0.1])
    assert not form.caveats and lbtool.verify(structure, form, samples=60).holds


def test_what_is_not_proved_is_said(monkeypatch):
    monkeypatch.setattr(covering, "_MOST_NODES", 1)
    structure, theta = declared("budget")
    form = structure.closed_form(theta)
    assert "only checked numerically, near theta: 2, 3" in form.caveats[0]
    assert "Caveat" in str(form) and "not proved sufficient" in form.to_latex()


def test_a_formula_right_only_at_theta_is_not_returned(monkeypatch):
    usual = derive.derive_recognised

    def frozen(shape, derivation):
        rates = usual(shape, derivation)
        return {arm: rate.subs(derivation.point.values) for arm, rate in rates.items()}

    monkeypatch.setattr(derive, "derive_recognised", frozen)
    with pytest.raises(NoClosedFormError, match="disagrees with the solver nearby"):
        catalog.classical(2).closed_form([0.2, 0.5])


def clique(size):
    """Arm 0 is far from the others, which are all near one another."""
    distances = np.pad(np.full((size, size), 0.2), (1, 0), constant_values=1)
    return catalog.lipschitz(distances * (1 - np.eye(size + 1)))


def test_many_coupled_rates_are_ratios_of_determinants():
    theta = np.array([0.9, 0.6, 0.61, 0.62, 0.63])
    form = clique(4).closed_form(theta)
    lifted = np.where(np.eye(4), 0.9, 0.7)
    information = rel_entr(theta[1:], lifted) + rel_entr(1 - theta[1:], 1 - lifted)
    rates = np.array(form.rates.subs(at(form, theta)), float)
    assert rates[1:] == pytest.approx(np.linalg.solve(information, np.ones(4)))
    assert form.conditions.subs(at(form, theta))
    assert "det([[" in str(form) and r"\det" in form.to_latex()


def test_the_exponential_family():
    model, _ = structures.rate_adaptation([6, 12, 18, 24])
    structure = lbtool.Structure(model, "exponential")
    form, t = structure.closed_form([0.95, 0.8, 0.45, 0.2]), structure.symbols
    assert form.rates[3] == 1 / structure.divergence(t[3], t[1] / 2)


def test_limits():
    with pytest.raises(OutsideError):
        catalog.unimodal(3).closed_form([0.5, 0.1, 0.4])
    with pytest.raises(InputError, match="at most 100"):
        catalog.classical(101).closed_form(np.linspace(0.1, 0.9, 101))
    with pytest.raises(NoClosedFormError, match="13 rates are coupled"):
        clique(13).closed_form([0.9, *np.linspace(0.6, 0.61, 13)])

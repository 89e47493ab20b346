"""The certificate, the file, the reports and the formulas of T*."""

import json
import math
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pyomo.environ as pyo
import pytest
import sympy
from certificates import recheck, saved
from matplotlib.figure import Figure
from oracles import divergence

import lbtool
from lbtool import ArmsAbove, BestArm, TopArms, catalog
from lbtool.errors import CertificateError, InputError

SAMPLES = Path(__file__).parents[1] / "samples"


def budget():
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(["a", "b", "<c>", "d"], bounds=(0, 1))
    m.budget = pyo.Constraint(expr=sum(m.theta.values()) <= 1)
    return lbtool.Structure(m, "bernoulli")


def noisy():
    return catalog.classical(3, lbtool.Gaussian(variance=[25, 1e-8, 25]))


KINDS = {
    "top": (budget, [0.4, 0.3, 0.2, 0.1], TopArms(2)),
    "above": (budget, [0.4, 0.3, 0.2, 0.1], ArmsAbove(0.25)),
    "among": (budget, [0.4, 0.3, 0.2, 0.1], BestArm(among=["b", "<c>"])),
    "several": (noisy, [1, 0.99, 0.98], BestArm(1)),
    "ring": (lambda: catalog.classical(4), [0.4, 0.4, 0.4, 0.1], BestArm()),
    "curved border": (lambda: catalog.rank_one(2, 2), [0.72, 0.4, 0.72, 0.4], BestArm()),
    "nothing": (budget, [0.4, 0.3, 0.2, 0.1], ArmsAbove(2)),
}


@cache
def solved(kind):
    build, theta, question = KINDS[kind]
    return build().lower_bound(theta, question=question)


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_bound_is_the_same(kind, tmp_path):
    bound = solved(kind)
    recheck(saved(bound, tmp_path), tmp_path)
    for twin in (lbtool.Bound.load(tmp_path / "bound.json"), pickle.loads(pickle.dumps(bound))):
        assert (twin.question, twin.answer, repr(twin)) == (
            bound.question,
            bound.answer,
            repr(bound),
        )
        assert [one.rival for one in twin.confusing] == [one.rival for one in bound.confusing]


@pytest.mark.parametrize("kind", KINDS)
def test_no_report_speaks_of_regret(kind):
    bound, axes = solved(kind), Figure().subplots(3)
    bound.plot_rates(axes[0])
    bound.plot_confusing(axes[1])
    bound.plot_confusing(axes[2], rewards=True)
    texts = [repr(bound), bound._repr_html_(), bound.explain(), bound.to_latex()]
    texts += [*bound.to_frame(), *(text.get_text() for text in axes[0].figure.findobj(is_text))]
    for word in ("regret", "ln T", "C(", "optimal", "pinned", "explored"):
        assert word not in " ".join(texts)
    assert "<c>" not in bound._repr_html_()


def is_text(artist):
    return hasattr(artist, "get_text")


def test_the_table_has_samples_and_shares():
    bound, frame = solved("top"), solved("top").to_frame()
    assert frame["samples"].sum() == pytest.approx(bound.upper)
    assert frame["share"].to_numpy() == pytest.approx(bound.rates / bound.upper)
    assert bound.answer == {"a", "b"} and "Tight for rival d over a: `budget`" in bound.explain()


def test_the_saving_is_against_unrelated_arms():
    free = catalog.classical(4).lower_bound([0.4, 0.3, 0.2, 0.1], question=TopArms(2))
    assert f"T* would be {free.value:.6g}" in " ".join(solved("top").explain().split())


def test_version_3_sample():
    assert json.loads((SAMPLES / "bound-v3.json").read_text())["version"] == 3
    bound = lbtool.Bound.load(SAMPLES / "bound-v3.json")
    bound.certificate.check()
    assert (bound.question, bound.answer) == (BestArm(1, among=[0, 1, 2]), 1)
    assert bound.value == pytest.approx(50 / 0.99**2 + 50 / 1.01**2, rel=1e-4)


def without_a_region(record):
    record["regions"].pop()
    last = len(record["regions"])
    record["leaves"] = [leaf for leaf in record["leaves"] if leaf["rival"] != last]
    record["confusing"], record["value"], record["status"] = [], 0, "stalled"


def with_weaker_other_answers(record):
    for entry in record["other_answers"][0]["confusing"]:
        entry["weight"] /= 10


def asking(**changes):
    return lambda record: record["question"].update(changes)


TAMPERINGS = {
    "as regret": ("top", lambda record: record.pop("question")),
    "another count": ("top", asking(count=1)),
    "another answer": ("top", lambda record: record.update(answer=[0, 2])),
    "a region left out": ("top", without_a_region),
    "a lower level": ("above", asking(level=0.24)),
    "a level past an arm": ("above", asking(level=0.35)),
    "more candidates": ("among", asking(among=None)),
    "a larger epsilon": ("several", asking(epsilon=1.01)),
    "a smaller epsilon": ("several", asking(epsilon=0.99)),
    "an answer left out": ("several", lambda record: record["other_answers"].pop()),
    "a weak other answer": ("several", with_weaker_other_answers),
    "a wrong answer on a border": ("ring", lambda record: record.update(answer=[3])),
    "a broken ring": ("ring", lambda record: record["confusing"].pop()),
    "a ring within the answer": ("ring", asking(name="TopArms", count=3)),
    "no way to win": ("curved border", lambda r: r["confusing"][0].update(direction=[0] * 8)),
}


@pytest.mark.parametrize("name", TAMPERINGS)
def test_a_false_certificate_is_rejected(name, tmp_path):
    kind, tamper = TAMPERINGS[name]
    tamper(record := saved(solved(kind), tmp_path))
    with pytest.raises(CertificateError, match="the certificate fails"):
        lbtool.checker.check(record)


def test_touching_curves_make_no_border():
    """Two discs that touch at θ hold no other point, though a direction keeps both at first."""
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(2))
    m.left = pyo.Constraint(expr=(m.theta[0] + 1) ** 2 + m.theta[1] ** 2 <= 1)
    m.right = pyo.Constraint(expr=(m.theta[0] - 1) ** 2 + m.theta[1] ** 2 <= 1)
    bound = lbtool.Structure(m, "gaussian").lower_bound([0, 0], question=BestArm(), time_limit=20)
    assert bound.value == 0


def test_a_sweep():
    gaps, structure = np.array([-1, 0, 0.5]), catalog.classical(2, "gaussian")
    sweep = structure.sweep([[gap, 0] for gap in gaps], question=BestArm())
    assert sweep.values == pytest.approx([8, math.inf, 32], rel=1e-5)
    assert sweep.plot(Figure().subplots()).get_ylabel() == "T*(θ)"


def test_formulas_are_derived_and_proved():
    structure = catalog.classical(2, "gaussian")
    first, second = structure.symbols
    form = structure.closed_form([1, 0.5], question=BestArm(0.25))
    assert sympy.simplify(form.value - 8 / (first - second + sympy.Rational(1, 4)) ** 2) == 0
    assert not form.conditions.subs({first: 1, second: 0.8}) and "T^*" in form.to_latex()
    assert lbtool.verify(structure, form, samples=5).proved
    with pytest.raises(InputError, match="derived for BestArm"):
        lbtool.verify(structure, form, question=TopArms(1))


def test_shares_are_proved_too():
    structure = catalog.classical(2, "gaussian")
    options = {"question": BestArm(), "samples": 3, "region": sympy.Gt(*structure.symbols)}
    assert lbtool.verify(structure, [sympy.S.Half] * 2, **options).proved


def test_a_formula_for_the_arms_above_a_level():
    structure, theta = catalog.classical(3), [0.6, 0.5, 0.2]
    form, other = structure.closed_form(theta, question=ArmsAbove(0.3)), [0.9, 0.35, 0.1]
    value = form.value.subs(dict(zip(structure.symbols, other, strict=True)))
    assert float(value) == pytest.approx(sum(1 / divergence("bernoulli", x, 0.3) for x in other))


@pytest.mark.parametrize(
    ("formula", "holds"),
    [
        (lambda theta: 8 / np.ptp(theta) ** 2, True),
        (lambda theta: 7.9 / np.ptp(theta) ** 2, False),
        (lambda theta: 8.1 / np.ptp(theta) ** 2, False),
        (lambda theta: [4 / np.ptp(theta) ** 2] * 2, True),
        (lambda theta: [0.5, 0.5], True),
        (lambda theta: [0.45, 0.55], False),
    ],
)
def test_verify_takes_the_time_the_samples_or_the_shares(formula, holds):
    verdict = lbtool.verify(
        catalog.classical(2, "gaussian"), formula, question=BestArm(), samples=6
    )
    assert verdict.holds == holds and "C is" not in repr(verdict)

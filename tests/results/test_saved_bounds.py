import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cases import CASES
from certificates import MODELS, recheck, saved, smooth, solved
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import lai_robbins

import lbtool
from lbtool.errors import InputError

SAMPLES = Path(__file__).parents[1] / "samples"
SAMPLE_VALUES = {
    "bound-v1.json": CASES["budget"].C,
    "bound-disjunctive-v1.json": CASES["multimodal"].C,
    "bound-integer-v1.json": CASES["sparse"].C,
    "bound-scip-v1.json": CASES["rank-one"].C,
    "bound-infinite-v1.json": math.inf,
}


def assert_round_trip(bound, folder):
    path, again = folder / "first.json", folder / "second.json"
    bound.save(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    loaded = lbtool.Bound.load(path)
    loaded.certificate.check()
    for name in ("value", "upper", "method", "status", "reason", "arms", "parameters"):
        assert getattr(loaded, name) == getattr(bound, name)
    for name in ("rates", "theta", "gaps"):
        assert np.array_equal(getattr(loaded, name), getattr(bound, name))
    for one, other in zip(loaded.confusing, bound.confusing, strict=True):
        assert (one.rival, one.weight) == (other.rival, other.weight)
        assert one.parameter == pytest.approx(other.parameter, abs=1e-9)
    assert repr(loaded.certificate) == repr(bound.certificate)
    loaded.save(again)
    assert again.read_text() == path.read_text()
    return loaded


@pytest.mark.parametrize("kind", MODELS)
def test_round_trip(kind, tmp_path):
    loaded = assert_round_trip(solved(kind), tmp_path)
    assert repr(loaded) == repr(solved(kind))
    assert loaded.explain() == solved(kind).explain()


@pytest.mark.parametrize("name", ["cascade", "threshold", "exponential-sum", "best-mean-one"])
def test_round_trip_of_nonlinear_rewards_and_observations(name, tmp_path):
    assert_round_trip(CASES[name].structure().lower_bound(CASES[name].theta), tmp_path)


def test_round_trip_keeps_labels_and_variances(tmp_path):
    family = lbtool.Gaussian(variance=[1, 4, 0.25])
    structure = lbtool.catalog.classical(["é $x$", "inf", 3], family)
    loaded = assert_round_trip(structure.lower_bound([1, 0, 0.5]), tmp_path)
    assert loaded.value == pytest.approx(2 * 4 / 1 + 2 * 0.25 / 0.5)
    assert_round_trip(
        lbtool.catalog.dueling(["a", "b"]).lower_bound([0.5, 0.7, 0.3, 0.5]), tmp_path
    )


@pytest.mark.parametrize("options", [{"time_limit": 0}, {"rtol": 0.9}])
@pytest.mark.parametrize("kind", ["linear", "convex"])
def test_round_trip_of_an_open_bracket(kind, options, tmp_path):
    structure, theta = smooth() if kind == "convex" else MODELS[kind]()
    loaded = assert_round_trip(structure.lower_bound(theta, **options), tmp_path)
    assert loaded.value < (1 - 1e-5) * loaded.upper


@pytest.mark.parametrize("name", SAMPLE_VALUES)
def test_version_1_sample(name):
    assert json.loads((SAMPLES / name).read_text())["version"] == 1
    bound, true = lbtool.Bound.load(SAMPLES / name), SAMPLE_VALUES[name]
    bound.certificate.check()
    assert true * 0.999 <= bound.value <= true * (1 + 1e-7)
    assert true * (1 - 1e-7) <= bound.upper <= true * 1.001


def test_version_1_is_saved_again_in_the_newest_with_the_same_content(tmp_path):
    lbtool.Bound.load(SAMPLES / "bound-v1.json").save(tmp_path / "again.json")
    old = json.loads((SAMPLES / "bound-v1.json").read_text())
    assert json.loads((tmp_path / "again.json").read_text()) == old | {"version": 4}


def test_version_2_sample():
    assert json.loads((SAMPLES / "bound-v2.json").read_text())["version"] == 2
    bound = lbtool.Bound.load(SAMPLES / "bound-v2.json")
    bound.certificate.check()
    assert bound.value == pytest.approx(CASES["budget"].C, rel=1e-5)


def test_version_2_sample_with_a_relaxation_and_a_typed_theta():
    """A budget of 1 on (4, 3, 1) / 9, stopped at once: its upper end is Lai and Robbins's."""
    record = json.loads((SAMPLES / "bound-relaxed-v2.json").read_text())
    assert record["rounding"] > 1e-10 and all("shelter" in leaf for leaf in record["leaves"])
    bound, theta = lbtool.Bound.load(SAMPLES / "bound-relaxed-v2.json"), np.array([4, 3, 1]) / 9
    bound.certificate.check()
    assert bound.upper == pytest.approx(lai_robbins("bernoulli", theta, theta[0]), rel=1e-5)


def test_the_checker_runs_with_numpy_alone():
    script = f"""
import json, sys, types
package = sys.modules["lbtool"] = types.ModuleType("lbtool")
package.__path__ = {list(lbtool.__path__)!r}
sys.modules.update(dict.fromkeys(["scipy", "pyomo", "highspy", "pyscipopt", "numba", "networkx"]))
import lbtool.checker
lbtool.checker.check(json.load(open({str(SAMPLES / "bound-disjunctive-v1.json")!r})))
print(sorted({{name.split(".")[1] for name in sys.modules if name.startswith("lbtool.")}}))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == "['checker', 'errors']"


def test_a_newer_version_asks_for_an_upgrade(tmp_path):
    with pytest.raises(InputError, match=r"version 5.*Upgrade"):
        recheck(saved(solved("linear"), tmp_path) | {"version": 5}, tmp_path)


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"format": "lbtool-run", "version": 1}', b"\x80\x04K\x01.", b'{"for']
)
def test_another_kind_of_file_is_named(content, tmp_path):
    (tmp_path / "other.json").write_bytes(content)
    with pytest.raises(InputError, match=r"other\.json is not a saved lbtool bound"):
        lbtool.Bound.load(tmp_path / "other.json")


def test_paths_that_cannot_be_used_are_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent"):
        lbtool.Bound.load(tmp_path / "absent.json")
    with pytest.raises(InputError, match=r"cannot write .*absent"):
        solved("linear").save(tmp_path / "absent" / "bound.json")


def test_every_entry_of_the_file_is_needed(tmp_path):
    record = saved(solved("linear"), tmp_path)
    for key in record:
        with pytest.raises(lbtool.LbtoolError):
            recheck({k: v for k, v in record.items() if k != key}, tmp_path)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.sampled_from(list(SAMPLE_VALUES)),
    st.integers(0, 2**32),
    st.sampled_from([None, "text", [], {}, -1, 99, 0.5, 1e308, math.nan, "inf", [[0]]]),
)
def test_a_damaged_file_is_refused_or_still_true(tmp_path_factory, name, seed, damage):
    record, rng = json.loads((SAMPLES / name).read_text()), np.random.default_rng(seed)
    part = record
    while True:
        keys = list(part) if isinstance(part, dict) else range(len(part))
        key = keys[rng.integers(len(keys))]
        if not (isinstance(part[key], dict | list) and part[key] and rng.random() < 0.85):
            break
        part = part[key]
    part[key] = damage
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(record))
    try:
        bound = lbtool.Bound.load(path)
        bound.certificate.check()
    except lbtool.LbtoolError:
        return
    assert "C(theta)" in repr(bound)
    if record["structure"] == json.loads((SAMPLES / name).read_text())["structure"]:
        assert bound.value * (1 - 1e-7) <= SAMPLE_VALUES[name] <= bound.upper * (1 + 1e-7)


def test_version_4_sample_whose_proof_splits_a_mean():
    """Each rival has room in the budget to rise alone, so the bound is that of unrelated arms."""
    record = json.loads((SAMPLES / "bound-split-mean-v4.json").read_text())
    assert record["version"] == 4 and '"above"' in json.dumps(record)
    bound = lbtool.Bound.load(SAMPLES / "bound-split-mean-v4.json")
    bound.certificate.check()
    true = sum((3 - mean) / (mean / 3 - 1 - math.log(mean / 3)) for mean in (1, 0.5))
    assert bound.value == pytest.approx(true, rel=1e-6) and not bound.certificate.caveats

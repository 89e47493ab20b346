"""Closed forms past the size that a certificate can have are saved with a caveat."""

import json
from pathlib import Path

import numpy as np
import pytest
from certificates import recheck, saved

import lbtool
from lbtool import catalog
from lbtool.errors import CertificateError, SizeError
from lbtool.results.certificate import Certificate
from lbtool.routes import declaration

SAMPLES = Path(__file__).parents[1] / "samples"
PLACES = np.arange(4)


def lipschitz():
    return catalog.lipschitz(0.3 * abs(PLACES[:, None] - PLACES), "gaussian")


KINDS = {
    "classical": (lambda: catalog.classical(["a", (1, 2), 3], "poisson"), [3, 2, 1], None),
    "unimodal": (lambda: catalog.unimodal(4), [0.2, 0.6, 0.5, 0.1], None),
    "lipschitz": (lipschitz, [0.2, 0.5, 0.4, 0.2], None),
    "linear": (lambda: catalog.linear([[1, 0], [0, 1], [0.9, 0.2]]), [1, 0, 0.9], None),
    "dueling": (lambda: catalog.dueling(2), [0.5, 0.7, 0.3, 0.5], None),
    "own model": (lambda: lbtool.Structure(lipschitz().model, "gaussian"), [0, 0.2, 0, 0], None),
    "question": (lipschitz, [0.2, 0.5, 0.4, 0.2], lbtool.BestArm(0.15)),
}


@pytest.fixture
def solved(monkeypatch):
    """With every model past the limit."""

    def refuse(*sizes):
        raise SizeError("past the limit.")

    monkeypatch.setattr(declaration, "require_general_size", refuse)
    return lambda kind: KINDS[kind][0]().lower_bound(KINDS[kind][1], question=KINDS[kind][2])


@pytest.mark.parametrize("kind", KINDS)
def test_round_trip(kind, solved, tmp_path):
    bound = solved(kind)
    record, loaded = saved(bound, tmp_path), lbtool.Bound.load(tmp_path / "bound.json")
    assert (repr(loaded), repr(loaded.confusing)) == (repr(bound), repr(bound.confusing))
    assert kind == "own model" or loaded.explain() == bound.explain()
    for one in (bound, loaded):
        one.certificate.check()
        assert "no independent proof" in " ".join(one.certificate.caveats)
    assert saved(loaded, tmp_path) == record


@pytest.mark.parametrize("kind", ["lipschitz", "question"])
@pytest.mark.parametrize("factor", [0.99, 1.01])
def test_altered_figures_are_rejected(kind, factor, solved, tmp_path):
    record = saved(solved(kind), tmp_path)
    scaled = {
        name: np.multiply(record[name], factor).tolist() for name in ("value", "upper", "rates")
    }
    with pytest.raises(CertificateError, match="the certificate fails"):
        recheck(record | scaled, tmp_path)


@pytest.mark.parametrize(
    "tamper",
    [
        lambda record: record.update(status="unlearnable"),
        lambda record: record.update(answer=[0]),
        lambda record: record["confusing"][0].update(weight=1e6),
        lambda record: record["confusing"][0].update(where=[99], values=[0]),
        lambda record: record.update(regions=[pair[::-1] for pair in record["regions"]]),
    ],
)
def test_other_alterations_are_rejected(tamper, solved, tmp_path):
    tamper(record := saved(solved("question"), tmp_path))
    with pytest.raises(CertificateError):
        Certificate(record).check()
    assert Certificate(record | {"caveat": ""}).caveats[0]


def test_a_long_line_needs_no_model(tmp_path):
    theta = 1 - 0.5 * np.abs(np.arange(19_000) - 7)
    catalog.unimodal(len(theta), "gaussian").lower_bound(theta).save(tmp_path / "bound.json")
    loaded = lbtool.Bound.load(tmp_path / "bound.json")
    assert loaded.value == pytest.approx(2 * 2 / 0.5) and loaded.certificate.caveats


def test_version_3_sample():
    assert json.loads((SAMPLES / "bound-closed-form-v3.json").read_text())["version"] == 3
    bound = lbtool.Bound.load(SAMPLES / "bound-closed-form-v3.json")
    bound.certificate.check()
    assert bound.value == pytest.approx(2 / 1 + 2 / 0.5) and bound.certificate.caveats

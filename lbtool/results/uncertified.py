"""The record of a closed form whose structure is too large for a certificate.

It holds the closed form itself in place of a compiled model, and can be checked only against that.
"""

import math
from dataclasses import fields, replace
from typing import Any, NoReturn

import numpy as np
from scipy.sparse import csr_array, issparse

from lbtool.documents import plain
from lbtool.errors import CertificateError, LbtoolError, SizeError
from lbtool.model.records import read_signature, read_sparse, signature_record, sparse_record
from lbtool.numerics.deadline import UNLIMITED
from lbtool.questions.instance import Instance
from lbtool.routes.answers import settled
from lbtool.routes.closed_forms.shape import Shape
from lbtool.routes.declaration import CLOSED_FORMS, Blueprint, Declaration
from lbtool.routes.problem import Problem
from lbtool.separation.oracle import Alternative, Effort
from lbtool.solving.bracket import Bracket, Status
from lbtool.solving.evidence import question_record, with_question
from lbtool.solving.warm_start import WarmStart
from lbtool.tolerances import CROSSING

CAVEAT = (
    "The structure is too large for a certificate, so both ends rest on lbtool's closed form. The "
    "check solves that again and compares: it finds an altered figure, but is no independent proof."
)


def is_uncertified(record: dict[str, Any]) -> bool:
    return "closed_form" in record


def uncertified_record(shape: Shape, instance: Instance, bracket: Bracket) -> dict[str, Any]:
    parts = {field.name: getattr(shape, field.name) for field in fields(shape)}
    del parts["signature"]
    every = np.arange(len(instance.theta))
    record = {
        "value": bracket.value,
        "upper": bracket.upper,
        "rates": bracket.rates,
        "theta": instance.theta,
        "confusing": [
            {"rival": cut.rival, "weight": weight, "where": every[cut.where], "values": cut.values}
            for cut, weight in bracket.binding
        ],
        "leaves": [],
        "caveat": CAVEAT,
        "structure": signature_record(shape.signature),
        "closed_form": shape.name,
        "parts": {name: sparse_record(p) if issparse(p) else p for name, p in parts.items()},
    }
    return plain(record | question_record(instance))


def _part(stored: Any, width: int) -> np.ndarray | csr_array:
    if isinstance(stored, dict):
        return read_sparse(stored, width)
    # Infinities are stored as text, which NumPy would extend to the other entries.
    part = np.array(stored)
    return part if part.dtype.kind in "if" else np.array(stored, float)


def _no_model() -> NoReturn:
    raise SizeError("the saved bound holds only a closed form, as its model is too large.")


def read_uncertified(
    record: dict[str, Any],
) -> tuple[Declaration, Instance, list[tuple[Alternative, float]]]:
    signature = read_signature(record["structure"])
    kind = {kind.name: kind for kind in CLOSED_FORMS}[record["closed_form"]]
    parts = {name: _part(part, len(signature.arms)) for name, part in record["parts"].items()}
    shape, binding = kind(signature, **parts), []
    for entry in record["confusing"]:
        values, where = np.array(entry["values"], float), np.array(entry["where"], np.int64)
        binding.append((Alternative(entry["rival"], 1.0, values, where), float(entry["weight"])))
    instance = with_question(shape.place(signature.read_theta(record["theta"])), record)
    return Declaration(shape, Blueprint(_no_model, 0, 0)), instance, binding


def check_uncertified(record: dict[str, Any]) -> None:
    try:
        fault = _fault(record)
    except (LbtoolError, LookupError, TypeError, ValueError) as error:
        raise CertificateError(f"the certificate is malformed: {error!r}.") from None
    if fault:
        raise CertificateError(f"the certificate fails: {fault}.")


def _fault(record: dict[str, Any]) -> str:
    declaration, instance, binding = read_uncertified(record)
    shape: Any = declaration.shape
    if not shape.knows(instance.question):
        return "the closed form does not know this question"
    if instance.answer not in instance.answers:
        return "the answer is wrong at theta"
    value, upper = float(record["value"]), float(record["upper"])
    fresh = Problem(shape, replace(instance, claim=None), WarmStart())
    found = settled(fresh, shape.rtol, UNLIMITED).bracket
    if not 0 <= value <= min(found.upper * (1 + CROSSING), upper):
        return f"the closed form gives at most {found.upper:.10g}, not {value:.10g}"
    is_true = {
        Status.CONVERGED: upper <= 2 * value < math.inf,
        Status.UNLEARNABLE: value == math.inf,
        Status.NO_CONFUSING_PARAMETER: upper == 0,
    }
    if not is_true.get(record.get("status", ""), True):
        return "the status is false"
    rates, weight = np.array(record["rates"], float), math.fsum(w for _, w in binding)
    confirmed = shape.confirmed(instance, Bracket(instance.costs, rates, value, binding=binding))
    is_weighed = value * (1 - CROSSING) <= weight <= upper * (1 + CROSSING)
    if confirmed.status == Status.WITHDRAWN or not is_weighed:
        return "a confusing parameter, or its weight, is not that of the closed form"
    if upper == math.inf:
        return ""
    if not ((rates >= 0).all() and math.isclose(rates @ instance.costs, upper, rel_tol=CROSSING)):
        return f"the rates do not cost {upper:.10g}"
    missed = fresh.answering(instance.answer).nearest(rates, Effort.CERTIFIED, 1 - CROSSING)
    return "" if missed is None else f"the rates give information {missed.information:.10g}, not 1"

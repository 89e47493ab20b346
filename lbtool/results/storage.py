"""A Bound as a versioned JSON file: its certificate's record, and how the solve ended."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from lbtool.documents import read_document, tupled, write_document
from lbtool.model.records import read_model
from lbtool.questions.instance import Instance
from lbtool.questions.question import Rewarded
from lbtool.results.listing import Listing
from lbtool.results.solution import Solution, solution_of
from lbtool.results.uncertified import is_uncertified, read_uncertified
from lbtool.routes.declaration import Declaration
from lbtool.separation.oracle import Alternative
from lbtool.solving.bracket import Bracket, Status
from lbtool.solving.evidence import with_question
from lbtool.tolerances import ROUNDING


def write_bound(bound: Solution, path: str | PathLike[str]) -> None:
    ending = {"method": bound.method, "status": bound.status, "reason": bound.reason}
    write_document(path, "bound", ending | bound.evidence)


def read_bound(path: str | PathLike[str]) -> Solution:
    with read_document(path, "bound") as record:
        return _bound(record)


def _certified(
    record: dict[str, Any],
) -> tuple[Declaration, Instance, list[tuple[Alternative, float]]]:
    model = read_model(record["structure"])
    theta, gaps, point = (np.array(record[key], float) for key in ("theta", "gaps", "point"))
    signature, path = model.signature, tupled(record["path"])
    rewarded, samples = Rewarded(model.rewards.at(point), 0.0, 0.0), signature.samples_at(theta)
    instance = Instance(signature, theta, rewarded, gaps, samples, ROUNDING, point, path)
    binding = []
    for entry in record["confusing"]:
        at, path = np.array(entry["point"], float), tupled(entry["path"])
        cut = Alternative(entry["rival"], 1.0, at[: len(theta)], point=at, path=path)
        binding.append((cut, float(entry["weight"])))
    return Declaration(model), with_question(instance, record), binding


def _bound(record: dict[str, Any]) -> Solution:
    read = read_uncertified if is_uncertified(record) else _certified
    declaration, instance, binding = read(record)
    value, upper, status = float(record["value"]), float(record["upper"]), Status(record["status"])
    rates = np.array(record["rates"], float)
    bracket = Bracket(instance.costs, rates, value, upper, binding, status=status)
    listing, method = Listing.read(record) if "choose" in record else None, record["method"]
    solution = solution_of(declaration, instance, bracket, record.copy, listing, method)
    return replace(solution, reason=str(record["reason"]))

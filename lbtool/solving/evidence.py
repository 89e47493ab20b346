"""The evidence for a bracket as a plain record, which `lbtool.checker` can judge."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lbtool.documents import plain
from lbtool.numerics import Floats
from lbtool.questions.identification import Identification, read_question
from lbtool.questions.instance import Instance
from lbtool.separation.oracle import Alternative, Leaf
from lbtool.solving.bracket import Bracket
from lbtool.tolerances import ROUNDING


def _nowhere(cut: Alternative) -> Floats:
    """The λ of a local solve wins outright, unless it comes with a point that does."""
    return 0 * cut.point


def evidence(
    structure: dict[str, Any],
    instance: Instance,
    bracket: Bracket,
    direction: Callable[[Alternative], Floats] = _nowhere,
) -> dict[str, Any]:
    """The record that the checker reads."""
    record = {
        "value": bracket.value,
        "upper": bracket.upper,
        "rates": bracket.rates,
        "theta": instance.theta,
        # The ends of regret are sums over the bracket's gaps, which a model may round differently.
        "gaps": instance.gaps if isinstance(instance.question, Identification) else bracket.costs,
        "point": instance.point,
        "path": instance.path,
        "confusing": [
            {
                "rival": cut.rival,
                "weight": weight,
                "point": cut.point,
                "path": cut.path,
                "direction": direction(cut) if cut.inside is None else cut.inside - cut.point,
            }
            for cut, weight in bracket.binding
        ],
    }
    record |= question_record(instance)
    if instance.rounding > ROUNDING:
        record["rounding"] = instance.rounding
    leaves = [_leaf(leaf, bracket.proved) for leaf in bracket.leaves]
    return plain(record) | {"leaves": leaves, "structure": structure}


def question_record(instance: Instance) -> dict[str, Any]:
    """Nothing for regret. Else a rival's number is its place among the `regions`."""
    if not isinstance(question := instance.question, Identification):
        return {}
    pairs = np.column_stack([instance.regions.winners, instance.regions.beaten])
    return {"question": question.record(), "answer": instance.answer.nonzero()[0], "regions": pairs}


def with_question(instance: Instance, record: dict[str, Any]) -> Instance:
    """The reverse of `question_record`."""
    if "question" not in record:
        return instance
    question = read_question(record["question"], instance.signature.arms)
    answer = np.zeros(len(instance.gaps), bool)
    answer[record["answer"]] = True
    regions = question.between(*np.array(record["regions"], np.int64).reshape(-1, 2).T)
    return replace(instance, question=question, claim=(answer, regions))


def _leaf(leaf: Leaf, proved: float) -> dict[str, Any]:
    """The rates were divided by `proved`, and the multipliers of a bound scale with them."""
    scale = 1.0 if leaf.empty else proved
    used = np.flatnonzero(leaf.multipliers)
    multipliers = zip(used.tolist(), (leaf.multipliers[used] / scale).tolist(), strict=True)
    record = {
        "rival": leaf.rival,
        "path": [list(decision) for decision in leaf.path],
        "empty": bool(leaf.empty),
        "multipliers": [list(pair) for pair in multipliers],
        "tangents": plain(leaf.tangents),
        "authority": leaf.authority,
    }
    if leaf.shelter:
        return record | {"shelter": plain(leaf.shelter._asdict())}
    return record | ({"information": plain(leaf.information / scale)} if leaf.authority else {})

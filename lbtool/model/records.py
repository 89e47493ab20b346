"""A compiled model as strict JSON data, and back. Infinities are the strings "inf" and "-inf"."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from lbtool.documents import plain, tupled
from lbtool.families.declared import from_names, resolve_family
from lbtool.model.combinatorial import Combinatorial, FeasibleSets
from lbtool.model.compiled import Choice, CompiledModel, Curve, Rewards, Rows
from lbtool.model.signature import Observations, Signature


def sparse_record(matrix: csr_array) -> dict[str, Any]:
    return {"starts": matrix.indptr, "columns": matrix.indices, "entries": matrix.data}


def read_sparse(record: dict[str, Any], width: int) -> csr_array:
    arrays = np.array(record["entries"], float), np.array(record["columns"], int), record["starts"]
    matrix = csr_array(arrays, shape=(len(record["starts"]) - 1, width))
    matrix.check_format(full_check=True)
    return matrix


def _rows_record(rows: Rows) -> dict[str, Any]:
    others = {"rhs": rows.rhs, "sense": rows.sense, "block": rows.block, "names": rows.names}
    return sparse_record(rows.matrix) | others


def _rows(record: dict[str, Any], width: int) -> Rows:
    sense, block = (np.array(record[key], np.int64) for key in ("sense", "block"))
    rhs = np.array(record["rhs"], float)
    return Rows(read_sparse(record, width), rhs, sense, block, tuple(record["names"]))


def choice_record(model: Combinatorial) -> dict[str, Any]:
    """What the record of a few listed arms lacks: the items, and the constraints on them."""
    items, feasible = model.items, model.feasible
    record = {
        "items": items.signature.arms,
        "observes": sparse_record(items.signature.observations.constant),
        "rewards": sparse_record(items.rewards.matrix) | {"offset": items.rewards.offset},
        "name": feasible.name,
        "box": feasible.box,
        "integer": feasible.integer,
        "rows": _rows_record(feasible.rows),
        "edges": feasible.edges,
    }
    return plain(record)


def read_choice(listed: dict[str, Any], record: dict[str, Any]) -> Combinatorial:
    own = {
        "arms": record["items"],
        "observes": record["observes"] | {"dependent": []},
        "rewards": record["rewards"] | {"trees": []},
    }
    box, integer = np.array(record["box"], float), np.array(record["integer"], bool)
    rows, count = _rows(record["rows"], len(integer)), len(record["items"])
    feasible = FeasibleSets(record["name"], count, box, integer, rows, tupled(record["edges"]))
    return Combinatorial(read_model(listed | own), feasible)


def signature_record(signature: Signature) -> dict[str, Any]:
    observations = signature.observations
    record = {
        "arms": signature.arms,
        "parameters": signature.parameters,
        "family": signature.family.kind_name,
        "variance": signature.family.dispersion,
        "observes": sparse_record(observations.constant) | {"dependent": observations.dependent},
    }
    return record if signature.covariance is None else record | {"covariance": signature.covariance}


def read_signature(record: dict[str, Any]) -> Signature:
    parameters, observes = tupled(record["parameters"]), record["observes"]
    family = from_names(record["family"], record["variance"], record.get("covariance"))
    seen = Observations(read_sparse(observes, len(parameters)), tupled(observes["dependent"]))
    return Signature(tupled(record["arms"]), parameters, resolve_family(family, parameters), seen)


def model_record(model: CompiledModel) -> dict[str, Any]:
    rows, rewards = model.rows, model.rewards
    record = {
        **signature_record(model.signature),
        "names": model.names,
        "lower": model.lower,
        "upper": model.upper,
        "integer": model.integer,
        "rows": _rows_record(rows),
        "curves": [asdict(curve) for curve in model.curves],
        "choices": [asdict(choice) for choice in model.choices],
        "rewards": sparse_record(rewards.matrix)
        | {"offset": rewards.offset, "trees": list(rewards.trees.items())},
    }
    return plain(record)


def read_model(record: dict[str, Any]) -> CompiledModel:
    rows, rewards, width = record["rows"], record["rewards"], len(record["names"])
    return CompiledModel(
        read_signature(record),
        tuple(record["names"]),
        np.array(record["lower"], float),
        np.array(record["upper"], float),
        np.array(record["integer"], bool),
        _rows(rows, width),
        tuple(replace(Curve(**curve), tree=tupled(curve["tree"])) for curve in record["curves"]),
        tuple(Choice(c["name"], c["parent"], tuple(c["options"])) for c in record["choices"]),
        Rewards(
            read_sparse(rewards, width),
            np.array(rewards["offset"], float),
            dict(tupled(rewards["trees"])),
        ),
    )

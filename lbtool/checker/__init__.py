"""Proves a saved bracket again from its record, with NumPy alone.

Nothing here is shared with the solvers, on purpose: a fault there cannot hide itself here.
"""

from typing import Any

import numpy as np

from lbtool.checker.lower import check_lower
from lbtool.checker.problem import Problem
from lbtool.checker.reading import require
from lbtool.checker.unlisted import check_choice
from lbtool.checker.upper import check_consistent, check_upper
from lbtool.errors import CertificateError


def check(record: dict[str, Any], every_answer: bool = True) -> None:
    """Return quietly if the record proves its bracket of C(θ) or T*(θ), and raise otherwise.

    Without `every_answer`, the bracket need only hold for the record's own answer.
    """
    try:
        with np.errstate(all="ignore"):
            value, upper = float(record["value"]), float(record["upper"])
            require(0 <= value <= upper, f"[{value}, {upper}] is not a bracket")
            status = record.get("status")
            require(status != "unlearnable" or value == np.inf, "the status is false")
            require(status != "no_confusing_parameter" or upper == 0, "the status is false")
            problem = Problem(record)
            # Finite rates show by themselves that the answer is right, but for an arm at the level.
            if problem.question and (upper == np.inf or problem.question.level is not None):
                sizes = problem.rewards, problem.errors, problem.noise
                problem.question.require_right(record["answer"], *sizes)
            check_lower(problem, value, record, every_answer)
            check_upper(problem, upper, record)
            check_consistent(problem, record)
            if "choose" in record:
                check_choice(problem, record)
            # The widest rtol that a solve accepts is below 1.
            require(status != "converged" or upper <= 2 * value < np.inf, "the status is false")
    except (
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise CertificateError(f"the certificate is malformed: {error!r}.") from None

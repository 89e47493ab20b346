"""Nearly optimal rates, where a closed form gives the derivatives of each rival's information.

An interior-point method with Mehrotra's correction finds them. They prove nothing: the exchange
method starts from them, and then often needs one round in place of dozens.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline

_MOST_STEPS = 40
# A step goes at most this share of the way to the boundary.
_REACH = 0.995


class Derivatives(NamedTuple):
    """Each rival's information and its gradient in the rates, which are all positive.

    `bend` takes a weight for each rival, and returns minus the weighted sum of the Hessians.
    """

    information: Floats
    gradients: Floats
    bend: Callable[[Floats], Floats]


def interior_rates(
    derivatives: Callable[[Floats], Derivatives], start: Floats, rtol: float, deadline: Deadline
) -> Floats:
    """About the least total rates that give each rival information 1; at worst the start."""
    information, gradients, bend = derivatives(start)
    if not 0 < (least := information.min(initial=np.inf)) < np.inf:
        return start
    # Information is proportional to the rates, and so its Hessian is inversely proportional.
    count, scale = len(start), 2 / least
    information, best, cheapest = information * scale, start, start.sum() / least
    # The rates and the slacks of the rivals, and a dual variable for each.
    primal = np.concatenate([start * scale, information - 1])
    dual = primal[:count].sum() / len(primal) / primal
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            rates, weights = primal[:count], dual[count:]
            uncharged = 1 - weights @ gradients - dual[:count]
            surplus, gap = information - 1 - primal[count:], primal @ dual
            if (cost := rates.sum() / information.min()) <= cheapest:
                best, cheapest = rates, cost
            errors = gap / rates.sum(), np.abs(uncharged).max(), cost / rates.sum() - 1
            if max(errors) <= rtol:
                # An arm whose share is below its dual variable is on its way to 0.
                return np.where(rates < dual[:count] * rates.sum() * rtol**0.5, 0.0, rates)
            matrix = bend(weights / scale)
            steps = _steps(matrix, gradients, primal, dual, uncharged, surplus)
            if steps is None or deadline.passed:
                break
            primal, dual, scale = primal + steps[0], dual + steps[1], 1.0
            information, gradients, bend = derivatives(primal[:count])
    return best


def _steps(
    bend: Floats, gradients: Floats, primal: Floats, dual: Floats, uncharged: Floats, surplus: Floats
) -> tuple[Floats, Floats] | None:
    count, ratios = len(uncharged), dual / primal
    matrix = bend + (gradients.T * ratios[count:]) @ gradients
    matrix.flat[:: count + 1] += ratios[:count]
    factor, failed = dpotrf(matrix, overwrite_a=True, clean=False)
    if failed:
        return None
    constant = uncharged + (ratios[count:] * surplus) @ gradients

    def towards(products: Floats | float) -> tuple[Floats, Floats, float]:
        """The steps that aim each variable times its dual at these, and how far they can go."""
        pull = products / primal - dual
        move = dpotrs(factor, pull[:count] + pull[count:] @ gradients - constant)[0]
        step = np.concatenate([move, gradients @ move + surplus])
        other = pull - ratios * step
        return step, other, 1 / max(1.0, -(step / primal).min(), -(other / dual).min())

    step, other, length = towards(0.0)
    gap, hoped = primal @ dual, (primal + length * step) @ (dual + length * other)
    step, other, length = towards((hoped / gap) ** 3 * gap / len(primal) - step * other)
    length *= _REACH
    return (length * step, length * other) if np.isfinite(step @ other) else None

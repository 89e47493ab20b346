"""Nearly optimal rates, where a closed form gives the derivatives of each rival's information.

An interior-point method with Mehrotra's correction finds them. They prove nothing: the exchange
method starts from them, and then often needs one round in place of dozens.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from lbtool.numerics import Floats
from lbtool.separation.oracle import Query
from lbtool.tolerances import INTERIOR_DUST, INTERIOR_SHARE

_MOST_STEPS, _FURTHER = 40, 0.01
# The first rates give this much information, and a step goes this share of the way to a boundary.
_FIRST_INFORMATION, _REACH = 1.25, 0.999


class Derivatives(NamedTuple):
    """Each rival's information and its gradient in the rates, which are all positive.

    `bend` takes a weight for each rival, and returns minus the weighted sum of the Hessians.
    """

    information: Floats
    gradients: Floats
    bend: Callable[[Floats], Floats]


def cheapest_rates(
    derivatives: Callable[[Floats], Derivatives], start: Floats, costs: Floats, query: Query
) -> Floats:
    """About the cheapest rates that give each rival information 1; at worst the start."""
    arms = np.flatnonzero(costs)
    prices, pairs = costs[arms], np.ix_(arms, arms)
    products = np.outer(prices, prices)

    def rates_of(spent: Floats) -> Floats:
        rates = np.zeros(len(costs))
        rates[arms] = spent / prices
        return rates

    def of_spending(spent: Floats) -> Derivatives:
        information, gradients, bend = derivatives(rates_of(spent))
        return Derivatives(
            information, gradients[:, arms] / prices, lambda w: bend(w)[pairs] / products
        )

    # Further digits take a step or two, and leave the arms that need no rate with far less.
    return rates_of(interior_rates(of_spending, start[arms] * prices, query, _FURTHER))


def interior_rates(
    derivatives: Callable[[Floats], Derivatives], start: Floats, query: Query, further: float = 1.0
) -> Floats:
    """About the least total rates that give each rival information 1; at worst the start."""
    try:
        return _iterated(derivatives, start, query, further)
    except np.linalg.LinAlgError:
        return start


def _iterated(
    derivatives: Callable[[Floats], Derivatives], start: Floats, query: Query, further: float
) -> Floats:
    rtol, deadline = query.rtol, query.deadline
    information, gradients, bend = derivatives(start)
    if not 0 < (least := information.min(initial=np.inf)) < np.inf:
        return start
    # Information is proportional to the rates, and so its Hessian is inversely proportional.
    count, scale = len(start), _FIRST_INFORMATION / least
    information, best, cheapest = information * scale, start, start.sum() / least
    # The rates and the slacks of the rivals, and a dual variable for each.
    primal, weights = np.concatenate([start * scale, information - 1]), 1 / (information - 1)
    weights /= 2 * (weights @ gradients).max()
    dual = np.concatenate([1 - weights @ gradients, weights])
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            rates, weights = primal[:count], dual[count:]
            uncharged, total = 1 - weights @ gradients - dual[:count], rates.sum()
            if (cost := total / information.min()) <= cheapest:
                best, cheapest = rates, cost
            error = max(primal @ dual / total, np.abs(uncharged).max(), cost / total - 1)
            if error <= further * INTERIOR_SHARE * rtol:
                return _without_dust(rates, gradients, information - 1 + INTERIOR_DUST * rtol)
            surplus = information - 1 - primal[count:]
            steps = _steps(bend(weights / scale), gradients, primal, dual, uncharged, surplus)
            if steps is None or deadline.passed:
                break
            primal, dual, scale = primal + steps[0], dual + steps[1], 1.0
            information, gradients, bend = derivatives(primal[:count])
            # A slack follows its rival's true information, but never falls to 0 by that.
            primal[count:] = np.maximum(information - 1, primal[count:] / 2)
    return best


def _without_dust(rates: Floats, gradients: Floats, spare: Floats) -> Floats:
    """No interior point has a rate of 0, so drop the arms that every rival can spare."""
    losses = (gradients / spare[:, None]).max(axis=0) * rates
    order = np.argsort(losses)
    kept = np.ones(len(rates), bool)
    kept[order] = losses[order].cumsum() > 1
    return rates * kept


def _steps(
    bend: Floats,
    gradients: Floats,
    primal: Floats,
    dual: Floats,
    uncharged: Floats,
    surplus: Floats,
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

"""Checks a bracket before anyone sees it, and withdraws what fails."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from lbtool import checker
from lbtool.errors import CertificateError, SolverError
from lbtool.model.compiled import EQUAL, CompiledModel
from lbtool.numerics import Mask
from lbtool.questions.instance import Instance
from lbtool.separation.oracle import Alternative
from lbtool.solving.bracket import Bracket
from lbtool.tolerances import ARITHMETIC, CONFIRMED_MISS

_NOT_CONFUSING = "a parameter that the search found is not confusing"
# A gap is clear of that room at this many times the noise of the rewards.
_CLEAR_GAP = 200


def without_unconfirmed(bracket: Bracket, confirmed: Mask, cause: str = _NOT_CONFUSING) -> Bracket:
    """The dual weights of the other λ still prove a lower end."""
    if confirmed.all():
        return bracket
    binding = list(compress(bracket.binding, confirmed))
    value = min(math.fsum(weight for _, weight in binding), bracket.upper)
    return replace(bracket, value=value, binding=binding).withdrawn("lower", cause)


def confirmed_in_rows(
    model: CompiledModel, instance: Instance, cuts: Sequence[Alternative]
) -> Mask:
    """Which λ are pinned, lie in their piece of Θ, and let their rival win. μ must be linear."""
    points, rows, count = np.array([cut.point for cut in cuts]), model.rows, model.parameter_count
    scales = model.scales(instance.point)
    reach = (np.abs(points - instance.point) / scales.units).max(axis=1, keepdims=True)
    room = CONFIRMED_MISS * reach * scales.units + 100 * scales.noise(points, instance.rounding)

    holds = np.zeros((len(cuts), len(model.block_rows)), bool)
    for k, cut in enumerate(cuts):
        holds[k, model.blocks(cut.path)] = True
    confirmed = np.ones(len(cuts), bool)
    for choice in model.choices:
        confirmed &= holds[:, choice.options].any(axis=1) | ~holds[:, choice.parent]
    excess = (rows.matrix @ points.T).T - rows.rhs
    excess = np.where(rows.sense == EQUAL, np.abs(excess), excess)
    confirmed &= ((excess <= (rows.sizes @ room.T).T) | ~holds[:, rows.block]).all(axis=1)
    if model.curves:
        blocks = [curve.block for curve in model.curves]
        for k, (values, slopes, sizes) in enumerate(map(model.tape, points)):
            is_met = values <= np.abs(slopes) @ room[k] + 100 * ARITHMETIC * sizes
            confirmed[k] &= is_met[holds[k, blocks]].all()
    confirmed &= ((points >= model.lower - room) & (points <= model.upper + room)).all(axis=1)
    confirmed &= (np.abs(points - points.round()) <= room)[:, model.integer].all(axis=1)
    stays = np.abs(points[:, :count] - instance.theta) <= room[:, :count]
    confirmed &= stays[:, instance.pinned].all(axis=1)

    regions, rivals, each = instance.regions, [cut.rival for cut in cuts], np.arange(len(cuts))
    rewards = regions.compared(model.rewards)
    values = (rewards.matrix @ points.T).T + rewards.levelled.offset
    errors = (rewards.sizes @ room.T).T
    own = (values + errors)[each, regions.winners[rivals]] - regions.margin
    return confirmed & (own >= (values - errors)[each[:, None], regions.beaten[rivals]].max(axis=1))


def needs_the_checker(model: CompiledModel, instance: Instance, bracket: Bracket) -> bool:
    """Whether a win may be within the room that `confirmed_in_rows` leaves for rounding."""
    regions, errors = instance.regions, model.scales(instance.point).noise
    noise = regions.compared(model.rewards).sizes @ errors(instance.point, instance.rounding)
    rivals = [cut.rival for cut, _ in bracket.binding]
    noise = noise[regions.winners[rivals]] + noise[regions.beaten[rivals]].max(axis=1)
    is_close = instance.deficits[rivals] < _CLEAR_GAP * noise
    return bracket.value == math.inf or bool(is_close.any())


class IndependentCheck:
    """Puts brackets before the independent checker. `record` gives the evidence for one."""

    def __init__(self, record: Callable[[Bracket], dict[str, Any]]) -> None:
        self._record = record

    def failure(self, bracket: Bracket) -> str:
        try:
            checker.check(self._record(bracket), every_answer=False)
        except (CertificateError, SolverError) as error:
            return str(error).rstrip(".")
        return ""

    def confirmed(self, bracket: Bracket) -> Bracket:
        """The bracket, less each λ that the checker rejects, and less its upper end likewise."""
        if not self.failure(bracket):
            return bracket
        unbounded = bracket.without_upper("")
        if cause := self.failure(unbounded):
            alone = (replace(unbounded, value=pair[1], binding=[pair]) for pair in bracket.binding)
            confirmed = np.array([not self.failure(one) for one in alone], bool)
            # If each passes by itself, then their weights are at fault.
            bracket = without_unconfirmed(bracket, confirmed & ~confirmed.all(), cause)
        if cause := self.failure(bracket):
            bracket = bracket.without_upper(cause)
        return bracket

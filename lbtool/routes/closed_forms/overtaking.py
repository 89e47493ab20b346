"""The nearest λ under which one arm overtakes another, in a system of differences.

If λ has the beaten arm a at most at t, and the winner y at least at t + margin, then each mean z is
from t + margin - distance(y, z) to t + distance(z, a). Clipping θ to those ranges gives a λ that is
itself in Θ, so only t is left to find, and the information is convex in it. A level fixes t.
"""

import math
from collections.abc import Collection

import numpy as np

from lbtool.errors import SizeError
from lbtool.model.signature import Signature
from lbtool.numerics import Floats, Ints
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.regions import LEVEL
from lbtool.separation.oracle import Alternative, Separation
from lbtool.solving.interior import Derivatives
from lbtool.tolerances import ARITHMETIC, MEETING_END, PIECE_GAP, TINY

_MOST_ENTRIES = 20_000_000
# After so many of Newton's steps, every other step halves the range of t.
_NEWTON_STEPS, _MOST_STEPS = 8, 140


def can_overtake(signature: Signature) -> bool:
    """The formulas hold for one convex family, where the means have no bounds but its own."""
    return signature.families.are_alike and signature.families.are_convex


class OvertakingOracle:
    """`distances` are at least 0, or None if the arms are unrelated."""

    def __init__(self, instance: Instance, distances: Floats | None) -> None:
        regions, self._theta = instance.regions, instance.theta
        self._families = families = instance.signature.families
        winners, beaten, margin = regions.winners, regions.beaten[:, 0], regions.margin
        low, high = families.low[0], families.high[0]
        means = np.append(self._theta, regions.level or 0.0)
        if regions.level is None:
            room = np.full(len(winners), high - low)
            room = room if distances is None else np.minimum(room, distances[winners, beaten])
            ends = np.array([means[winners] - margin, means[beaten]]).clip(low, high - margin)
        else:
            room = np.where(winners == LEVEL, regions.level - low, high - regions.level)
            ends = np.full((2, len(winners)), regions.level)
        can_win = room > margin + 2 * np.max(instance.rewarded.noise)
        self.rivals, self._ends = regions.rivals[can_win], ends[:, can_win]
        is_tied = instance.deficits[can_win] == 0
        self._ends[0, is_tied] = self._ends[1, is_tied]
        self._owner, self._where, rises, falls = self._entries(
            winners[can_win], beaten[can_win], margin, distances
        )
        # A rival that ties is confusing at θ itself.
        stays = is_tied[self._owner]
        self._floors, self._ceilings = np.where(stays, [[-math.inf], [math.inf]], [rises, falls])
        self._starts = np.searchsorted(self._owner, np.arange(len(self.rivals) + 1))
        self._means = self._theta[self._where]
        # At an end of the family's range the divergence may be infinite, so t stops short of it.
        width = self._ends[1] - self._ends[0]
        least = 2 * ARITHMETIC * np.abs(self._ends + np.array([[0], [margin]]))
        inset = np.minimum(np.maximum(MEETING_END * width, least), width / 2)
        self._inner = self._ends + [[1], [-1]] * inset * (self._ends == [[low], [high - margin]])
        self._meeting = self._ends.mean(axis=0)

    def _entries(
        self, winners: Ints, beaten: Ints, margin: float, distances: Floats | None
    ) -> tuple[Ints, Ints, Floats, Floats]:
        """Each rival's means that can move, and the ends of their ranges less t."""
        count = len(winners)
        if distances is None:
            owner, where = np.repeat(np.arange(count), 2), np.ravel([winners, beaten], "F")
            floors, ceilings = np.tile([[margin, -math.inf], [math.inf, 0.0]], count)
            kept = where != LEVEL
            return owner[kept], where[kept], floors[kept], ceilings[kept]
        if count * len(distances) > _MOST_ENTRIES:
            raise SizeError(
                f"the answer can be wrong in {count:,} ways, each of which can move "
                f"{len(distances):,} means. That is past the limit of {_MOST_ENTRIES:,} in all."
            )
        floors = np.where(winners[:, None] == LEVEL, -math.inf, margin - distances[winners])
        ceilings = np.where(beaten[:, None] == LEVEL, math.inf, distances[:, beaten].T)
        first, last = self._ends[:, :, None]
        moves = (last + floors >= self._theta) | (first + ceilings <= self._theta)
        moves[range(count), np.maximum(winners, beaten)] = True
        owner, where = moves.nonzero()
        return owner, where, floors[moves], ceilings[moves]

    def _sums(self, terms: Floats) -> Floats:
        return np.add.reduceat(terms, self._starts[:-1])

    def _moved(self, meeting: Floats) -> tuple[Floats, Floats]:
        """λ, and about the curvature of each divergence in t."""
        at, families = meeting[self._owner], self._families
        values = np.minimum(np.maximum(self._means, at + self._floors), at + self._ceilings)
        variances = families[0].standard_variance(values) * families.dispersions[self._where]
        return values, (values != self._means) / np.maximum(variances, TINY)

    def _solve(self, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each λ with its curvatures and divergences, and a lower bound on each information."""
        weights, meeting, (first, last) = weights[self._where], self._meeting, self._ends
        for step in range(_MOST_STEPS):
            values, curvatures = self._moved(meeting)
            steps, bends = values - self._means, weights * curvatures
            slope = self._sums(bends * steps)
            first, last = np.where(slope < 0, meeting, first), np.where(slope > 0, meeting, last)
            # By convexity no t in the range does better than by this much.
            doubt = np.abs(slope) * (last - first)
            least_step = 2 * ARITHMETIC * np.abs(meeting)
            is_open = doubt > PIECE_GAP * self._sums(bends * steps**2)
            left = np.minimum(last, self._inner[1]) - np.maximum(first, self._inner[0])
            is_open &= left > least_step
            if not is_open.any():
                break
            length = np.maximum(np.abs(slope) / (self._sums(bends) + TINY), least_step / 2)
            trial = (meeting - np.sign(slope) * length).clip(*self._inner)
            is_sound = (first <= trial) & (trial <= last) & (step < _NEWTON_STEPS or bool(step % 2))
            trial = np.where(is_sound, trial, ((first + last) / 2).clip(*self._inner))
            meeting = np.where(is_open, trial, meeting)
        self._meeting = meeting
        divergences = self._families.divergence(self._means, values, self._where)
        information = self._sums(weights * np.where(weights > 0, divergences, 0)) - doubt
        return values, curvatures, divergences, information

    def separate(self, weights: Floats, cutoff: float, deadline: Deadline) -> Separation:
        if not len(self.rivals):
            return Separation([], math.inf)
        values, _, _, information = self._solve(weights)
        starts, rivals = self._starts.tolist(), self.rivals.tolist()
        cheap = np.flatnonzero(information < cutoff).tolist()
        found = [
            Alternative(rivals[k], information[k], values[at], self._where[at], weights=weights)
            for k, at in ((k, slice(starts[k], starts[k + 1])) for k in cheap)
        ]
        return Separation(found, max(float(information.min()), 0.0))

    def nearest_for(self, rivals: Collection[int], weights: Floats) -> list[Alternative]:
        found = self.separate(weights, math.inf, UNLIMITED).found
        return [cut for cut in found if cut.rival in rivals]

    def derivatives(self, rates: Floats) -> Derivatives:
        values, curvatures, divergences, information = self._solve(rates)
        gradients, slopes = np.zeros((2, len(self.rivals), len(rates)))
        gradients[self._owner, self._where] = divergences
        slopes[self._owner, self._where] = curvatures * (values - self._means)
        # Where t cannot move, the information is linear in the rates.
        is_free = (self._inner[0] < self._meeting) & (self._meeting < self._inner[1])
        softness = is_free / (self._sums(rates[self._where] * curvatures) + TINY)
        return Derivatives(information, gradients, lambda by: slopes.T * (by * softness) @ slopes)

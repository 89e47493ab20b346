"""Λ(θ) under regret. The rival is one mode, and the others are shared between its two sides."""

import math
from collections.abc import Collection

import numpy as np

from lbtool.families.parameters import ALL
from lbtool.numerics import Floats, Ints
from lbtool.numerics.deadline import Deadline
from lbtool.questions.instance import Instance
from lbtool.separation.modes.prefixes import nearest_prefixes
from lbtool.separation.modes.recognition import PathModes
from lbtool.separation.oracle import Alternative, Separation
from lbtool.tolerances import PRUNING, TINY, VANISHING_WEIGHT, WEIGHT_FLOOR


class ModesOracle:
    """No λ gains by a mean above the rival's, so the rival is taken to be the one highest arm."""

    def __init__(self, path: PathModes, instance: Instance, margin: float) -> None:
        self._path, self._instance, families = path, instance, instance.signature.families
        self._family = np.array([families.kinds[0], *families.ends[:, 0]], float)
        self._top = float(instance.theta.max())
        self._winning = self._top + margin
        self._lifts = families.divergence(instance.theta, np.full(len(path.order), self._winning))

    def _nearest(self, weights: Floats, floor: float) -> tuple[Floats, Floats]:
        """Each arm's least information as the rival, and its λ, with this share of the least weight
        on the arms that have none."""
        path, instance, order = self._path, self._instance, self._path.order
        least = weights.min(where=(weights > 0) & ~instance.pinned, initial=math.inf)
        floored = np.where(
            weights > 0, weights, max(floor * (least if least < math.inf else 1), TINY)
        )
        precisions = floored / instance.signature.families.dispersions

        def prefixes(arms: Ints) -> tuple[Floats, Floats]:
            along = instance.theta[arms], precisions[arms], instance.pinned[arms]
            return nearest_prefixes(self._family, *along, self._top, path.modes, path.is_strict)

        (left, before), (right, after) = prefixes(order), prefixes(order[::-1])
        totals, places = left + right[::-1, ::-1], np.arange(len(order))
        split, back = totals.argmin(axis=0), np.argsort(order)
        fits = before[split, places] + after[::-1, ::-1, ::-1][split, places]
        fits[places, places] = self._winning
        return totals[split, places][back] + floored * self._lifts, fits[np.ix_(back, back)]

    def _information(self, weights: Floats, fits: Floats) -> Floats:
        theta, used = self._instance.theta, np.flatnonzero(weights * ~self._instance.pinned)
        families = self._instance.signature.families
        return families.divergence(theta[used], fits[:, used], used) @ weights[used]

    def _alternative(self, rival: int, value: float, fit: Floats, weights: Floats) -> Alternative:
        latents, piece = self._path.placed(fit, rival)
        means = np.where(self._instance.pinned, self._instance.theta, fit)
        point = np.append(means, latents)
        return Alternative(rival, value, means, ALL, point, piece, weights)

    def nearest_for(self, rivals: Collection[int], weights: Floats) -> list[Alternative]:
        fits = self._nearest(weights, WEIGHT_FLOOR)[1]
        values = self._information(weights, fits)
        return [self._alternative(x, values[x], fits[x], weights) for x in set(rivals)]

    def separate(self, weights: Floats, cutoff: float, deadline: Deadline) -> Separation:
        """A floor keeps the arms with no weight near θ, so that the cuts are strong. The bound, and
        the λ that attains it, need a search with none."""
        rivals, fits = self._instance.regions.rivals, self._nearest(weights, WEIGHT_FLOOR)[1]
        bounds, exact = self._nearest(weights, VANISHING_WEIGHT)
        values, least = self._information(weights, fits), rivals[bounds[rivals].argmin()]
        attained = self._information(weights, exact[[least]])[0]
        if attained < values[least] * (1 - PRUNING):
            values[least], fits[least] = attained, exact[least]
        near = rivals[values[rivals] < cutoff].tolist()
        found = [self._alternative(x, values[x], fits[x], weights) for x in near]
        return Separation(found, float(min(bounds[least], values[rivals].min())))

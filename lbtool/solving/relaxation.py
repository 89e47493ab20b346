"""An upper end that needs no search, from a Θ with no constraints but the bounds.

Each rival gets a box around θ in which it cannot win. A confusing λ has some mean outside that
box, so rates that tell each mean from the edges of its boxes are feasible. Where each arm sees its
own reward, these are the rates of unrelated arms.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from lbtool.model.compiled import Rewards
from lbtool.model.intervals import interval
from lbtool.model.trees import Tree, columns
from lbtool.numerics import Floats, Ints
from lbtool.questions.instance import Instance
from lbtool.questions.leads import Leads
from lbtool.separation.oracle import Leaf, Shelter
from lbtool.solving.bracket import Bracket
from lbtool.tolerances import ARITHMETIC, RELAXATION_MARGIN

_SIDES = np.array([[-1.0], [1.0]])
# The search for the largest box without a win stops after so many halvings, or this near it.
_HALVINGS, _ROUGHLY = 60, 0.05


@dataclass(frozen=True)
class Relaxation:
    """The rewards, with the bounds and the units of their columns."""

    rewards: Rewards
    box: Floats
    units: Floats

    def bracket(self, instance: Instance) -> Bracket:
        """Its upper end is infinite if latent or unobserved values alone can make a rival win."""
        theta, count = instance.theta, len(instance.theta)
        box, movable = self.box.copy(), np.zeros(self.box.shape[1], bool)
        box[:, :count] = np.where(instance.pinned, theta, box[:, :count])
        movable[:count] = instance.observed & ~instance.pinned
        resting = box.copy()
        resting[:, movable] = theta[movable[:count]]
        regions = replace(instance.regions, beaten=instance.regions.beaten[:, :1])
        leads, rivals, shelters = Leads(self.rewards, regions), regions.rivals, []
        for rival in rivals.tolist():
            if curved := leads.trees(rival):
                where = np.array([j for j in sorted(columns(curved[0])) if movable[j]], np.int64)
                reach = self._curved_reach(curved[0], where, resting, box)
            else:
                (k,) = leads.rows(rival)
                row = slice(*leads.starts[k : k + 2])
                used, slopes = leads.columns[row], -leads.entries[row]
                gap = -leads.rhs[k] - slopes @ resting[(slopes > 0) * 1, used]
                where = used[movable[used]]
                reach = self._linear_reach(slopes[movable[used]], where, gap, theta[where])
            if reach is None:
                return Bracket.trivial(instance)
            edges = self._edges(theta[where], where, reach, box)
            shelters.append(Shelter(int(regions.beaten[rival, 0]), where, edges))
        rates = _cheapest_rates(instance, self._samples_needed(instance, shelters))
        leaves = [
            Leaf(rival, (), False, np.empty(0), shelter=shelter)
            for rival, shelter in zip(rivals.tolist(), shelters, strict=True)
        ]
        return Bracket(instance.costs, rates, upper=float(rates @ instance.costs), leaves=leaves)

    def _edges(self, centre: Floats, where: Ints, reach: Floats, box: Floats) -> Floats:
        """`reach` is how many units each mean may fall, and how many it may rise."""
        return np.clip(centre + _SIDES * reach * self.units[where], *box[:, where])

    def _linear_reach(
        self, slopes: Floats, where: Ints, gap: float, theta: Floats
    ) -> Floats | None:
        rise = np.abs(slopes) @ self.units[where]
        spare = max(RELAXATION_MARGIN * gap, 4 * ARITHMETIC * float(abs(slopes) @ abs(theta)))
        if not gap > spare:
            return None
        return np.where(_SIDES * slopes > 0, (gap - spare) / (rise or 1), math.inf)

    def _curved_reach(self, lead: Tree, where: Ints, resting: Floats, box: Floats) -> Floats | None:
        spans = {j: tuple(resting[:, j].tolist()) for j in columns(lead)}

        def highest(reach: Floats) -> float:
            edges = self._edges(resting[0, where], where, reach, box).T.tolist()
            return -interval(lead, spans | dict(zip(where.tolist(), edges, strict=True)))[0]

        reach = np.zeros((2, len(where)))
        if not (gap := -highest(reach)) > 0:
            return None
        # A side needs no edge if the rival does not gain that way, however far the mean goes.
        for side in np.ndindex(reach.shape):
            reach[side] = math.inf
            reach[side] = math.inf if highest(reach) <= -gap else 0
        safe, unsafe = 0.0, 2.0
        for _ in range(_HALVINGS):
            middle = (safe + unsafe) / 2
            holds = highest(reach + middle) < -RELAXATION_MARGIN * gap
            safe, unsafe = (middle, unsafe) if holds else (safe, middle)
            # With one mean to move, the box is all of the relaxation, and worth its last digits.
            if unsafe - safe < (RELAXATION_MARGIN if len(where) == 1 else _ROUGHLY) * safe:
                break
        return reach + safe if safe else None

    def _samples_needed(self, instance: Instance, shelters: list[Shelter]) -> Floats:
        """How many samples of each mean tell it from every edge that lies within its bounds."""
        theta, where = instance.theta, np.concatenate([shelter.where for shelter in shelters])
        edges = np.concatenate([shelter.edges for shelter in shelters], axis=1)
        sides, entries = np.nonzero(_SIDES * edges < _SIDES * self.box[:, where])
        where, needed = where[entries], np.zeros(len(theta))
        divergences = instance.signature.families.divergence(
            theta[where], edges[sides, entries], where
        )
        with np.errstate(divide="ignore"):
            np.maximum.at(needed, where, 1 / divergences)
        return needed


def _cheapest_rates(instance: Instance, needed: Floats) -> Floats:
    """Rates that give each parameter its needed samples, from the arm where they cost least."""
    samples = instance.samples.tocoo()
    useful = (samples.data > 0) & (needed[samples.col] > 0)
    arms, parameters, amounts = samples.row[useful], samples.col[useful], samples.data[useful]
    order = np.lexsort((instance.costs[arms] / amounts, parameters))
    best = order[np.unique(parameters[order], return_index=True)[1]]
    rates = np.zeros(len(instance.gaps))
    np.maximum.at(rates, arms[best], needed[parameters[best]] / amounts[best])
    return rates

"""The linear route for few modes on a path, with a dynamic programme as its search under regret."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from lbtool.model.compiled import CompiledModel
from lbtool.numerics import Floats
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.regret import REGRET
from lbtool.routes.general import LinearRoute
from lbtool.routes.route import Declined, Route, require
from lbtool.separation.modes.oracle import ModesOracle
from lbtool.separation.modes.recognition import PathModes, path_modes
from lbtool.separation.oracle import Oracle, Query
from lbtool.solving.bracket import Bracket
from lbtool.solving.warm_start import WarmStart
from lbtool.tolerances import AT_AN_END

# A search takes modes × arms³ steps, and a few seconds at this many. It cannot be interrupted.
_MOST_WORK = 1e9
# The numbers that a proof by branching may hold, which is enough for about 20 arms.
_PROOF_ROOM = 1_000_000


class ModesRoute(LinearRoute):
    name = "modes"

    def __init__(self, model: CompiledModel, path: PathModes) -> None:
        super().__init__(model)
        self._path = path

    @classmethod
    def accept(cls, model: CompiledModel) -> Route:
        signature, families = model.signature, model.signature.families
        is_own = model.rewards_are_means and signature.observations.is_own
        require(is_own and not signature.coupling, "an arm does not see just its own reward")
        require(families.are_alike and families.have_envelopes, "pooled means are not averages")
        if (path := path_modes(model)) is None:
            raise Declined("it is not the catalog's model of modes on a path")
        require(path.modes * len(path.order) ** 3 <= _MOST_WORK, "the path is too long")
        return cls(model, path)

    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        """A search is needed only if θ is outside, or inside but for rounding."""
        latents, path = self._path.placed(theta, int(theta.argmax()))
        if latents[: len(theta)].sum() > self._path.modes:
            return super().place(theta, deadline)
        piece = self.brancher.descend(self.brancher.root(), path)
        return self.membership.instance(np.append(theta, latents), piece)

    def _serves(self, instance: Instance, margin: float) -> bool:
        """Whether the leaders are level and highest, as a policy's raw means need not be, and
        whether there is room above them."""
        theta, top = instance.theta, instance.theta.max()
        noise = self.model.scales(theta).noise(instance.point, instance.rounding)[: len(theta)]
        is_level = np.array_equal(instance.pinned, instance.answer)
        is_level = is_level and bool((top - theta <= 2 * noise)[instance.pinned].all())
        has_room = top + margin + AT_AN_END * noise.max() < self.signature.families.high[0]
        return instance.question == REGRET and is_level and has_room

    def oracle(self, instance: Instance, query: Query, warm: WarmStart) -> Oracle:
        if self._serves(instance, query.margin):
            return ModesOracle(self._path, instance, query.margin)
        return super().oracle(instance, query, warm)

    def evidence(self, instance: Instance, bracket: Bracket) -> dict[str, Any]:
        """The programme leaves no pieces. A short tree of them explains more than it does."""
        if bracket.leaves or bracket.upper == math.inf:
            return super().evidence(instance, bracket)
        leaves, path = self.leaves_or_word(instance, bracket, "modes", _PROOF_ROOM), self._path
        record = super().evidence(instance, replace(bracket, leaves=leaves, proved=1.0))
        claim = {"order": path.order.tolist(), "modes": path.limit, "strict": path.is_strict}
        return record | ({"modes": claim} if any(leaf.authority for leaf in leaves) else {})

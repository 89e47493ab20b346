"""What is asked of a search of Λ(θ), and what it returns."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, Protocol

import numpy as np

from lbtool.numerics import Floats, Ints
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Path

Progress = Callable[[float, float], object]
_NO_POINT = np.empty(0)


class Alternative(NamedTuple):
    """A λ in the closure of Λ(θ), and its weighted divergence from θ.

    `values` are the entries of λ at `where`; elsewhere λ equals θ. A search of the compiled model
    also gives the latent values, in `point`, and the piece. `weights` are those under which λ
    was nearest. Where λ only ties in a curved piece, `inside` is a point of it that wins outright.
    """

    rival: int
    information: float
    values: Floats
    where: Ints | slice = slice(None)
    point: Floats = _NO_POINT
    path: Path = ()
    weights: Floats | None = None
    inside: Floats | None = None

    def parameter(self, theta: Floats) -> Floats:
        result = theta.copy()
        result[self.where] = self.values
        return result


class Shelter(NamedTuple):
    """While the means at `where` stay within their `edges`, a rival never beats the `leader`."""

    leader: int
    where: Ints
    edges: Floats


class Leaf(NamedTuple):
    """Why no λ of one piece lets one rival win cheaply.

    `multipliers` are those of the piece's rows, in order: the model's own, the rival's lead over
    each leader, each chosen disjunct's, then the `tangents` (curve, point) of convex curves.
    They show that the piece is `empty`, or bound its information. If instead `authority` names a
    solver, `information` is that solver's word. With a `shelter`, λ must pay to leave that.
    A `rival` of -1 stands for all the arms that are not listed, and `cover` is then their MILP.
    """

    rival: int
    path: Path
    empty: bool
    multipliers: Floats
    tangents: tuple[tuple[int, Floats], ...] = ()
    authority: str = ""
    information: float = 0.0
    shelter: Shelter | None = None
    cover: Any = None


@dataclass(frozen=True)
class Separation:
    """The most confusing λ found, and a lower bound on the information over all of Λ(θ)."""

    found: list[Alternative]
    information: float
    leaves: Sequence[Leaf] = ()
    obstacle: str = ""

    @property
    def least(self) -> Alternative | None:
        return min(self.found, key=lambda found: found.information, default=None)


class Effort(Enum):
    """How much a search must prove."""

    QUICK = "nothing: a policy needs no certificate, and trusts local solves"
    CERTIFIED = "the least information, once the rates are nearly feasible"
    ROUGH = "some bound on the information, at any rates"
    EXHAUSTIVE = "the least information of every rival, at any rates"


class Query(NamedTuple):
    """Rivals must win by more than the `margin`. `progress` hears both ends after each round.

    A solve stops once its lower end is `enough`, as when another answer is known to cost no more.
    """

    rtol: float
    effort: Effort = Effort.CERTIFIED
    margin: float = 0.0
    deadline: Deadline = UNLIMITED
    progress: Progress | None = None
    enough: float = math.inf


class Restarts(NamedTuple):
    """Fresh starting points, for local solves that may have settled in the wrong place."""

    number: int
    rng: np.random.Generator


class Scouting(NamedTuple):
    """What a policy asks: roughly, the λ that win by the margin with information below the cutoff.

    watched: if given, the only rivals that it needs, though a search may return others.
    """

    margin: float
    cutoff: float
    watched: Collection[int] | None = None
    restarts: Restarts | None = None


class Oracle(Protocol):
    def separate(self, weights: Floats, cutoff: float, deadline: Deadline) -> Separation:
        """Search Λ(θ) for λ with Σ weights·d(θ, λ) below `cutoff`."""

    def nearest_for(self, rivals: Collection[int], weights: Any) -> list[Alternative]:
        """The most confusing λ of a few rivals, as far as they can be had quickly."""

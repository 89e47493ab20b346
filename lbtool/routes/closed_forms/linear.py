"""Gaussian linear bandits, where each rival's nearest λ has an explicit formula."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import null_space

from lbtool import tolerances as tol
from lbtool.model.compiled import EQUAL, CompiledModel
from lbtool.model.conditioning import independent_combinations
from lbtool.numerics import Floats, Ints
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.question import Question
from lbtool.questions.regret import REGRET
from lbtool.routes.closed_forms.differences import MOST_ARMS
from lbtool.routes.closed_forms.recognition import require_own_rewards
from lbtool.routes.closed_forms.shape import Shape, outside, tolerance
from lbtool.routes.route import Route, require
from lbtool.separation.oracle import Alternative, Effort, Oracle, Query, Separation
from lbtool.solving.exchange import first_guess
from lbtool.solving.interior import Derivatives, cheapest_rates
from lbtool.solving.warm_start import WarmStart

# At nearly optimal rates, the rivals within this share of the weakest may all bind.
_TIED = 1e-4
# With fewer arms the exchange method needs few rounds from any start, and ends at a vertex.
_MANY_ARMS = 20
# A smaller share of the regret is likely to be dust.
_LEAST_SHARE = 1e-5


def span(features: Floats) -> Floats:
    """An orthonormal basis of the columns, whatever their units. A row of zeros stays exact."""
    columns = features @ independent_combinations(features, "the features")
    return columns @ np.linalg.inv(np.linalg.qr(columns, mode="r"))


def _subspace(model: CompiledModel, matrix: Floats) -> tuple[Floats, Floats]:
    """Θ's basis and offset from any equations, provided that its rank is beyond doubt."""
    sizes = np.abs(matrix).max(axis=1)
    require(sizes.all(), "an equation has no variable")
    matrix, rhs, count = matrix / sizes[:, None], model.rows.rhs / sizes, model.parameter_count
    _, singular, turn = np.linalg.svd(matrix)
    basis, spread, _ = np.linalg.svd(
        turn[(singular > tol.RECOGNISED_RANK).sum() :, :count].T, full_matrices=False
    )
    solution = np.linalg.lstsq(matrix, rhs, rcond=tol.CLEAR_FULL_RANK)[0]
    doubtful = any(
        ((values > tol.ROUNDING) & (values <= tol.RECOGNISED_RANK)).any()
        for values in (singular, spread)
    )
    is_solved = np.abs(matrix @ solution - rhs).max() <= tol.SINGULAR * np.abs(rhs).max()
    require(is_solved and not doubtful, "the rank of its equations is in doubt")
    return basis[:, spread > tol.RECOGNISED_RANK], solution[:count]


@dataclass(frozen=True)
class Linear(Shape):
    """Θ = offset + the span of the orthonormal columns of `basis`."""

    name, method = "subspace", "linear"
    summary = (
        "Linearity: the means move together, along the features orthogonal to the best arm, so an"
        " arm's samples count against other arms too."
    )
    basis: Floats
    offset: Floats

    @classmethod
    def accept(cls, model: CompiledModel) -> Route:
        count, rows = model.parameter_count, model.rows
        require(model.signature.families.quadratic.all(), "the family is not Gaussian")
        require(len(rows.rhs) and (rows.sense == EQUAL).all(), "its constraints are not equations")
        require(not np.isfinite([model.lower, model.upper]).any(), "a variable has a bound")
        require(max(rows.matrix.shape) <= MOST_ARMS, f"it has over {MOST_ARMS:,} rows or variables")
        require_own_rewards(model)
        matrix = rows.matrix.toarray()
        defined, latent = matrix[:, :count], matrix[:, count:]
        where, which = defined.nonzero()
        if len(matrix) == count == len(where) == len(set(where)) == len(set(which)):
            order, pivots = np.argsort(which), defined[where, which]
            features, offset = (-latent / pivots[:, None])[order], (rows.rhs / pivots)[order]
            return cls(model.signature, span(features), offset)
        return cls(model.signature, *_subspace(model, matrix * model.units))

    @property
    def free_moves(self) -> Floats:
        return self.basis

    def _misfit(self, shifted: Floats) -> Floats:
        for _ in range(2):
            shifted = shifted - self.basis @ (self.basis.T @ shifted)
        return shifted

    def contains(self, instance: Instance, cut: Alternative, room: float) -> bool:
        return bool(np.abs(self._misfit(cut.parameter(instance.theta) - self.offset)).max() <= room)

    def knows(self, question: Question) -> bool:
        return True

    def _has_guess(self, instance: Instance, query: Query) -> bool:
        """Under regret a policy's solves go on from their last cuts, which is quicker still."""
        is_worth_it = query.effort != Effort.QUICK and len(instance.gaps) >= _MANY_ARMS
        return instance.question != REGRET or is_worth_it

    def _guess(self, instance: Instance, query: Query, oracle: Any) -> Floats | None:
        """Under regret, only one that is as sparse as a vertex, with no dust among its rates."""
        if instance.question != REGRET:
            return super()._guess(instance, query, oracle)
        rates = cheapest_rates(oracle.derivatives, first_guess(instance), instance.costs, query)
        spent, rank = (rates * instance.costs)[rates > 0], self.basis.shape[1]
        is_sparse = len(spent) <= rank * (rank - 1) // 2
        return rates if is_sparse and spent.min() >= _LEAST_SHARE * spent.sum() else None

    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        shifted = self._misfit(theta - self.offset)
        k = int(np.abs(shifted).argmax())
        if abs(shifted[k]) > 2 * tolerance(theta):
            raise outside(
                "it is not a linear function of the features; "
                f"the best fit misses {self._entry(k)} by {abs(shifted[k]):.3g}"
            )
        return self._instance(theta, 2 * abs(shifted[k]))

    def estimate(self, means: Floats, counts: Floats) -> Instance:
        root = np.sqrt(counts / self.signature.families.dispersions)
        # Directions that no sample speaks of keep the value that the means give them.
        fitted = self.offset + self.basis @ (self.basis.T @ (means - self.offset))
        move = np.linalg.lstsq(root[:, None] * self.basis, root * (means - fitted))[0]
        return self._instance(fitted + self.basis @ move)

    def oracle(self, instance: Instance, query: Query, warm: WarmStart) -> Oracle:
        return LinearOracle(self, instance, query.margin)

    def rivals(self, instance: Instance) -> Ints:
        return LinearOracle(self, instance, 0.0).rivals


class LinearOracle:
    """With b the features orthogonal to the pinned arms and H = Σ w b bᵀ / σ², a rival whose lead
    has the features a needs information Δ² / (2 aᵀ H⁻¹ a), or none if a is outside H's range."""

    def __init__(self, shape: Linear, instance: Instance, margin: float) -> None:
        pinned = shape.basis[instance.pinned]
        pinned = pinned[np.linalg.norm(pinned, axis=1) > tol.NO_MOVE]
        self._moves = shape.basis @ null_space(pinned, tol.NO_MOVE) if len(pinned) else shape.basis
        movable = (np.linalg.norm(self._moves, axis=1) > tol.NO_MOVE) & ~instance.pinned
        self._moves = self._moves * movable[:, None]
        # The last row is the level's.
        regions, moves = instance.regions, np.concatenate([self._moves, 0 * self._moves[:1]])
        leads = moves[regions.winners[regions.rivals]] - moves[regions.beaten[regions.rivals, 0]]
        can_win = np.linalg.norm(leads, axis=1) > tol.NO_MOVE
        self.rivals, self._leads = regions.rivals[can_win], leads[can_win]
        self._needed = instance.deficits[self.rivals] + margin
        self._theta = instance.theta
        self._precision = 1 / shape.signature.families.dispersions

    def separate(self, weights: Floats, cutoff: float, deadline: Deadline) -> Separation:
        if not len(self.rivals):
            return Separation([], math.inf)
        return self._search(np.arange(len(self.rivals)), weights, cutoff)

    def nearest_for(self, rivals: Collection[int], weights: Floats) -> list[Alternative]:
        among = np.flatnonzero((self.rivals[:, None] == list(rivals)).any(axis=1))
        return self._search(among, weights, math.inf).found if len(among) else []

    def derivatives(self, rates: Floats) -> Derivatives:
        moves, precision = self._moves, self._precision
        inverse = np.linalg.inv(moves.T * (rates * precision) @ moves)
        aims = self._leads @ inverse
        spread = (aims * self._leads).sum(axis=1)
        steps = (aims * (self._needed / spread)[:, None]) @ moves.T
        slopes, information = steps * precision, self._needed**2 / (2 * spread)
        gradients = slopes * steps / 2

        def bend(weights: Floats) -> Floats:
            whole = (moves @ inverse @ moves.T) * (slopes.T * weights @ slopes)
            return whole - gradients.T * (2 * weights / information) @ gradients

        return Derivatives(information, gradients, bend)

    def _search(self, among: Ints, weights: Floats, cutoff: float) -> Separation:
        rivals, needed = self.rivals[among], self._needed[among]
        weighted = np.sqrt(weights * self._precision)[:, None] * self._moves
        _, sizes, turn = np.linalg.svd(weighted, full_matrices=False)
        unseen = sizes <= tol.SINGULAR * sizes[0]
        sizes[unseen] = tol.UNSEEN_PRECISION * sizes[~unseen].min() if sizes[0] else 1
        features = self._leads[among] @ turn.T
        squares = features**2
        hidden = squares[:, unseen].sum(axis=1) > tol.NO_MOVE**2 * squares.sum(axis=1)
        spread = squares @ sizes**-2.0
        information = np.where(hidden, 0.0, needed**2 / (2 * spread))
        cheap = np.flatnonzero(information < cutoff)
        # The weakest rivals make nearly the same cuts, so a few for each dimension are enough.
        order = np.argsort((needed**2 / spread)[cheap], kind="stable")
        tied = np.count_nonzero(needed**2 / spread <= (needed**2 / spread).min() * (1 + _TIED))
        cheap = cheap[order[: max(10 + 4 * len(sizes), tied)]]
        steps = features[cheap] / sizes**2 * (needed / spread)[cheap, None]
        parameters = self._theta + steps @ turn @ self._moves.T
        found = [
            Alternative(int(rivals[k]), information[k], parameter, weights=weights)
            for k, parameter in zip(cheap, parameters, strict=True)
        ]
        return Separation(found, float(information.min()))

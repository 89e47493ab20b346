"""The structure and the θ that a record speaks of, read afresh."""

from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from lbtool.checker import tolerances as tol
from lbtool.checker import trees
from lbtool.checker.correlations import Correlations
from lbtool.checker.experiments import require_whole_laws
from lbtool.checker.functions import Array, Divergences
from lbtool.checker.questions import LEVEL, Identification
from lbtool.checker.reading import AT_MOST, BELOW, EQUAL, Sparse, require
from lbtool.checker.sizes import Sums, column_sizes


@dataclass(frozen=True)
class Piece:
    """What a path of decisions leaves of Θ. `rows` of -1 stand for the rival's leads."""

    rows: Array
    box: Array
    curves: list[int]
    undecided: list[int]


class Problem:
    def __init__(self, record: dict[str, Any]) -> None:
        model = record["structure"]
        self.arms = model["arms"]
        self.point, self.theta = np.array(record["point"], float), np.array(record["theta"], float)
        self.count, width = len(self.theta), len(self.point)
        require(self.count == len(model["parameters"]), "theta has the wrong length")
        require(self.point[: self.count] == self.theta, "the latent values are for another theta")
        require(np.isfinite(self.point), "theta or a latent value is not finite")
        variance = np.array(model["variance"], float) * np.ones(self.count)
        self.family = family = Divergences(model["family"], variance)
        low, high = family.ranges
        above = np.where(family.is_proportional, self.theta > low, self.theta >= low)
        require(above & (self.theta <= high), "theta is outside the range of the family")
        require((variance > 0) & (variance < np.inf), "a variance is out of range")
        require(family.is_gaussian | (variance == 1), "only a Gaussian has a variance")
        self.box = np.array([model["lower"], model["upper"]], float)
        self.box[:, : self.count] = np.clip(self.box[:, : self.count], low, high)
        require(~np.isnan(self.box), "a bound is not a number")
        self.integer = np.array(model["integer"], bool)
        self.matrix = Sparse(model["rows"], width)
        self.rhs = np.array(model["rows"]["rhs"], float)
        self.sense, block = np.array(model["rows"]["sense"]), np.array(model["rows"]["block"])
        require(np.isfinite(self.rhs), "the limit of a row is not finite")
        require(len(self.rhs) == len(self.sense) == len(block), "the rows differ in number")
        self._block_rows = {b: np.flatnonzero(block == b) for b in np.unique(block).tolist()}
        self.curves, self.choices = model["curves"], model["choices"]
        self._convex: dict[int, bool] = {}
        self.question, self.margin = None, 0.0
        if "question" in record:
            require("choose" not in record, "the arms of this question are not listed")
            self.question = Identification(record["question"], len(self.arms))
            self.margin = self.question.margin
        self._read_rewards(model["rewards"])
        curved = self.curves or self._reward_trees
        self.is_nonlinear = bool(curved) or not family.is_convex
        points = [np.array(entry["point"], float) for entry in record["confusing"]]
        self.units, unbounded = self._units(points)
        # The record chooses the latent values, so they may not widen the tolerances at will.
        self.sizes = np.clip(np.abs(self.point), self.units, tol.MAGNIFIED * self.units)
        self.move = self._move()
        # A bounded column inherits the rounding of the means that set it, which may lie far from 0.
        self.error_sizes = np.maximum(self.sizes, np.minimum(self.units / self.move, unbounded))
        # How far the constant of one of its rows puts each column from zero.
        self._offsets, entries = np.zeros(width), np.abs(self.matrix.entries)
        offsets = np.abs(self.rhs)[self.matrix.rows] / np.where(entries > 0, entries, np.inf)
        np.maximum.at(self._offsets, self.matrix.columns, offsets)
        self.samples = Sparse(model["observes"], self.count).dense(np.arange(len(self.arms)))
        for arm, parameter, tree in model["observes"]["dependent"]:
            self.samples[arm, parameter] += trees.linearised(tree, self.theta)[0]
        usable = (self.samples >= 0) & (self.samples < np.inf)
        require(usable, "a number of samples is out of range")
        self._seen = self.samples.any(axis=0)
        if (is_cell := family.names == "categorical").any():
            ones = np.flatnonzero((block == 0) & (self.sense == EQUAL) & (self.rhs == 1))
            require_whole_laws(model["parameters"], is_cell, self.matrix.dense(ones), self.samples)
        self.correlations = None
        if "covariance" in model:
            self.correlations = Correlations(model["covariance"], family, self.samples)
        # A record may claim more rounding than θ's miss shows, as far as its numbers bear it out.
        shown = max(self._typed_rounding(), self._inherited())
        claimed = min(2 * float(record.get("rounding", 0)), shown)
        self.rounding = max(self._measure_rounding(record["path"]), claimed)
        self.gaps = np.array(record["gaps"], float)
        self._check_gaps(self.gaps)
        self.optimal = np.flatnonzero(self.gaps == 0)
        self.costs = np.ones(len(self.gaps)) if self.question else self.gaps
        if self.question:
            self.read_regions(record["regions"])
        self.pinned, self.observed = np.zeros(width, bool), np.zeros(width, bool)
        self.pinned[: self.count] = self.samples[self.costs == 0].any(axis=0)
        self.observed[: self.count] = self._seen
        self._drop_rounding()

    def _drop_rounding(self) -> None:
        """A row in which only coefficients that are rounding can move does not hold λ back."""
        matrix, fixed = self.matrix, self.pinned | (self.box[0] == self.box[1])
        moves, is_held = ~fixed[matrix.columns], (fixed & ~self.integer)[matrix.columns]
        is_rounding = self.sense != BELOW
        for sizes in (np.abs(matrix.entries), np.abs(matrix.entries) * self.units[matrix.columns]):
            moving, held = np.zeros((2, len(self.rhs)))
            np.maximum.at(moving, matrix.rows, sizes * moves)
            np.maximum.at(held, matrix.rows, sizes * is_held)
            is_rounding &= moving <= tol.ROUNDING_COEFFICIENT * held
        dropped = np.where(moves & is_rounding[matrix.rows], matrix.entries, 0)
        at_theta = np.bincount(matrix.rows, dropped * self.point[matrix.columns], len(self.rhs))
        matrix.entries, self.rhs = matrix.entries - dropped, self.rhs - at_theta

    def weights(self, rates: Array) -> Array:
        """The samples of each column that the rates yield."""
        return np.pad(rates @ self.samples, (0, len(self.point) - self.count))

    def _read_rewards(self, rewards: dict[str, Any]) -> None:
        """A constant that the rewards share is taken out, so that it costs their gaps no digits."""
        require(len(rewards["offset"]) == len(self.arms), "the arms differ in number")
        self._rewards = Sparse(rewards, len(self.point)).dense(np.arange(len(self.arms)))
        constants, self._reward_trees = np.array(rewards["offset"], float), {}
        for arm, tree in rewards["trees"]:
            self._rewards[arm] = 0
            constants[arm], self._reward_trees[arm] = trees.without_constant(tree)
        shared = np.sort(constants)[len(constants) // 2]
        if self.question and self.question.level is not None:
            self._rewards = np.pad(self._rewards, [(0, 1), (0, 0)])
            constants = np.append(constants, self.question.level)
        self._offset = constants - shared
        # The rewards of outcomes may each have been rounded with a constant that they share.
        is_rounded = (self._offset != 0) | (self.family.names == "categorical").any()
        self._offset_error = tol.ARITHMETIC * np.abs(constants) * is_rounded

    def _units(self, others: list[Array]) -> tuple[Array, Array]:
        """The size of each column, and what it would be without bounds.

        A curve that is flat at θ shows its slopes at other points.
        """
        points = [self.point, *(other for other in others[:3] if other.shape == self.point.shape)]

        def slopes(tree: Any) -> Array:
            return np.abs([trees.linearised(tree, point)[1] for point in points]).max(axis=0)

        rewards = np.abs([*self._rewards, *map(slopes, self._reward_trees.values())]).max(axis=0)
        curved = np.array([rewards, *(slopes(curve["tree"]) for curve in self.curves)])
        (rows, columns), linear = curved.nonzero(), self.matrix.entries != 0
        sums = Sums(
            np.append(self.matrix.rows[linear], len(self.rhs) + rows),
            np.append(self.matrix.columns[linear], columns),
            np.append(np.abs(self.matrix.entries[linear]), curved[rows, columns]),
            np.append(np.abs(self.rhs), np.zeros(len(curved))),
        )
        widths = np.abs(self.box).max(axis=0)
        widths[self.integer | (widths == 0)] = np.inf
        sized = partial(column_sizes, sums, self.family, self.theta)
        return sized(widths), sized(np.full(len(widths), np.inf))

    def _move(self) -> float:
        """The share of their sizes by which means typically move: small, if they lie far from 0."""
        if not self.family.is_gaussian.all():
            return 1.0
        units = self.units[: self.count]
        noise = (np.sqrt(self.family.variance) / units).max()
        return min(1.0, max(np.ptp(self.theta / units), noise))

    def _typed_rounding(self) -> float:
        """The most that θ can have lost by being written with so few digits."""
        numbers = [Decimal(repr(mean)).normalize().as_tuple() for mean in self.theta.tolist()]
        digits = np.array([len(number.digits) for number in numbers])
        places = 10.0 ** np.array([number.exponent for number in numbers])
        is_long = digits >= tol.FEWEST_DIGITS
        # With a fixed number of decimals, a small entry is shorter.
        lost = (
            np.where(is_long, places, places[is_long].min(initial=np.inf))
            / self.units[: self.count]
        )
        lost = lost[(digits >= tol.SHORTEST_DIGITS) & is_long.any()]
        return min(2 * lost.max(initial=0.0), tol.MOST_ROUNDING)

    def _inherited(self) -> float:
        """The rounding of the rewards' own constants, relative to their other terms."""
        if not (error := self._offset_error.max()):
            return 0.0
        slopes = np.abs([self.reward(x, self.point)[1] for x in range(len(self.arms))])
        return min(2 * error / (slopes @ self.units).max(), tol.MOST_ROUNDING)

    def is_convex(self, curve: int) -> bool:
        """Whether the curve is a convex quadratic inequality."""
        if curve not in self._convex:
            tree, sense = self.curves[curve]["tree"], self.curves[curve]["sense"]
            self._convex[curve] = sense != EQUAL and trees.is_convex_quadratic(
                tree, len(self.point)
            )
        return self._convex[curve]

    def information(self, point: Array) -> Array:
        """D(θ, λ, x) for each arm x."""
        step = point[: self.count] - self.theta
        if self.correlations:
            return self.correlations.information(step)
        return self.samples @ np.where(self._seen, self.family(slice(None), self.theta, step), 0)

    def block_rows(self, block: int) -> Array:
        return self._block_rows.get(block, np.zeros(0, int))

    def piece(self, path: Any, leads: int = 0, is_leaf: bool = False) -> Piece:
        """Only a leaf may split a continuous variable: a point could miss such a bound at will."""
        rows = [self.block_rows(0), np.full(leads, -1)]
        box, blocks, decided = self.box.copy(), {0}, set()
        for kind, index, value in path:
            if kind == "choice":
                choice = self.choices[index]
                require(choice["parent"] in blocks and min(index, value) >= 0, "a path is invalid")
                decided.add(index)
                blocks.add(choice["options"][value])
                rows.append(self.block_rows(choice["options"][value]))
            else:
                is_real, side = divmod(("at least", "at most", "above", "below").index(kind), 2)
                is_whole = self.integer[index] and value % 1 == 0
                require(
                    is_leaf if is_real else is_whole, "a path branches on a continuous variable"
                )
                require(index >= 0 and np.isfinite(value), "a path is invalid")
                box[side, index] = (max, min)[side](box[side, index], value)
        curves = [k for k, curve in enumerate(self.curves) if curve["block"] in blocks]
        reached = (k for k, choice in enumerate(self.choices) if choice["parent"] in blocks)
        return Piece(np.concatenate(rows), box, curves, [k for k in reached if k not in decided])

    def reward(self, arm: int, point: Array) -> tuple[float, Array, float]:
        """μ less the shared constant, its gradient, and what floating point may lose of it."""
        if arm in self._reward_trees:
            value, slopes, magnitude = trees.linearised(self._reward_trees[arm], point)
        else:
            value, slopes, magnitude = self._rewards[arm] @ point, self._rewards[arm], 0.0
        value += self._offset[arm]
        error = self.arithmetic_error(slopes, magnitude + abs(value), point)
        return value, slopes, float(error + self._offset_error[arm])

    def highest_lead(self, winner: int, leader: int, box: Array) -> float:
        """A bound on μ(winner) - μ(leader) - margin over the box."""
        slopes = self._rewards[winner] - self._rewards[leader]
        used = np.flatnonzero(slopes)
        lead = slopes[used] @ box[(slopes[used] > 0) * 1, used]
        for arm, sign, side in ((winner, 1, 1), (leader, -1, 0)):
            if arm in self._reward_trees:
                lead += sign * trees.extremes(self._reward_trees[arm], box)[side]
        return float(lead + (self._offset[winner] - self._offset[leader] - self.margin))

    def linear_leads(self, rival: int) -> tuple[Array, Array]:
        """The rows μ(x) + margin - μ(winner) < 0, for each leader x where both are linear."""
        winner, leaders = self.contest(rival)
        leaders = [x for x in leaders if not self.is_curved(x, winner)]
        rewards, offset = self._rewards, self._offset
        return rewards[leaders] - rewards[winner], offset[winner] - offset[leaders] - self.margin

    def is_curved(self, *arms: int) -> bool:
        return not self._reward_trees.keys().isdisjoint(arms)

    def contest(self, rival: int) -> tuple[int, list[int]]:
        """The arm that wins in a rival's region, and the leaders that it beats there."""
        if self.question is None:
            require(rival >= 0 and self.gaps[rival] > 0, f"{self.name(rival)} is no rival")
            return rival, self.optimal.tolist()
        require(rival >= 0, "a rival has no region")
        return self.pairs[rival][0], [self.pairs[rival][1]]

    def lead_sense(self, rival: int) -> int:
        """An arm that only equals the level is not above it."""
        return AT_MOST if self.contest(rival)[0] == LEVEL else BELOW

    def name(self, rival: int) -> str:
        arms = self.pairs[rival] if self.question else [rival]
        return " over ".join("the level" if x == LEVEL else f"arm {self.arms[x]!r}" for x in arms)

    def constraints(self, piece: Piece, point: Array) -> tuple[Array, Array, Array, Array]:
        """Each row's and curve's excess at the point, its gradient, its sense and its rounding."""
        matrix, rhs = self.matrix.dense(piece.rows), self.rhs[piece.rows]
        curves = [trees.linearised(self.curves[k]["tree"], point) for k in piece.curves]
        excess = np.append(matrix @ point - rhs, [value for value, _, _ in curves])
        normals = np.vstack([matrix, *(gradient for _, gradient, _ in curves)])
        sense = np.append(self.sense[piece.rows], [self.curves[k]["sense"] for k in piece.curves])
        limits = np.append(rhs, [magnitude for _, _, magnitude in curves])
        return excess, normals, sense, self.arithmetic_error(normals, limits, point)

    def arithmetic_error(self, normals: Array, limits: Any, point: Array) -> Array:
        """What floating point may lose in each row; never so much that it hides a violation."""
        magnitudes, limits = np.abs(normals), np.abs(limits)
        terms = magnitudes @ np.abs(point) + limits
        size = np.abs(point / self.units)[: self.count][self._seen].max(initial=1)
        usual = magnitudes @ (np.maximum(size * self.units, self.integer) + self._offsets) + limits
        too_large = terms > tol.LARGEST_TERMS * usual
        require(~too_large, "latent values are too large to compute with")
        return tol.ARITHMETIC * terms

    def _measure_rounding(self, path: Any) -> float:
        """Check that θ is in Θ, and return the relative error within which it is."""
        piece = self.piece(path)
        require(not piece.undecided, "theta is not placed in a piece of the structure")
        excess, normals, sense, noise = self.constraints(piece, self.point)
        require(excess[sense == BELOW] < 0, "theta is outside the structure")
        excess = np.where(sense == EQUAL, np.abs(excess), excess) - noise
        beyond = np.maximum(piece.box[0] - self.point, self.point - piece.box[1])
        beyond = np.maximum(beyond, np.abs(self.point - np.round(self.point)) * self.integer)
        sizes = np.append(np.abs(normals) @ (self.sizes * ~self.integer), self.sizes)
        miss = (np.append(excess, beyond) / np.maximum(sizes, np.finfo(float).tiny)).max()
        require(miss <= tol.MOST_ROUNDING, "theta is outside the structure")
        return float(max(tol.ROUNDING, 3 * miss))

    def _check_gaps(self, gaps: Array) -> None:
        parts = zip(*(self.reward(x, self.point) for x in range(len(self._offset))), strict=True)
        self.rewards, slopes, self.errors = map(np.array, parts)
        slopes, arms = np.abs(slopes), np.arange(len(self.arms))
        magnified = np.where(np.arange(len(self.point)) < self.count, 2, 1e3 if self.curves else 10)
        self.noise = self.rounding * slopes @ (self.sizes * magnified) + self.errors
        self.noise += (self.errors - self._offset_error) * tol.ROUNDING / tol.ARITHMETIC
        self._spans, best = slopes @ self.units, self.rewards[arms].argmax()
        require(np.isfinite(gaps), "a gap is not finite")
        require(gaps.shape == arms.shape and gaps.min() == 0, "the gaps name no optimal arm")
        self._measure(gaps, arms, best)
        error = np.abs(self.rewards[best] - self.rewards[arms] - gaps)
        # Rounding can make a tie of a gap, but it cannot make a gap of a tie.
        allowed = np.where(gaps > 0, self.tolerance * gaps, self.noise[arms] + self.noise[best])
        require(error <= allowed, "the gaps are not those of theta")

    def read_regions(self, pairs: list[list[int]]) -> None:
        """From now on the rivals are these pairs, each of a winner and the arm that it beats."""
        self.pairs = [(winner, leader) for winner, leader in pairs]
        winners, leaders = np.array(pairs, int).reshape(-1, 2).T
        deficits = self.rewards[leaders] - self.rewards[winners] + self.margin
        is_tied = deficits <= self.noise[winners] + self.noise[leaders]
        self._measure(np.where(is_tied, 0, deficits), winners, leaders)

    def _measure(self, deficits: Array, winners: Array, leaders: Any) -> None:
        """Keep how far each rival is from winning, also as a distance in units, and the relative
        error allowed in a sum of divergences, where a small distance magnifies rounding."""
        spans = (self._spans[winners] + self._spans[leaders]) / 2
        distances, apart = np.where(spans > 0, deficits / spans, 1), deficits > 0
        errors = self.errors[winners] + self.errors[leaders]
        doubts = (self.rounding / distances + 4 * errors / deficits)[apart]
        self.tolerance = float(tol.INFORMATION + min(doubts.max(initial=0), tol.MOST_INFORMATION))
        self.deficits = deficits
        self.distances = np.where(apart, distances, distances[apart].min(initial=1))

    def open_ends(self, box: Array) -> Array:
        """The bounds at which an observed mean has infinite divergence: λ never reaches them.

        A mean that only rounding keeps from its end may be at it.
        """
        near = tol.AT_AN_END * self.rounding * self.sizes
        low, high = np.pad(self.family.ranges, [(0, 0), (0, len(self.point) - self.count)])
        ends = [
            (box[0] <= low) & (self.point - low > near),
            (box[1] >= high) & (high - self.point > near),
        ]
        return np.array(ends) & np.isfinite(box) & self.observed

"""The lower end: confusing parameters, and dual weights that no arm is overcharged by.

If every λ is in the closure of Λ(θ), and Σ weight·D(θ, λ, x) ≤ cost(x) for every arm, then all
feasible rates cost at least Σ weight. Where several answers are right, each needs such a proof.
"""

from copy import copy
from typing import Any

import numpy as np

from lbtool.checker import tolerances as tol
from lbtool.checker.functions import Array
from lbtool.checker.problem import Piece, Problem
from lbtool.checker.reading import BELOW, EQUAL, require


def check_lower(problem: Problem, value: float, record: dict[str, Any], every_answer: bool) -> None:
    _check_weights(problem, value, record["confusing"])
    if (question := problem.question) is None:
        return
    ring = [problem.pairs[one["rival"]] for one in record["confusing"] if _is_endless(one)]
    if question.is_split_by_all(ring, problem.rewards, problem.errors):
        return
    proved = set()
    for proof in [record, *record.get("other_answers", ())]:
        used = {tuple(proof["regions"][entry["rival"]]) for entry in proof["confusing"]}
        require(used <= question.pairs(proof["answer"]), "a confusing parameter keeps the answer")
        if proof is not record:
            (other := copy(problem)).read_regions(proof["regions"])
            _check_weights(other, value, proof["confusing"])
        proved.add(frozenset(proof["answer"]))
    # There is one set above a level, which the check of the whole record compares with θ.
    if every_answer and value > 0 and question.level is None:
        answers = question.answers(problem.rewards, problem.errors)
        require(all(answer in proved for answer in answers), "a right answer has no lower end")


def _is_endless(entry: dict[str, Any]) -> bool:
    return float(entry["weight"]) == np.inf


def _check_weights(problem: Problem, value: float, confusing: list[dict[str, Any]]) -> None:
    charges, total = np.zeros(len(problem.gaps)), 0.0
    for entry in confusing:
        point, weight = np.array(entry["point"], float), float(entry["weight"])
        _require_confusing(problem, point, entry)
        information = problem.information(point)
        require(weight >= 0, "a dual weight is negative")
        require(np.isfinite(information), "a confusing parameter has infinite divergence")
        charges += np.where(information > 0, weight * information, 0)
        total += weight
    overcharged = ~(charges <= problem.costs * (1 + problem.tolerance))
    arm, cost = problem.arms[overcharged.argmax()], "a sample" if problem.question else "its gap"
    require(~overcharged, f"the dual weights charge arm {arm!r} more than {cost}")
    enough = value <= total * (1 + tol.SUMMATION)
    require(enough, f"the dual weights add up to {total}, not to {value}")


def _require_confusing(problem: Problem, point: Array, entry: dict[str, Any]) -> None:
    rival, piece = entry["rival"], problem.piece(entry["path"])
    about = f"the confusing parameter of {problem.name(rival)}"
    require(point.shape == problem.point.shape and np.isfinite(point), f"{about} is not a point")
    require(problem.question or problem.gaps[rival] > 0, f"{about} is for an optimal arm")
    require(not piece.undecided, f"{about} is not placed in a piece of the structure")
    require((point == problem.point)[problem.pinned], f"{about} moves a pinned parameter")
    require((point == np.round(point))[problem.integer & ~problem.pinned], f"{about} is not whole")
    placed, leaders = _Placed(problem, piece, rival, point), len(problem.contest(rival)[1])
    require(placed.is_inside(), f"{about} is outside the confusing set")
    if deficit := problem.deficits[rival]:
        best = placed.excess[-leaders:] <= tol.SHORTFALL * deficit
        require(best, f"{about} does not make that arm best")
    if placed.wins_outright():
        return

    # λ only ties, so it must be a limit of wins. In a convex piece, any one win shows that.
    direction, leads = np.array(entry["direction"], float), problem.linear_leads(rival)[1]
    require(not direction[~placed.moving].any(), f"{about} only ties")
    if not deficit and (point == problem.point).all() and placed.curves_to_a_win(direction):
        return
    convex = len(leads) == leaders and all(map(problem.is_convex, piece.curves))
    require(convex, f"{about} only ties")
    if piece.curves or not placed.leads_to_a_win(direction):
        other = _Placed(problem, piece, rival, point + direction)
        require(other.is_inside() and other.wins_outright(), f"{about} only ties")


class _Placed:
    """A point against a piece: its rows and curves, its near bounds, and the rival's leads."""

    def __init__(self, problem: Problem, piece: Piece, rival: int, point: Array) -> None:
        self.problem, self.rival, self.point = problem, rival, point
        self.moving = ~problem.pinned & ~problem.integer
        winner, leaders = problem.contest(rival)
        # A curve can seem to reach a level by rounding alone, so there λ must pass the level.
        is_exact = not piece.curves and not problem.is_curved(winner, *leaders)
        sense = problem.lead_sense(rival) if is_exact else BELOW
        earned, slope, error = problem.reward(winner, point)
        beaten = (problem.reward(x, point) for x in leaders)
        rewards, slopes, errors = map(np.array, zip(*beaten, strict=True))
        shortfalls, error = (
            rewards - earned + problem.margin,
            error + tol.ARITHMETIC * problem.margin,
        )
        leads = (
            shortfalls,
            slopes - slope,
            np.full(len(rewards), sense),
            errors + error,
        )
        own = problem.constraints(piece, point)
        parts = zip(own, self._near_bounds(piece, own, leads), leads, strict=True)
        self.excess, self.normals, self.sense, self.error = map(np.concatenate, parts)

        self.is_curved = bool(piece.curves)
        self._curves = len(piece.rows) + np.arange(len(piece.curves))
        self.violation = np.where(self.sense == EQUAL, np.abs(self.excess), self.excess)
        self.spans = np.abs(self.normals) @ (problem.units * self.moving)

    def _near_bounds(self, piece: Piece, *others: tuple[Array, ...]) -> tuple[Array, ...]:
        """A bound that is far, even against the violations of the others, decides nothing."""
        problem, point, missed = self.problem, self.point, 0.0
        beyond = np.array([piece.box[0] - point, point - piece.box[1]])
        for excess, normals, sense, _ in others:
            violation = np.where(sense == EQUAL, np.abs(excess), excess)
            missed = max(missed, _worst(violation, np.abs(normals) @ (problem.units * self.moving)))
        missed = max(missed, (beyond / problem.units).max())
        reach = (tol.NEAR_BOUND + tol.MAGNIFIED * missed) * problem.sizes
        near = np.isfinite(piece.box) & ~(beyond < -reach)
        sides, columns = near.nonzero()
        normals = np.zeros((len(columns), len(point)))
        normals[np.arange(len(columns)), columns] = 2 * sides - 1
        ends = problem.open_ends(piece.box)
        return beyond[near], normals, BELOW * ends[near], tol.ARITHMETIC * np.abs(piece.box[near])

    def _noise(self, columns: Array) -> Array:
        problem = self.problem
        return self.error + problem.rounding * np.abs(self.normals) @ (problem.sizes * columns)

    def is_inside(self) -> bool:
        problem = self.problem
        steps = np.abs(self.point - problem.point) / problem.units
        # A move that no arm pays for must not buy a wider tolerance.
        paid = max(steps[problem.observed].max(initial=0), problem.distances[self.rival])
        reach = min(steps[self.moving].max(initial=0), 100 * paid)
        noise = self._noise(~problem.integer * problem.error_sizes / problem.sizes)
        allowed = tol.MISS * reach * self.spans + 4 * noise
        return bool((self.violation <= allowed + 1e3 * self.error).all())

    def _tight(self) -> Array:
        """A win, or a slack, that is no larger than a violation elsewhere may be due to it."""
        doubt = tol.MAGNIFIED * _worst(self.violation, self.spans) * self.spans
        noise = self._noise(~self.problem.integer)
        return (self.excess >= -noise / 4 - doubt) | (self.sense == EQUAL)

    def wins_outright(self) -> bool:
        if self.is_curved:
            return self._survives_correction()
        return not (self._tight() & (self.sense == BELOW)).any()

    def _survives_correction(self) -> bool:
        """Where curves touch, a tiny violation allows a far larger move, as Newton's step shows."""
        units, strict = self.problem.units * self.problem.move, self.sense == BELOW
        sizes = np.abs(self.normals) @ units
        sizes[sizes == 0] = 1
        normals = (self.normals * units / sizes[:, None])[:, self.moving]
        errors = (self.violation + self._noise(self.problem.pinned) / 4) / sizes
        held, doubtful = np.zeros(len(errors), bool), ~(errors < 0)
        while (doubtful & ~held).any() and not (doubtful & strict).any():
            held |= doubtful
            left, values, right = np.linalg.svd(normals[held], full_matrices=False)
            kept = values > tol.DEPENDENT_NORMALS
            inverse = np.abs(right[kept].T / values[kept] @ left[:, kept].T)
            step = np.minimum(inverse @ errors[held].clip(0), tol.LARGEST_CORRECTION)
            doubtful = errors + tol.WIN_SAFETY * np.abs(normals) @ step >= 0
        return not (doubtful & strict).any()

    def leads_to_a_win(self, direction: Array) -> bool:
        """Whether the direction keeps the tight rows, and leaves those that are strict."""
        tight = self._tight()
        rates, spans, sense = self.normals[tight] @ direction, self.spans[tight], self.sense[tight]
        rates = np.where(sense == EQUAL, np.abs(rates), rates)
        room = tol.DIRECTION * np.abs(direction / self.problem.units).max()
        gain = max(room, tol.MAGNIFIED * _worst(rates, spans)) * spans
        return bool(np.where(sense == BELOW, rates < -gain, rates <= room * spans).all())

    def curves_to_a_win(self, direction: Array) -> bool:
        """Whether a path that starts in this direction can stay on the curves that it follows.

        By the implicit function theorem it can, if their normals are independent of each other and
        of the rows that it follows.
        """
        if not (np.isfinite(self.normals[self._tight()]).all() and self.leads_to_a_win(direction)):
            return False
        units = self.problem.units
        room = tol.DIRECTION * np.abs(direction / units).max() * self.spans
        followed = self._tight() & (self.normals @ direction >= -room)
        is_curve = np.isin(np.arange(len(followed)), self._curves)
        normals = self.normals * units / np.where(self.spans > 0, self.spans, 1)[:, None]
        normals = normals[:, self.moving]
        _, sizes, turn = np.linalg.svd(normals[followed & ~is_curve])
        along = normals[followed & is_curve] @ turn[(sizes > tol.DEPENDENT_NORMALS).sum() :].T
        sizes = np.linalg.svd(along, compute_uv=False)
        return bool((sizes > tol.INDEPENDENT_NORMALS).sum() == len(along))


def _worst(violation: Array, spans: Array) -> float:
    """The largest violation, as a distance in units."""
    return float((violation / spans)[spans > 0].max(initial=0))

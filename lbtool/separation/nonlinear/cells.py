"""Λ(θ) for a nonlinear model. Local solves make the cuts; the upper end is proved apart.

Each cut is a λ at which the rival wins outright, so it is in Λ whatever the shape of Θ. In a convex
piece one such λ is enough, since every tie there is then a limit of wins. Each proof covers the
larger set where the rival at least ties. It uses multipliers on the rows and on tangents of the
convex curves where that is enough, and SCIP where it is not.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from lbtool import tolerances as tol
from lbtool.families.parameters import ALL
from lbtool.model.compiled import AT_MOST, BELOW
from lbtool.model.coupling import restricted_to
from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.leads import Leads
from lbtool.questions.regions import Regions
from lbtool.separation.branching.nodes import Brancher, Node
from lbtool.separation.kernel.columns import CENTRE, set_weights, table_at
from lbtool.separation.kernel.duality import EMPTY, SOLVED
from lbtool.separation.kernel.pool import Iterate, Pool
from lbtool.separation.nonlinear.local import local_minimum, scattered_starts
from lbtool.separation.nonlinear.program import Constraints, Program
from lbtool.separation.nonlinear.winning import way_to_win, wins_outright
from lbtool.separation.oracle import Alternative, Effort, Leaf, Query, Separation

# The seconds that a round of proofs may take when the user sets no time limit.
_PATIENCE = 300.0
_WIDENINGS = 4
# How many times the noise a win must be, for SCIP to look for it and for a local solve to.
_SCIP_CLEARANCE, _CLEARANCE = 2.0, 4.0 * tol.WIN_SAFETY


@dataclass(eq=False)
class Cell:
    """One rival in one piece."""

    rival: int
    constraints: Constraints
    point: Floats | None = None
    found: Alternative | None = None
    # Local solves found nothing at this θ, so only a proof can give them a new start.
    is_given_up: bool = False
    # The share of its gap by which the rival is asked to win, and a point where it was seen to.
    win: float = 0.0
    inside: Floats | None = None
    emptiness: Leaf | None = None


class Cells:
    """What the search at one θ leaves for the next: each rival in each piece, with its last λ."""

    def __init__(self, brancher: Brancher, cover: list[Node], regions: Regions) -> None:
        self.brancher, self.leads = brancher, Leads(brancher.model.rewards, regions)
        pool, self.all = brancher.pool_with(self.leads), []
        for rival in regions.rivals.tolist():
            root, curved = brancher.root(self.leads.rows(rival)), self.leads.trees(rival)
            sense = int(regions.sense(rival))
            for piece in cover:
                node = brancher.descend(root, piece.path)
                node.empty = piece.empty
                constraints = Constraints(brancher.model, node, pool, curved, sense)
                self.all.append(Cell(rival, constraints))
        # Those that a policy follows, once it has asked.
        self.followed: list[Cell] | None = None


class NonlinearOracle:
    def __init__(self, cells: Cells, instance: Instance, query: Query) -> None:
        self._model, self._cells, self._instance = cells.brancher.model, cells.all, instance
        self._rtol, self._effort = query.rtol, query.effort
        self._pool = cells.brancher.pool_with(cells.leads)
        self._table = table_at(self._model, instance)
        for cell in self._cells:
            cell.is_given_up, cell.emptiness = cell.constraints.node.empty, None
            cell.win = (
                tol.USUAL_WIN
                if cell.constraints.is_convex
                else min(tol.USUAL_WIN, query.rtol / 100)
            )
            cell.inside = None

    def _program(self, cell: Cell, room: Floats | float = 0.0) -> Program:
        """The cell's problem, with each strict inequality to hold by `room`."""
        constraints = cell.constraints
        limits = constraints.rhs - room * constraints.strict
        return Program(constraints, self._table, self._weights, limits, self._instance.rounding)

    def _extents(self, cell: Cell) -> tuple[Floats, Floats, float]:
        """For each constraint, what a win by the whole gap is in its own units, and its noise.

        The last is the gap as a share of how far the rewards typically move.
        """
        program, leads = self._program(cell), cell.constraints.leads
        residuals, gap = program.at(self._table[CENTRE]), self._instance.distances[cell.rival]
        sizes = np.fmax(residuals.sizes, residuals.arithmetic / tol.ARITHMETIC * ~leads)
        moves = sizes / program.size
        share = float(gap / max(gap, moves[leads].max()))
        return np.where(leads, gap, share * moves), program.noise(residuals), share

    def _winning(self, cell: Cell, win: float, clearance: float, is_proof: bool = False) -> Program:
        """The problem of winning by that share of the gap, and by `clearance` times the noise.

        A proof must also cover the λ that only fall to a level.
        """
        extents, noise, _ = self._extents(cell)
        room = np.maximum(win * extents, clearance * noise)
        return self._program(cell, room * (cell.constraints.sense == BELOW) if is_proof else room)

    def _least_win(self, cell: Cell) -> float:
        """The share of the gap below which SCIP cannot be trusted to tell a win from a tie."""
        gaps = self._instance.distances
        share = max(self._extents(cell)[2], gaps[cell.rival] / gaps.max() / 4)
        return min(tol.SCIP_LEAST_WIN / share, tol.SCIP_LEAST_WIN_OF_GAP)

    def _winner(self, cell: Cell, start: Floats, win: float) -> Floats | None:
        """A local solve's λ. Where its win may be due to rounding, a wider one is asked for."""
        clearance = _CLEARANCE
        for _ in range(_WIDENINGS):
            point = local_minimum(self._winning(cell, win, clearance), start)
            if point is None or self._effort == Effort.QUICK:
                return point
            if wins_outright(self._program(cell), point):
                return point
            start, win, clearance = point, win * tol.WIN_SAFETY, clearance * tol.WIN_SAFETY
        return None

    def _search(self, cell: Cell, starts: list[Floats], win: float | None = None) -> None:
        """Keep the best λ that local solves reach from these starts."""
        has_ties = cell.constraints.is_convex and self._effort != Effort.QUICK
        for start in starts:
            if cell.inside is None:
                point = self._winner(cell, start, cell.win if win is None else win)
                self._keep(cell, point)
                if point is None or not has_ties:
                    continue
                cell.inside = start = point
            tie = local_minimum(self._program(cell), start)
            self._keep(cell, cell.inside if tie is None else tie)

    def _keep(self, cell: Cell, point: Floats | None) -> None:
        if point is None:
            return
        information = self._program(cell).information(point)
        if cell.found is None or information < cell.found.information:
            weights, path = self._given, cell.constraints.node.path
            cell.found = Alternative(
                cell.rival,
                information,
                point[: len(weights)],
                ALL,
                point,
                path,
                weights,
                cell.inside,
            )
            cell.point, cell.is_given_up = point, False

    def _search_narrowly(self, cell: Cell, starts: list[Floats]) -> None:
        """Let the rival win by as little as rounding allows, from now on if that helps."""
        before = cell.found
        self._search(cell, starts, 0.0)
        if cell.found is not before:
            cell.win = 0.0

    def _least(self, rival: int | None = None) -> float:
        cells = (cell for cell in self._cells if rival in (None, cell.rival))
        return min((cell.found.information for cell in cells if cell.found), default=math.inf)

    def _weigh(self, weights: Floats) -> None:
        self._given = restricted_to(weights, ~self._instance.pinned)
        self._weights = set_weights(self._table, self._model.signature.families, self._given)
        for cell in self._cells:
            cell.found = None

    def nearest_for(self, rivals: Collection[int], weights: Floats) -> list[Alternative]:
        self._weigh(weights)
        for cell in self._cells:
            if cell.rival in rivals and cell.point is not None:
                self._search(cell, [cell.point])
        return self._separation(math.inf, 0.0).found

    def separate(self, weights: Floats, cutoff: float, deadline: Deadline) -> Separation:
        self._weigh(weights)
        for cell in self._cells:
            if deadline.passed:
                return self._separation(cutoff, 0.0)
            if not cell.is_given_up:
                self._explore(cell)
        least = self._least()
        if self._effort == Effort.QUICK:
            return self._separation(cutoff, least)
        certified, exhaustive = self._effort == Effort.CERTIFIED, self._effort == Effort.EXHAUSTIVE
        if certified and least < cutoff * (1 - self._rtol / 4):
            return self._separation(cutoff, 0.0)
        leaves, information, obstacle = [], math.inf, ""
        deadline = Deadline(_PATIENCE) if deadline.seconds == math.inf else deadline
        for cell in self._cells:
            level = min(self._least(cell.rival if exhaustive else None), cutoff)
            level *= 0.5 if self._effort == Effort.ROUGH else 1 - self._rtol / 3
            leaf, trouble = self._proof(cell, level, deadline)
            leaves.append(leaf)
            information, obstacle = min(information, leaf.information), obstacle or trouble
            if certified and self._least() < min(least, cutoff) * (1 - self._rtol):
                return self._separation(cutoff, 0.0)
        return replace(self._separation(cutoff, information), leaves=leaves, obstacle=obstacle)

    def _separation(self, cutoff: float, information: float) -> Separation:
        found = [cell.found for cell in self._cells if cell.found]
        return Separation([cut for cut in found if cut.information < cutoff], information)

    def _explore(self, cell: Cell) -> None:
        centre = self._table[CENTRE]
        is_tied = not self._instance.deficits[cell.rival]
        if is_tied and (direction := way_to_win(self._program(cell))) is not None:
            cell.inside = centre + direction
            self._keep(cell, centre.copy())
            return
        if cell.point is None and self._by_multipliers(cell, 0.0).empty:
            cell.is_given_up = True
            return
        self._search(cell, [centre if cell.point is None else cell.point])
        if cell.found is None:
            count = 1 if self._effort == Effort.QUICK else 3
            self._search(cell, [centre, *scattered_starts(self._program(cell), count)])
            cell.is_given_up = cell.found is None

    def _by_multipliers(self, cell: Cell, level: float) -> Leaf:
        """Relax the cell to its rows and to tangents of its convex curves, and bound that."""
        constraints, node = cell.constraints, cell.constraints.node
        convex = [k for k, c in enumerate(constraints.curves) if self._model.curves[c].convex]
        pool, rows, last = self._pool, node.rows, Iterate.zero(len(node.box[0]), len(node.rows))
        tangents: list[tuple[int, Floats]] = []
        point = cell.found.point if cell.found else None
        for _ in range(60):
            if point is not None:
                values, gradients, magnitudes = constraints.tape(point)
                is_missed = values > tol.ARITHMETIC * magnitudes
                touching = [k for k in convex if not tangents or is_missed[k]]
                if tangents and not touching:
                    break
                tangents += [(constraints.curves[k], point) for k in touching]
                count, slopes = len(touching), gradients[touching]
                rows = np.concatenate([rows, len(pool.rhs) + np.arange(count)])
                limits = slopes @ point - values[touching]
                pool = pool.extended(Pool.dense(slopes, limits, np.full(count, AT_MOST)))
                last = last.with_rows(count)
            outcome, bound, _ = pool.solve(self._table, rows, node.box, last)
            if outcome != SOLVED or not convex or bound >= level > 0:
                break
            point = self._table[CENTRE] + last.step
        is_empty = outcome == EMPTY
        return Leaf(cell.rival, node.path, is_empty, last.of_rows, tuple(tangents), "", bound)

    def _proof(self, cell: Cell, level: float, deadline: Deadline) -> tuple[Leaf, str]:
        """A leaf that bounds the cell's information, by `level` if it can, and why not if not."""
        if cell.emptiness is not None:
            return cell.emptiness, ""
        leaf = self._by_multipliers(cell, level)
        if leaf.empty or (leaf.information >= level and (cell.found or level > 0)):
            return leaf, ""
        if cell.found is None:
            if self._never_wins(cell, deadline):
                nothing = np.empty(0)
                cell.emptiness = Leaf(cell.rival, leaf.path, True, nothing, (), "SCIP", math.inf)
                return cell.emptiness, ""
            if cell.found and cell.found.information < level:
                if self._effort == Effort.CERTIFIED:
                    return leaf, ""
                level = cell.found.information * (1 - self._rtol / 3)
        is_enough = cell.found and level <= 0
        return (leaf, "") if is_enough else self._by_scip(cell, leaf, level, deadline)

    def _never_wins(self, cell: Cell, deadline: Deadline) -> bool:
        """Whether SCIP rules out a win. If there is one, try to make it the cell's λ."""
        from lbtool.separation.nonlinear import scip

        program = self._winning(cell, self._least_win(cell), _SCIP_CLEARANCE, is_proof=True)
        verdict = scip.any_point(program, tol.SCIP_FINEST, Deadline(min(deadline.remaining, 20)))
        starts = [] if verdict.point is None else [verdict.point]
        self._search(cell, starts)
        if cell.found is None:
            starts += [self._table[CENTRE], *scattered_starts(program, 2)]
            self._search_narrowly(cell, starts)
        return cell.found is None and verdict.bound == math.inf

    def _relaxations(self, cell: Cell) -> Iterator[tuple[Program, float, float]]:
        """Problems for SCIP, each with its tolerance, and the share of its bound that holds.

        Ties far from any win stop the proof on the first. The second passes them over by SCIP's
        least win. That also cuts off true wins, whose cost local solves then estimate.
        """
        yield self._program(cell), tol.SCIP_FEASIBILITY, 1.0
        if (win := self._least_win(cell)) > self._rtol / 100:
            return
        program, loss = self._winning(cell, win, _SCIP_CLEARANCE, is_proof=True), 0.0
        if cell.found:
            doubled = self._winning(cell, 2 * win, 2 * _SCIP_CLEARANCE, is_proof=True)
            near, far = (local_minimum(one, cell.found.point) for one in (program, doubled))
            if near is None or far is None:
                return
            # The cost of a margin grows at least as its square root, and 1 / (√2 - 1) < 3.
            loss = 3 * abs(1 - program.information(near) / (program.information(far) or 1))
        yield program, tol.SCIP_FINEST, 1 - loss

    def _by_scip(
        self, cell: Cell, leaf: Leaf, level: float, deadline: Deadline
    ) -> tuple[Leaf, str]:
        from lbtool.separation.nonlinear import scip

        rival = self._instance.label(self._instance.regions.arm(cell.rival))
        for program, tolerance, kept in self._relaxations(cell):
            verdict = scip.least_information(program, level, self._rtol / 4, deadline, tolerance)
            if (bound := kept * verdict.bound) > leaf.information:
                leaf = Leaf(cell.rival, leaf.path, False, np.empty(0), (), "SCIP", bound)
            starts = [] if verdict.point is None else [verdict.point]
            self._search(cell, starts)
            if verdict.trouble:
                return leaf, f"there is no proof for the rival {rival!r}: {verdict.trouble}"
            reached = min(level, cell.found.information if cell.found else math.inf)
            if leaf.information < reached * (1 - self._rtol / 3):
                self._search_narrowly(cell, starts)
            closer = cell.found and cell.found.information < reached * (1 - self._rtol / 4)
            if closer or leaf.information >= reached * (1 - self._rtol):
                return leaf, ""
        return leaf, (
            f"SCIP finds parameters under which {rival!r} ties, more confusing than any under "
            "which it was found to win"
        )

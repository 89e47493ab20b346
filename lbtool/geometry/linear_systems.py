"""Dense systems of linear relations, and the compiled models that they restrict."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from lbtool.errors import SolverError
from lbtool.families.gaussian import Gaussian
from lbtool.model.compiled import AT_MOST, BELOW, EQUAL, ROOT, CompiledModel, Rows
from lbtool.numerics import Floats, Ints
from lbtool.numerics.linear_program import LinearProgram
from lbtool.questions.leads import Leads
from lbtool.questions.regions import Regions


@dataclass(frozen=True)
class System:
    """Row i says that matrix[i] z is AT_MOST, EQUAL to or BELOW rhs[i]."""

    matrix: Floats
    rhs: Floats
    sense: Ints

    @classmethod
    def of(cls, matrix: Floats, rhs: Any, sense: Any = AT_MOST) -> System:
        count = len(matrix)
        return cls(matrix, np.zeros(count) + rhs, np.zeros(count, np.int64) + sense)

    @classmethod
    def nothing(cls, width: int) -> System:
        return cls.of(np.empty((0, width)), 0.0)

    @classmethod
    def box(cls, lower: Floats, upper: Floats) -> System:
        unit, fixed = np.eye(len(lower)), lower == upper
        below, above = np.isfinite(upper), np.isfinite(lower) & ~fixed
        tops = cls.of(unit[below], upper[below], np.where(fixed, EQUAL, AT_MOST)[below])
        return tops & cls.of(-unit[above], -lower[above])

    @classmethod
    def piece(cls, model: CompiledModel, rows: Ints, box: Floats) -> System:
        own = cls(model.rows.matrix[rows].toarray(), model.rows.rhs[rows], model.rows.sense[rows])
        return own & cls.box(*box)

    def __len__(self) -> int:
        return len(self.rhs)

    def __getitem__(self, rows: Any) -> System:
        return System(self.matrix[rows], self.rhs[rows], self.sense[rows])

    def __and__(self, other: System) -> System:
        width = max(self.matrix.shape[1], other.matrix.shape[1])
        return System(
            np.concatenate([self.widened(width).matrix, other.widened(width).matrix]),
            np.concatenate([self.rhs, other.rhs]),
            np.concatenate([self.sense, other.sense]),
        )

    def widened(self, width: int) -> System:
        padding = np.zeros((len(self), width - self.matrix.shape[1]))
        return replace(self, matrix=np.hstack([self.matrix, padding]))

    def normalised(self, units: Floats | float = 1.0) -> System:
        sizes = np.abs(self.matrix * units).max(axis=1, initial=0)
        sizes[sizes == 0] = 1
        return System(self.matrix / sizes[:, None], self.rhs / sizes, self.sense)

    def minimise(
        self, cost: Floats, lower: Any = -math.inf, upper: Any = math.inf
    ) -> tuple[Floats, Floats] | None:
        """A minimiser over the closure and the rows' multipliers, or None if there is none."""
        program = LinearProgram()
        program.restart(cost, lower, upper)
        program.add_rows(self.matrix, np.where(self.sense == EQUAL, self.rhs, -math.inf), self.rhs)
        if program.run():
            point, duals = program.solution()
            return point, -duals
        if not program.has_no_minimum:
            raise SolverError("a linear program failed; the model may be badly scaled.")
        return None

    def least_relaxation(self, relaxed: Any) -> tuple[Floats, Floats] | None:
        """As `minimise`, for a last column of at least -1 that is added to the `relaxed` limits."""
        wider = replace(self, matrix=np.column_stack([self.matrix, -1.0 * relaxed]))
        cost = np.eye(wider.matrix.shape[1])[-1]
        return wider.minimise(cost, np.where(cost, -1.0, -math.inf))


def winning(model: CompiledModel, rival: int, leaders: Ints) -> System:
    """The rival's reward is above each leader's, where all of them are linear."""
    arms = len(model.signature.arms)
    leads = Leads(model.rewards, Regions.against(np.array([rival]), leaders, arms))
    shape = len(leads.rhs), len(model.names)
    matrix = csr_array((leads.entries, leads.columns, leads.starts), shape)
    return System.of(matrix.toarray(), leads.rhs, BELOW)


def restricted(model: CompiledModel, system: System, block: int = ROOT) -> CompiledModel:
    """The part of the model within a system and a disjunct, under the Euclidean distance."""
    choices = list(model.choices)
    while block != ROOT:
        k = next(k for k, choice in enumerate(choices) if block in choice.options)
        # Blocks are counted by options, so the chosen one takes the places of the others.
        choices[k] = replace(choices[k], options=(block,) * len(choices[k].options))
        block = choices[k].parent
    rows, extra = model.rows, system.widened(len(model.names))
    longer = Rows(
        csr_array(vstack([rows.matrix, csr_array(extra.matrix)], format="csr")),
        np.concatenate([rows.rhs, extra.rhs]),
        np.concatenate([rows.sense, extra.sense]),
        np.concatenate([rows.block, np.full(len(extra), ROOT)]),
        rows.names + ("the region",) * len(extra),
    )
    signature = replace(model.signature, family=Gaussian())
    return replace(model, signature=signature, rows=longer, choices=tuple(choices))

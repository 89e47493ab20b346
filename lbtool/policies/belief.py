"""What a live agent's data say of θ."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from lbtool.errors import SolverError
from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.policies.estimator import Estimator
from lbtool.policies.history import History
from lbtool.policies.statistics import dispersions
from lbtool.questions.regret import REGRET
from lbtool.results.solution import frozen, solved
from lbtool.routes.answers import settled
from lbtool.routes.problem import Problem
from lbtool.routes.solver import Solver
from lbtool.separation.arms.linear import ArmSearch
from lbtool.tolerances import ROUGH_RTOL

_RATES_SECONDS = 60.0


class Belief:
    """It has its own solver, so that a look at it cannot change what the agent chooses."""

    def __init__(self, solver: Solver, history: History) -> None:
        if (families := solver.signature.families).are_estimated:
            declaration = solver.declaration.with_variances(dispersions(families, history))
            solver = Solver(declaration, solver.question)
        self._solver, self._pulls = solver, history.pulls.copy()
        self._problem: Problem | None = None
        estimator = Estimator(solver)
        data = estimator.learn(history)
        if estimator.is_determined(data.counts):
            self._problem = estimator.likeliest(data, history.rounds)

    @property
    def estimate(self) -> Floats | None:
        return None if self._problem is None else self._problem.instance.theta.copy()

    @property
    def leader(self) -> Hashable | None:
        if self._problem is None:
            return None
        instance = self._problem.instance
        if (choice := self._solver.declaration.choice) is not None:
            return choice.label(ArmSearch(choice.feasible).best(instance.rewards))
        return instance.label(int(np.argmax(np.where(instance.answer, self._pulls, -1))))

    @cached_property
    def rates(self) -> Floats | None:
        if self._problem is None:
            return None
        declaration, problem = self._solver.declaration, self._problem
        if declaration.choice is not None:
            problem = self._solver.place(problem.instance.theta)
        problem, symbol = self._solver.posed(problem), self._solver.question.symbol
        result = settled(problem, problem.route.rtol, Deadline(_RATES_SECONDS))
        bracket, asked = result.bracket, ", question=..." * (self._solver.question != REGRET)
        if bracket.value == np.inf:
            raise SolverError(
                f"there are no rates at the estimate, since {symbol} is infinite there. "
                f"structure.lower_bound(agent.estimate{asked}).explain() says why."
            )
        if not bracket.within(ROUGH_RTOL):
            raise SolverError(
                f"the rates at the estimate are unknown: {symbol} lies between {bracket.value:g} "
                f"and {bracket.upper:g}. Try structure.lower_bound(agent.estimate{asked})."
            )
        if declaration.choice is not None:
            return frozen(solved(declaration, result, "exchange").rates_by_item)
        return frozen(bracket.rates)

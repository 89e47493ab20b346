"""A structure as a policy sees it: estimates of θ, their rates, and their nearest λ."""

import math
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc

from lbtool.errors import InputError, SolverError, UndefinedError
from lbtool.families.parameters import Families
from lbtool.geometry.curved import Following
from lbtool.model.conditioning import spanning_rows
from lbtool.model.coupling import quadratic, sampled
from lbtool.numerics import Floats, Ints, Mask
from lbtool.policies.history import History
from lbtool.policies.statistics import Statistics, dispersions, statistics
from lbtool.policies.threats import Evidence, Threats, evidence_at
from lbtool.questions.asked import Asked
from lbtool.routes.problem import Problem
from lbtool.routes.solver import Solver
from lbtool.separation.arms.linear import ArmSearch
from lbtool.separation.oracle import Effort, Query, Restarts, Scouting
from lbtool.solving.bracket import Status
from lbtool.tolerances import ROUGH_RTOL, STALE_VARIANCE

# A policy makes do with a bracket this wide, if the solver stalls.
_USABLE_RTOL = 0.1
_LEAST_RESTARTS = 1
# The chance below which a misfit is not put down to noise. Data from outside Θ never fit, so the
# rounds must grow by the second factor after a global search that did not help.
_IMPLAUSIBLE, _GLOBAL_PAUSE = 1e-3, 4


class Estimator:
    """It makes no certificate, and trusts local solves where Θ is not convex."""

    def __init__(self, solver: Solver) -> None:
        self._solver, self.signature = solver, solver.signature
        self.families, self.question = solver.signature.families, solver.question
        # Multiples of the golden ratio spread evenly, and no two are equal.
        self._nudges = 0.05 * (1 + np.arange(len(solver.signature.parameters)) * 0.618034 % 1)
        # The rounds from which local solves next start afresh, and from which SCIP may be asked.
        self._next_restart = self._next_global = 0
        self._restarts: Restarts | None = None
        self._regions: Hashable = None
        self._knows_truth = True
        is_own = solver.signature.observations.is_own
        self.sees_own_rewards = is_own and solver.declaration.source.rewards_are_means

    def learn(self, history: History) -> Statistics:
        """The statistics of the history. From now on unknown variances are at its estimates."""
        if self.families.are_estimated:
            variances = dispersions(self.families, history)
            self.families = Families(self.families.kinds, variances)
            searched = self._solver.signature.families.dispersions
            if self._knows_truth or (np.abs(variances / searched - 1) > STALE_VARIANCE).any():
                self._solver, self._knows_truth = self._at_own_variances(), False
        return statistics(self.signature, history)

    def _at_own_variances(self) -> Solver:
        declaration = self._solver.declaration.with_variances(self.families.dispersions)
        return Solver(declaration, self.question)

    def asking(self, asked: Asked) -> "Estimator":
        """A new one for this question. A model that it needs is built, or refused, at once."""
        solver = Solver(declaration := self._solver.declaration).asking(asked)
        if not (declaration.shape and declaration.shape.knows(solver.question)):
            _ = declaration.general
        return Estimator(solver)

    def posed(self, problem: Problem) -> Problem:
        return self._solver.posed(problem)

    def from_the_data(self, problem: Problem, evidence: Evidence) -> tuple[Problem, float]:
        """A problem in which a λ's information exceeds its log-likelihood ratio by just so much."""
        solver, route = self._solver, problem.route
        # By Pythagoras, distances within a subspace can be taken from the estimate.
        is_centred = route.free_moves is not None or not evidence.misfit
        if self.families.are_estimated:
            solver = self._at_own_variances()
        elif is_centred and not route.is_general and route.knows(self.question):
            return solver.posed(problem), 0.0
        if route is not (general := solver.declaration.quickest):
            problem = Problem(general, general.place(problem.instance.theta), solver.warm)
        return _centred(solver.posed(problem), evidence.centre), evidence.misfit

    def nudged(self, data: Statistics) -> Statistics:
        """Averages of whole numbers land exactly on values such as 1/2, where the bound may be
        infinite. A tenth of a sample moves them off; 0 and 1 stay, as Θ may insist on them."""
        families, means = self.families, data.means
        inside = families.discrete & (means > families.low) & (means < families.high)
        return data._replace(means=means + inside * self._nudges / np.maximum(data.counts, 1))

    @property
    def is_unconstrained(self) -> bool:
        shape = self._solver.declaration.shape
        return shape is not None and shape.is_unconstrained

    @property
    def source(self) -> Any:
        """The compiled model, or the closed form of a catalog structure that has none yet."""
        return self._solver.declaration.source

    def require_bandit_feedback(self, policy: Any) -> None:
        if not self.sees_own_rewards:
            raise InputError(
                f"{policy} needs each arm to yield one sample of its own reward, and in this "
                "structure `mu` or `observes` says otherwise. OSSB() plays any structure."
            )

    @cached_property
    def determining(self) -> Ints:
        """A few parameters whose means fix all those that can be observed."""
        observable = np.sort(self.signature.observations.sources[0])
        if (choice := self._solver.declaration.choice) is not None:
            usable = ArmSearch(choice.feasible).usable_items()
            observable = np.flatnonzero(usable @ self.signature.observations.constant)
        return self._spanning(observable)

    def is_determined(self, counts: Floats | Mask) -> bool:
        """Whether the parameters with samples do so."""
        return len(self._spanning(np.flatnonzero(counts))) >= len(self.determining)

    @property
    def free_moves(self) -> Floats | None:
        declaration = self._solver.declaration
        return (declaration.shape or declaration.general).free_moves

    def _spanning(self, parameters: Ints) -> Ints:
        moves = self.free_moves
        return parameters if moves is None else parameters[spanning_rows(moves[parameters])]

    def estimate(self, means: Floats, counts: Floats) -> Problem:
        return self._project(means, counts)

    def _project(self, means: Floats, weights: Floats, **options: Any) -> Problem:
        """A few samples can land where a reward is 0 / 0. Half a sample more then moves off it."""
        with suppress(UndefinedError):
            return self._solver.project(means, weights, **options)
        counts = weights.diagonal() if weights.ndim == 2 else weights
        try:
            return self._solver.project(self.families.smoothed(means, counts), weights, **options)
        except UndefinedError as error:
            raise SolverError(f"at the estimate, {error}") from None

    def item_rewards(self, means: Floats, counts: Floats) -> Floats:
        """The reward of each item at the estimate, if constraints give the arms."""
        declaration = self._solver.declaration
        point, _ = declaration.general.membership.nearest(
            means, counts, self._solver.warm.projection
        )
        return declaration.model.rewards.at(point)

    def item_variances(self, history: History) -> Floats:
        """Roughly, the variance of each of those, from the samples that the item itself sees."""
        counts, seen = history.counts, self.signature.observations.constant
        means = self.families.smoothed(history.means, counts)
        return seen.sign() @ (self.families.variance_at(means) / np.maximum(counts, 1))

    def follow(self, data: Statistics, rounds: int) -> Problem:
        """As `estimate`, from the last estimate, and with safeguards against a local optimum.

        Whenever the rounds have doubled, this and the next `threats` also start afresh. If the fit
        is then far worse than chance explains, SCIP searches all of Θ.
        """
        means, weights = self._filled(data), data.weights
        if rounds >= self._next_restart:
            number = _LEAST_RESTARTS + int(math.log10(rounds + 1))
            self._restarts = Restarts(number, np.random.default_rng(rounds))
            self._next_restart = 2 * rounds
        problem = self._project(means, weights, following=Following(self._restarts))
        is_doubted = problem.route.has_local_optima and rounds >= self._next_global
        if is_doubted and self._is_implausible(problem, means, weights):
            problem = self._project(means, weights, following=Following(is_global=True))
            if self._is_implausible(problem, means, weights):
                self._next_global = _GLOBAL_PAUSE * rounds
        return problem

    def likeliest(self, data: Statistics, rounds: int) -> Problem:
        """As `follow`, but to full accuracy and over all of Θ, as `Structure.project` is.

        A closed form keeps its quick fit, since its model may be far too large to search.
        """
        means, shape = self._filled(data), self._solver.declaration.shape
        problem = self.follow(data, rounds)
        if shape and shape.quick_estimate(means, data.weights):
            return problem
        return self._project(means, data.weights, prove=True)

    def _filled(self, data: Statistics) -> Floats:
        """A parameter with no sample has the mean 0. If its family has no such mean, it takes the
        average of all samples, or else 1, which every family has."""
        means, counts, _ = data
        average = means @ counts / counts.sum() if counts.any() else 1.0
        filler = np.where(self.families.is_mean(average + 0 * means), average, 1.0)
        return np.where(self.families.is_mean(means), means, filler)

    def _is_implausible(self, problem: Problem, means: Floats, weights: Floats) -> bool:
        seen, theta = np.flatnonzero(sampled(weights)), problem.instance.theta
        if weights.ndim == 2:
            misfit = quadratic(weights, theta - means)
        else:
            divergences = self.families.divergence(means[seen], theta[seen], seen)
            misfit = float(divergences @ weights[seen])
        return bool(chdtrc(len(seen), 2 * misfit) < _IMPLAUSIBLE)

    def rates(self, problem: Problem, rtol: float = ROUGH_RTOL) -> Floats:
        bracket = problem.solve(Query(rtol, Effort.QUICK))
        if bracket.status == Status.UNLEARNABLE:
            raise SolverError("C is infinite: no arm tells theta from a confusing parameter.")
        if not bracket.within(_USABLE_RTOL):
            raise SolverError(f"the rates were not found: {bracket.obstacle}.")
        return bracket.rates

    def threats(self, problem: Problem, data: Statistics, scouting: Scouting) -> Threats:
        """The likeliest λ of each rival, unless the evidence against it exceeds the cutoff.

        All rivals are watched again after a restart, or under a new leader.
        Evidence is measured from the raw means: where Θ is not convex, they can lie midway between
        the estimate and a λ that is far from it.
        """
        instance = problem.instance
        evidence = evidence_at(self.families, instance, data)
        if problem.route.is_general:
            problem = _centred(problem, evidence.centre)
            scouting = scouting._replace(cutoff=scouting.cutoff + evidence.misfit)
        if self._restarts or instance.regions.key != self._regions:
            scouting = scouting._replace(watched=None, restarts=self._restarts)
        self._restarts, self._regions = None, instance.regions.key
        threats = evidence.against(problem.scout(evidence.weights, scouting))
        if not np.diff(threats.information.indptr).all():
            raise SolverError("C is infinite: no arm tells theta from a confusing parameter.")
        return threats

    def reward_noise(self, problem: Problem, counts: Floats) -> float:
        """σ: roughly, the error in a leader's reward after one sample of each of its parameters."""
        theta, pinned = problem.instance.theta, problem.instance.pinned
        variances = self.families.variance_at(self.families.smoothed(theta, counts))
        deviation = math.sqrt((variances[pinned] if pinned.any() else variances).max())
        return deviation * problem.route.reward_slope(problem.instance)


def _centred(problem: Problem, centre: Floats) -> Problem:
    point = np.concatenate([centre, problem.instance.point[len(centre) :]])
    return replace(problem, instance=replace(problem.instance, theta=centre, point=point))

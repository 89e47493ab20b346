"""The practical OSSB: Algorithm 1 with the departures that docs/ossb.md explains."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lbtool.errors import SolverError
from lbtool.model.combinatorial import Combinatorial
from lbtool.numerics import Floats, Ints
from lbtool.policies.estimator import Estimator
from lbtool.policies.exploration import Exploration, exploration
from lbtool.policies.history import Block, History, Phase, Planner
from lbtool.policies.literal import LiteralOSSB
from lbtool.policies.policy import Policy
from lbtool.policies.statistics import Statistics
from lbtool.policies.working_set import WorkingSet
from lbtool.questions.instance import Instance
from lbtool.separation.oracle import Scouting

# The share by which pulls may grow before the policy decides again.
_EVEN_GROWTH = 0.1
_EXPLOITING_GROWTH = 0.5
# A rival must win by this many times σ √(ln t / t). The second is in units of σ (ln t / t)^¼.
_MARGIN, _WIDE_MARGIN = 0.3, 0.6
# A rival with this many nats of evidence over ln t is not looked at.
_SLACK = 3.0


@dataclass(frozen=True)
class OSSB(Policy):
    """Explores each arm at the rate c(x, θ) that the lower bound asks for. It needs no tuning."""

    _revision = 2

    @staticmethod
    def literal(epsilon: float, gamma: float) -> Policy:
        """Algorithm 1 of the paper, OSSB(ε, γ), solved in every round."""
        return LiteralOSSB(epsilon, gamma)

    def _planner(self, estimator: Estimator) -> Planner:
        return _Planner(estimator)

    def _item_planner(self, model: Combinatorial, estimator: Estimator) -> Planner:
        return WorkingSet(model, estimator, _Planner)


class _Planner:
    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        observable, arms = estimator.signature.observations.sources
        needed = np.isin(observable, estimator.determining)
        self._needed, self._sources = observable[needed], arms[needed]
        self._watched: set[int] | None = None
        self.prices: Floats | None = None

    def plan(self, history: History, rng: np.random.Generator) -> Block:
        plays = history.pulls + history.pending
        if (forced := self._forced(history, plays)) is not None:
            return forced
        try:
            return self._decide(history, plays)
        except SolverError as error:
            history.count_failure(error)
            return Block.of(_level(plays), Phase.FALLBACK)

    def _forced(self, history: History, plays: Ints) -> Block | None:
        """Enough parameters to fix θ get ⌊ln ln t⌋ - 1 samples, and at least one.

        Those that an unknown variance uses up come on top.
        """
        spent = self._estimator.families.spent_samples
        quota = max(1, int(math.log(math.log(plays.sum() + 3)) - 1)) + spent[self._needed]
        counts, sources = history.counts[self._needed], self._sources
        # An arm may never get to see a parameter, so its own plays end the attempt.
        if len(arms := np.unique(sources[(counts < quota) & (plays[sources] < quota)])):
            return Block(arms, np.ones_like(arms), Phase.ESTIMATION)
        is_awaited = (np.maximum(counts, history.pulls[sources]) <= spent[self._needed]).any()
        if is_awaited and not self._estimator.is_determined(history.counts > spent):
            return Block.of(_level(plays, np.unique(sources)), Phase.ESTIMATION)
        return None

    def _decide(self, history: History, plays: Ints) -> Block:
        estimator, now = self._estimator, int(plays.sum()) + 1
        data = estimator.nudged(estimator.learn(history))
        problem, precision = estimator.follow(data, now), math.sqrt(math.log(now) / now)
        noise = estimator.reward_noise(problem, data.counts)
        margin = _MARGIN * noise * precision
        if problem.route.is_general and margin > 0 and not estimator.sees_own_rewards:
            problem = replace(problem, instance=_with_one_leader(problem.instance, plays, margin))
        instance = problem.instance
        if history.pending.any():
            data = _with_pending(data, instance, history.pending)
        costs, cutoff = instance.gaps + margin, math.log(now) + _SLACK

        def explore(lead: float, watched: set[int] | None) -> Exploration:
            threats = estimator.threats(problem, data, Scouting(lead, cutoff, watched))
            return exploration(threats, costs, instance.gaps + lead, plays)

        watched, self._watched = self._watched, None
        wanted, self._watched, self.prices = explore(margin, watched)
        if self._watched and not wanted.any():
            # A rival that looks nearly tied may still turn out to lead by much.
            wanted = explore(_WIDE_MARGIN * noise * math.sqrt(precision), self._watched).plays
        if wanted.any():
            return Block.of(wanted, Phase.EXPLORATION)
        leaders = np.flatnonzero(instance.answer)
        return Block.of(_level(plays, leaders, _EXPLOITING_GROWTH), Phase.EXPLOITATION)


def _with_pending(data: Statistics, instance: Instance, pending: Ints) -> Statistics:
    """Pending plays are taken to come out as the estimate expects."""
    means, counts, weights = data
    awaited = instance.counts(pending)
    shares = np.divide(awaited, counts + awaited, out=0 * counts, where=awaited > 0)
    means = means + shares * (instance.theta - means)
    return Statistics(means, counts + awaited, weights + instance.weights(pending.astype(float)))


def _with_one_leader(instance: Instance, pulls: Ints, margin: float) -> Instance:
    """The most played of the tied arms leads, and the others become rivals that cost little.

    Playing tied arms need not break their tie, and Λ has no λ under which one beats another.
    """
    gaps = np.where(instance.optimal, margin / 100, instance.gaps)
    gaps[np.argmax(np.where(instance.optimal, pulls, -1))] = 0
    return replace(instance, gaps=gaps)


def _level(plays: Ints, arms: Ints | slice = slice(None), growth: float = _EVEN_GROWTH) -> Floats:
    """The plays that lift these arms to one level, `growth` above the lowest count."""
    least, more = int(plays[arms].min()), np.zeros(len(plays))
    more[arms] = np.maximum(least - plays[arms] + max(1.0, least * growth), 0)
    return more

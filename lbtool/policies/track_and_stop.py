"""Track-and-Stop of Garivier and Kaufmann (2016), for any question on any structure."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from lbtool.documents import read_array
from lbtool.errors import InputError, SizeError, SolverError
from lbtool.numerics import Floats, Ints
from lbtool.policies.estimator import Estimator
from lbtool.policies.history import Block, History, Phase, Planner
from lbtool.policies.policy import Policy
from lbtool.policies.stopping import NO_INSTANCE, Stopping, StoppingRule, candidates
from lbtool.policies.thresholds import THRESHOLDS
from lbtool.questions.asked import Asked, require_question
from lbtool.separation.oracle import Effort, Query
from lbtool.solving.bracket import Bracket
from lbtool.tolerances import ROUGH_RTOL

# The share by which the observed rounds grow before the shares are solved for again: at first, and
# at most. It rises as the root of the expected evidence, from the third number of nats on.
_LEAST_GROWTH, _MOST_GROWTH, _STEADY = 0.07, 0.25, 4.0
# Plays make up for past shares in full until the expected evidence is this many nats.
_CATCHING_UP = 8.0
# The part of the plays that is spread evenly while there is no evidence. Two arms that look tied
# would otherwise take nearly all, and starve a better arm that began badly.
_DOUBT = 0.3
# A live agent plans this share of its rounds at a time.
_BLOCK = 0.01


@dataclass(frozen=True)
class TrackAndStop(Policy):
    """Samples in the shares that T* asks for, and stops once the likelihood ratio is enough.

    delta: the chance of a wrong answer that is allowed.
    threshold: "proved" keeps to it. "heuristic", ln((1 + ln t) / δ), stops sooner with no proof.
    """

    question: Asked
    delta: float
    threshold: str = "proved"

    def __post_init__(self) -> None:
        require_question(self.question)
        if not (isinstance(self.delta, Real) and 0 < self.delta < 1 and 0 < float(self.delta) < 1):
            raise InputError(f"delta must be a number between 0 and 1, not {self.delta!r}.")
        object.__setattr__(self, "delta", float(self.delta))
        if not (isinstance(self.threshold, str) and self.threshold in THRESHOLDS):
            raise InputError(f"threshold must be 'proved' or 'heuristic', not {self.threshold!r}.")

    def _planner(self, estimator: Estimator) -> Planner:
        own, other = estimator.asking(self.question), estimator.asking(self.question)
        return Tracker(own, StoppingRule(other, THRESHOLDS[self.threshold](other, self.delta)))


class Tracker(Stopping):
    """In the history's memory, `due` is the sum of all rounds' shares, `shares` are the last ones,
    `renewal` is the round at which they lapse, and `tracked` the answer that they confirm."""

    def __init__(self, estimator: Estimator, rule: StoppingRule) -> None:
        self._estimator, self.rule = estimator, rule
        observable, arms = estimator.signature.observations.sources
        needed = np.isin(observable, estimator.determining)
        self._sources = np.unique(arms[needed]) if needed.any() else np.zeros(1, np.int64)
        self._first_plays = 1 + estimator.families.spent_samples.max()

    def plan(self, history: History, rng: np.random.Generator) -> Block:
        return self.block(history, max(1, int(_BLOCK * (history.rounds + history.awaited))))

    def block(self, history: History, most: int, risks: Floats | None = None) -> Block:
        """At least one play and at most so many, whose `risks` add up to at most 1."""
        plays = history.pulls + history.pending
        due, shares = self._tracked(history, int(plays.sum()))
        lacking = np.zeros(len(plays))
        quota = max(self._first_plays, math.sqrt(plays.sum()) - len(self._sources) / 2)
        lacking[self._sources] = math.ceil(quota) - plays[self._sources]
        is_forced = lacking.max() > 0
        if is_forced:
            most = min(most, int(lacking.clip(0).sum()))
        elif risks is not None and (load := float(most * shares @ risks)) > 1:
            most = max(1, int(most / load))
        while True:
            chosen = _apportioned(lacking if is_forced else due + most * shares - plays, most)
            if most == 1 or risks is None or (load := float(chosen @ risks)) <= 1:
                return Block.of(chosen, Phase.ESTIMATION if is_forced else Phase.EXPLORATION)
            most = max(1, min(int(most / min(load, 4)), int(0.9 * most)))

    def require_sound(self, history: History) -> None:
        memory, arms = history.memory, len(history.pulls)
        for name in memory.keys() & {"answer", "tracked"}:
            if read_array(memory[name], (len(memory[name]),), whole=True).max(initial=0) >= arms:
                raise ValueError("its answer has an unknown arm")
        if "shares" in memory:
            read_array([memory["shares"], memory["due"]], (2, arms))
            read_array([memory["renewal"], memory.get("paused", 0)], (2,), whole=True)

    def _tracked(self, history: History, plays: int) -> tuple[Floats, Floats]:
        """What is due after these plays, and the shares from here on."""
        memory = history.memory
        if "shares" in memory:
            due, shares = np.array(memory["due"]), np.array(memory["shares"])
            due += (plays - due.sum()) * shares
        else:
            due = (history.pulls + history.pending).astype(float)
        if history.rounds >= memory.get("renewal", 0):
            shares, evidence = self._shares(history)
            growth = min(_LEAST_GROWTH * max(1, evidence / _STEADY) ** 0.5, _MOST_GROWTH)
            span = max(len(self._sources), math.ceil(growth * plays))
            # Early shares come from poor estimates. Making up for them must fade, since shares that
            # are not unique can only be tracked through their sum.
            eagerness = (_CATCHING_UP / max(evidence, _CATCHING_UP)) ** (1 / 3)
            making_up = _levelled((plays + span) * shares - due, span) / span
            shares = shares + eagerness * (making_up - shares)
            memory["due"], memory["shares"] = due.tolist(), shares.tolist()
            wait = min(span, math.ceil(_MOST_GROWTH * history.rounds))
            memory["renewal"] = history.rounds + max(1, wait)
        return due, shares

    def _shares(self, history: History) -> tuple[Floats, float]:
        """Those of T* at the estimate, and the evidence that they would have gathered by now.

        A fading part is spread over the arms that fix θ, and all of it where T* is infinite.
        """
        even, rounds = np.zeros(len(history.pulls)), history.rounds
        even[self._sources] = 1 / len(self._sources)
        if history.pulls[self._sources].min() < self._first_plays:
            return even, 0.0
        try:
            bracket = self._cheapest(history)
        except SolverError as error:
            history.count_failure(error)
            return even, 0.0
        except SizeError:
            raise
        except NO_INSTANCE:
            return even, 0.0
        if not 0 < bracket.upper < math.inf:
            return even, 0.0
        shares, evidence = bracket.rates / bracket.upper, rounds / bracket.upper
        spread = max(math.sqrt(len(self._sources) / rounds), _DOUBT / (1 + evidence) ** 2)
        return shares + spread * (even - shares), evidence

    def _cheapest(self, history: History) -> Bracket:
        """Tracking the shares of two answers in turn confirms neither. So another answer must be
        cheaper by a share which shrinks more slowly than the estimate's error does."""
        estimator = self._estimator
        data = estimator.learn(history)
        means = estimator.families.smoothed(data.means, data.counts)
        data = estimator.nudged(data._replace(means=means))
        problem = estimator.posed(estimator.follow(data, history.rounds))
        best, enough = None, math.inf
        for answer in candidates(problem.instance, history.memory.get("tracked")):
            bracket = problem.answering(answer).solve(
                Query(ROUGH_RTOL, Effort.QUICK, enough=enough)
            )
            if best is None or bracket.upper < enough:
                loyalty = min(1, bracket.upper / history.rounds) ** (1 / 3) if best is None else 0
                best, enough = (answer, bracket), bracket.upper / (1 + loyalty)
        assert best is not None
        history.memory["tracked"] = np.flatnonzero(best[0]).tolist()
        return best[1]


def _levelled(owed: Floats, total: float) -> Floats:
    """Parts of the total that bring the most that any arm is still owed as low as they can."""
    level = ((np.sort(owed)[::-1].cumsum() - total) / np.arange(1, len(owed) + 1)).max()
    return np.maximum(owed - level, 0)


def _apportioned(owed: Floats, count: int) -> Ints:
    """`count` plays, as if each in turn went to the arm that is then owed most."""
    plays = np.floor(_levelled(owed, count) if count > 1 else 0 * owed).astype(np.int64)
    plays[np.argsort(plays - owed, kind="stable")[: max(count - plays.sum(), 0)]] += 1
    return plays

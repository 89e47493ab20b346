"""A structure at one θ, with a question about it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, SupportsIndex

import numpy as np
from scipy.sparse import csr_array

from lbtool.errors import InputError
from lbtool.model.signature import Signature
from lbtool.numerics import Floats, Ints, Mask
from lbtool.questions.question import Answers, Question, Rewarded
from lbtool.questions.regions import LEVEL, Regions
from lbtool.questions.regret import REGRET
from lbtool.tolerances import ARITHMETIC, CLEAR_LEVEL, HARMLESS_TIE, MOST_ROUNDING, ROUNDING

# A win must be some hundred times the rounding for the checker to accept it.
_BELOW_GAPS = 1e3
# ("choice", disjunction, option), ("at most", column, k) or ("at least", column, k). A leaf of a
# proof may also have ("below", column, value) or ("above", column, value), which split a mean.
Decision = tuple[str, int, Any]
Path = tuple[Decision, ...]


@dataclass(frozen=True)
class Instance:
    """θ with its gaps. `point` adds latent values that put θ in the piece of Θ named by `path`.

    A closed form needs neither, and its `point` is θ. `rounding` is the relative error within which
    θ lies in Θ. If θ was typed with few digits, `errors` gives each column's own error instead.
    `claim` is the answer that is to be confirmed, with its regions; by default the first one.
    """

    signature: Signature
    theta: Floats
    rewarded: Rewarded
    gaps: Floats
    samples: csr_array
    rounding: float
    point: Floats
    path: Path = ()
    question: Question = REGRET
    errors: Floats | None = None
    claim: tuple[Mask, Regions] | None = None

    @classmethod
    def at(
        cls,
        signature: Signature,
        theta: Floats,
        rewarded: Rewarded,
        rounding: float,
        point: Floats,
        path: Path = (),
    ) -> Instance:
        """Rewards that differ by no more than their rounding are tied."""
        rewards = rewarded.values
        noise, best = rewarded.noise + 0 * rewards, rewards.argmax()
        gaps = rewards[best] - rewards
        tied = gaps <= noise + noise[best]
        # Rewards far larger than their terms can lose a gap altogether.
        lost = tied * np.maximum(gaps, ARITHMETIC * (np.abs(rewards) - rewarded.spans))
        lost[best] = 0
        if lost.any():
            arms = np.arange(len(gaps))
            _require_harmless_ties(signature, theta, rewarded, lost, arms, np.full_like(arms, best))
            gaps[tied] = 0
        samples = signature.samples_at(theta)
        return cls(signature, theta, rewarded, gaps, samples, rounding, point, path)

    def with_errors(self, errors: Floats, typed: float, span: float) -> Instance:
        """With the errors of its columns, of which the largest relative one is `typed`.

        The checker takes `rounding` for every column, so it stays far below the least gap, as a
        share of `span`, the largest size of a reward's terms.
        """
        least = self.gaps[self.gaps > 0].min(initial=np.inf) / (_BELOW_GAPS * span or 1)
        rounding = max(self.rounding, min(typed, least, 10 * MOST_ROUNDING))
        return replace(self, rounding=rounding, errors=errors)

    def answering(self, answer: Mask) -> Instance:
        return replace(self, claim=(answer, self.question.regions(answer)))

    @cached_property
    def rewards(self) -> Floats:
        return self.rewarded.values + self.rewarded.level

    def label(self, arm: SupportsIndex) -> Hashable:
        return self.signature.arms[arm]

    @cached_property
    def optimal(self) -> Mask:
        return self.gaps == 0

    @cached_property
    def _seen_by(self) -> Ints:
        return np.repeat(np.arange(len(self.gaps)), np.diff(self.samples.indptr))

    def weights(self, rates: Floats) -> Floats:
        """What these rates of play weigh a move by: the `counts`, or with a coupling a matrix."""
        coupling = self.signature.coupling
        return coupling.weights(rates) if coupling else self.counts(rates)

    def counts(self, rates: Floats | Ints | Mask) -> Floats:
        """The samples of each parameter that these rates of play yield."""
        if self.signature.observations.is_own:
            return rates.astype(float)
        amounts = self.samples.data * rates[self._seen_by]
        return np.bincount(self.samples.indices, amounts, len(self.theta)).astype(float)

    @cached_property
    def costs(self) -> Floats:
        return self.question.costs(self.gaps)

    @cached_property
    def answers(self) -> Answers:
        return self.question.answers(self.rewarded, self.gaps)

    @cached_property
    def answer(self) -> Mask:
        return self.claim[0] if self.claim else next(iter(self.answers))

    @cached_property
    def regions(self) -> Regions:
        return self.claim[1] if self.claim else self.question.regions(self.answer)

    @cached_property
    def deficits(self) -> Floats:
        """How far each region's winner is from winning: 0 for a tie, and under regret its gap."""
        if self.question == REGRET:
            return self.gaps
        regions, rewarded = self.regions, self.rewarded
        level = regions.level or 0.0
        values = np.append(rewarded.values, level - rewarded.level)
        noise = np.append(rewarded.noise + 0 * self.gaps, ARITHMETIC * abs(level))
        winners, beaten = regions.winners, regions.beaten[:, 0]
        deficits = values[beaten] - values[winners] + regions.margin
        tied = deficits <= noise[beaten] + noise[winners] + ARITHMETIC * regions.margin
        if (lost := tied * np.abs(deficits)).any():
            # A false tie would make the bound infinite, so a large arm's noise may hide no gap
            # between small ones, unless arithmetic alone can have made that gap.
            own = HARMLESS_TIE * np.maximum(np.abs(values[winners]), np.abs(values[beaten]))
            most = np.maximum(own, 4 * ARITHMETIC * (np.max(rewarded.spans) + abs(level)))
            pairs = np.maximum(winners, beaten), np.minimum(winners, beaten)
            _require_harmless_ties(self.signature, self.theta, rewarded, lost, *pairs, most)
        if regions.level is not None:
            _require_a_clear_level(self.signature, level, rewarded)
        return np.where(tied, 0.0, deficits)

    @cached_property
    def distances(self) -> Floats:
        """The deficits as scales. A tie has none of its own, and takes the least of the others."""
        deficits = self.deficits
        least = deficits[deficits > 0].min(initial=np.inf)
        least = least if least < np.inf else np.max(self.rewarded.spans) or 1.0
        return np.maximum(deficits, least)

    @cached_property
    def pinned(self) -> Mask:
        return self.counts(self.costs == 0) > 0

    @cached_property
    def observed(self) -> Mask:
        return self.counts(np.ones(len(self.gaps))) > 0


def _require_a_clear_level(signature: Signature, level: float, rewarded: Rewarded) -> None:
    """The searches would take a level this near an end of the range to be out of reach."""
    noise = max(np.max(rewarded.noise), CLEAR_LEVEL * ROUNDING * np.max(rewarded.spans))
    distances = (signature.families.ends - level) * [[-1], [1]]
    if (near := (distances > 0) & (distances <= CLEAR_LEVEL * noise)).any():
        raise InputError(
            f"the level {level!r} is {distances[near].min():.3g} from an end of the family's "
            f"range, which is lost in the rounding of theta, up to {noise:.1g}."
        )


def _require_harmless_ties(
    signature: Signature,
    theta: Floats,
    rewarded: Rewarded,
    lost: Floats,
    arms: Ints,
    others: Ints,
    most: Floats | float = np.inf,
) -> None:
    """A tie may swallow only a gap that is tiny beside the other gaps, or beside the noise."""
    rewards, deviations = rewarded.values, np.sqrt(signature.families.variance_at(theta))
    signal = (np.abs(theta) / np.where(deviations > 0, deviations, np.inf)).max(initial=1)
    scale = np.max(rewarded.spans) / signal + np.minimum(np.abs(rewards), np.ptp(rewards))
    if (doubtful := lost > np.minimum(HARMLESS_TIE * scale[arms], most)).any():
        x, y, difference = (each[doubtful.argmax()] for each in (arms, others, lost))
        pair = f"arm {signature.arms[x]!r} and the level"
        if y != LEVEL:
            pair = f"arms {signature.arms[y]!r} and {signature.arms[x]!r}"
            difference = abs(rewards[y] - rewards[x])
        size = max(np.abs(theta).max(), abs(rewards.max() + rewarded.level))
        raise InputError(
            f"{pair} differ by {difference:.3g}, "
            f"which is lost in the rounding of numbers as large as {size:.3g}."
        )

"""The policies that decide anew in every round, as plain loops for numba to compile."""

import math
from typing import Any, NamedTuple

import numpy as np

from lbtool.families.registry import divergence, draw, index_range, posterior
from lbtool.numerics import Floats, Ints
from lbtool.numerics.jit import entrywise, in_place, inner
from lbtool.tolerances import INDEX_ACCURACY

RULES = ("kl_ucb", "thompson", "linear_thompson", "glm_ucb", "literal")
RANDOM_RULES = RULES[1:3]
KL_UCB, THOMPSON, LINEAR_THOMPSON, GLM_UCB, LITERAL = range(5)
EXPLOITATION, ESTIMATION, EXPLORATION = range(3)


class Tally(NamedTuple):
    """The samples of each parameter, and the `counted` ones that a rule sees.

    They are the same arrays unless a variance is unknown, whose estimate uses up `spent` samples.
    """

    counts: Floats
    sums: Floats
    spreads: Floats
    spent: Floats
    counted: Floats
    counted_sums: Floats
    dispersions: Floats


@in_place
def absorb(tally: Tally, p: int, sample: float) -> None:
    count, total = tally.counts[p] + 1, tally.sums[p] + sample
    if tally.spent[p] > 0 and count > 1:
        tally.spreads[p] += (sample - tally.sums[p] / (count - 1)) * (sample - total / count)
        if tally.spreads[p] > 0:
            tally.dispersions[p] = tally.spreads[p] / count
    tally.counts[p] = tally.counted[p] = count
    tally.sums[p] = tally.counted_sums[p] = total
    if tally.spent[p] > 0:
        tally.counted[p] = max(count - tally.spent[p], 0.0)
        tally.counted_sums[p] = total / count * tally.counted[p]


@inner
def confidence_limit(kind: int, mean: float, level: float, dispersion: float, up: bool) -> float:
    """The largest, or else the smallest, mean whose divergence from `mean` is at most `level`."""
    near, far = index_range(kind, mean, level, dispersion, up)
    while abs(far - near) > INDEX_ACCURACY * abs(far):
        middle = (near + far) / 2
        if divergence(kind, mean, middle - mean, dispersion) <= level:
            near = middle
        else:
            far = middle
    return near


@in_place
def _least_played_unseen(counts: Floats, pulls: Ints) -> int:
    """Or -1, if every arm has a sample."""
    best = -1
    for x in range(len(counts)):
        if counts[x] == 0 and (best < 0 or pulls[x] < pulls[best]):
            best = x
    return best


@inner
def _kl_ucb(kinds: Ints, dispersions: Floats, counts: Floats, sums: Floats, t: int) -> int:
    logarithm = math.log(t)
    # Starting from the most played arm spares nearly every other arm its bisection.
    best = first = int(np.argmax(counts))
    mean, level = sums[best] / counts[best], logarithm / counts[best]
    index = confidence_limit(kinds[best], mean, level, dispersions[best], True)
    for x in range(len(counts)):
        kind, mean, level = kinds[x], sums[x] / counts[x], logarithm / counts[x]
        may_lead = mean >= index or divergence(kind, mean, index - mean, dispersions[x]) < level
        if x != first and may_lead:
            other = confidence_limit(kind, mean, level, dispersions[x], True)
            if other > index:
                best, index = x, other
    return best


@inner
def _thompson(kinds: Ints, dispersions: Floats, counts: Floats, sums: Floats, rng: Any) -> int:
    best, highest = 0, -math.inf
    for x in range(len(counts)):
        drawn = posterior(kinds[x], counts[x], sums[x], dispersions[x], rng)
        if drawn > highest:
            best, highest = x, drawn
    return best


@inner
def _literal(
    kinds: Ints,
    dispersions: Floats,
    pulls: Ints,
    counts: Floats,
    sums: Floats,
    phases: Ints,
    t: int,
    settings: Floats,
) -> tuple[int, int]:
    """Algorithm 1 on unrelated arms, where c(x, m) = 1 / d(m_x, m*)."""
    leader, least, top = 0, 0, -math.inf
    for x in range(len(pulls)):
        mean = sums[x] / counts[x] if counts[x] else 0.0
        if mean > top or (mean == top and pulls[x] < pulls[leader]):
            leader, top = x, mean
        if pulls[x] < pulls[least]:
            least = x
    behind, ratio = 0, math.inf
    for x in range(len(pulls)):
        mean = sums[x] / counts[x] if counts[x] else 0.0
        if mean < top:
            distance = divergence(kinds[x], mean, top - mean, dispersions[x])
            if distance < math.inf and pulls[x] * distance < ratio:
                behind, ratio = x, pulls[x] * distance
    epsilon, gamma = settings[0], settings[1]
    if ratio >= (1 + gamma) * math.log(t):
        return leader, EXPLOITATION
    if pulls[least] <= epsilon * (phases[ESTIMATION] + phases[EXPLORATION] + 1):
        return least, ESTIMATION
    return behind, EXPLORATION


@inner
def _linear(
    rule: int, features: Floats, gram: Floats, moment: Floats, t: int, settings: Floats, rng: Any
) -> int:
    """With gram = L Lᵀ and v = L⁻¹x, the estimate of x's reward is v·L⁻¹moment, its width |v|."""
    arms, size = features.shape
    inverse = _inverse_cholesky(gram)
    centre, direction = np.zeros(size), np.zeros(size)
    scale = settings[0] * math.sqrt(math.log(t / settings[1]))
    for i in range(size):
        for j in range(i + 1):
            centre[i] += inverse[i, j] * moment[j]
        if rule == LINEAR_THOMPSON:
            centre[i] += scale * rng.standard_normal()
        for j in range(i + 1):
            direction[j] += inverse[i, j] * centre[i]
    best, highest = 0, -math.inf
    for x in range(arms):
        index = 0.0
        for i in range(size):
            index += features[x, i] * direction[i]
        if rule == GLM_UCB:
            square = 0.0
            for i in range(size):
                entry = 0.0
                for j in range(i + 1):
                    entry += inverse[i, j] * features[x, j]
                square += entry * entry
            index += scale * math.sqrt(square)
        if index > highest:
            best, highest = x, index
    return best


@inner
def _inverse_cholesky(gram: Floats) -> Floats:
    # Written out because a LAPACK call costs more than a whole round in a few dimensions.
    size = len(gram)
    inverse = np.zeros((size, size))
    for i in range(size):
        pivot = gram[i, i]
        inverse[i, i] = 1.0
        for k in range(i):
            entry = 0.0
            for j in range(k + 1):
                entry += inverse[k, j] * gram[i, j]
            pivot -= entry * entry
            for j in range(k + 1):
                inverse[i, j] -= entry * inverse[k, j]
        for j in range(i + 1):
            inverse[i, j] /= math.sqrt(pivot)
    return inverse


@entrywise
def play(
    rule: int,
    settings: Floats,
    kinds: Ints,
    dispersions: Floats,
    features: Floats,
    gram: Floats,
    moment: Floats,
    pulls: Ints,
    tally: Tally,
    phases: Ints,
    theta: Floats,
    rounds: int,
    rng: Any,
) -> tuple[int, int]:
    """Play `rounds` rounds under θ, in place. With `rounds` 0, only give the next arm and phase."""
    counts, sums, believed = tally.counted, tally.counted_sums, tally.dispersions
    played, arm, phase = 0, 0, -1
    for plays in pulls:
        played += plays
    for t in range(played + 1, played + max(rounds, 1) + 1):
        if rule == LITERAL:
            arm, phase = _literal(kinds, believed, pulls, counts, sums, phases, t, settings)
        elif rule in (LINEAR_THOMPSON, GLM_UCB):
            arm = _linear(rule, features, gram, moment, t, settings, rng)
        else:
            arm = _least_played_unseen(counts, pulls)
            if arm < 0 and rule == KL_UCB:
                arm = _kl_ucb(kinds, believed, counts, sums, t)
            elif arm < 0:
                arm = _thompson(kinds, believed, counts, sums, rng)
        if rounds == 0:
            break
        observed = draw(kinds[arm], theta[arm], dispersions[arm], rng)
        pulls[arm] += 1
        absorb(tally, arm, observed)
        if phase >= 0:
            phases[phase] += 1
        for i in range(len(moment)):
            moment[i] += observed * features[arm, i]
            for j in range(len(moment)):
                gram[i, j] += features[arm, i] * features[arm, j]
    return arm, phase

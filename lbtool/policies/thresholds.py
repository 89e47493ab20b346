"""What a log-likelihood ratio must exceed for its answer to be wrong with chance at most δ.

If an answer is wrong, θ is one of the λ that the ratio compares with. So the ratio is at most θ's
own deviation: how far its log-likelihood falls short of the best. Each bound below holds for that
deviation at all times, under any way of choosing the arms. docs/identification.md has the proofs.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln, xlogy

from lbtool.numerics import Ints
from lbtool.policies.estimator import Estimator
from lbtool.policies.history import History
from lbtool.policies.statistics import Statistics
from lbtool.tolerances import ROUNDING

Threshold = Callable[[History, Statistics], float]


def heuristic(estimator: Estimator, delta: float) -> Threshold:
    return lambda history, _: math.log(1 + math.log(history.rounds)) - math.log(delta)


def proved(estimator: Estimator, delta: float) -> Threshold:
    """The sum of a bound for each kind of parameter that is observed. They share δ evenly."""
    families, observed = estimator.families, np.sort(estimator.signature.observations.sources[0])
    kinds = [families.binary | families.cell, families.quadratic, families.spent_samples > 0]
    kinds.append(~np.any(kinds, axis=0))
    bounds = _of_outcomes, _of_gaussians, _of_unknown_variances, _of_other_families
    present = [(b, observed[k[observed]]) for b, k in zip(bounds, kinds, strict=True)]
    present = [(bound, where) for bound, where in present if len(where)]
    level = math.log(len(present) or 1) - math.log(delta)
    parts = [bound(estimator, where, level) for bound, where in present]
    return lambda history, data: sum(part(history, data) for part in parts) if parts else level


THRESHOLDS = {"proved": proved, "heuristic": heuristic}


def _of_outcomes(estimator: Estimator, where: Ints, level: float) -> Threshold:
    """Ville's inequality, for the mixture of each experiment's laws under Dirichlet(½, …, ½)."""
    binary = where[estimator.families.binary[where]]
    laws = [cells for cells in estimator.signature.experiments.values() if cells[0] in where]
    firsts = np.array([*binary, *(cells[0] for cells in laws)])
    halves = np.array([2] * len(binary) + [len(cells) for cells in laws]) / 2

    def threshold(history: History, data: Statistics) -> float:
        counts, sums = history.counts, history.sums
        tallies, draws = np.append(sums[where], (counts - sums)[binary]), counts[firsts]
        best = xlogy(tallies, tallies).sum() - xlogy(draws, draws).sum()
        mixed = (gammaln(tallies + 0.5) - gammaln(0.5)).sum()
        mixed -= (gammaln(draws + halves) - gammaln(halves)).sum()
        # Those terms cancel, so their rounding is added.
        return float(level + best - mixed + ROUNDING * xlogy(draws, draws).sum())

    return threshold


def _of_gaussians(estimator: Estimator, where: Ints, level: float) -> Threshold:
    """The same for a Gaussian mixture, over the directions in which Θ's equations let θ move.

    Its precision is that of `prior` samples of each of some means that determine the rest.
    """
    families, prior = estimator.families, 1 / (1 + level)
    moves = estimator.free_moves if families.quadratic.all() else None
    if moves is not None or estimator.signature.coupling:
        moves = np.eye(len(families.kinds)) if moves is None else moves
        spanning = estimator.determining
        moves = moves @ np.linalg.pinv(moves[spanning]) * np.sqrt(families.dispersions[spanning])

    def threshold(history: History, data: Statistics) -> float:
        samples: np.ndarray = data.counts[where]
        if moves is not None:
            weights, is_matrix = data.weights, data.weights.ndim == 2
            weighted = moves.T @ weights if is_matrix else moves.T * weights / families.dispersions
            samples = np.linalg.eigvalsh(weighted @ moves)
            samples = samples * (samples > ROUNDING * samples.max(initial=0))
        samples = samples[samples > 0]
        mixed = level + np.log1p(samples / prior).sum() / 2
        return float((1 + prior / samples.min(initial=math.inf)) * mixed)

    return threshold


def _of_unknown_variances(estimator: Estimator, where: Ints, level: float) -> Threshold:
    """At fixed counts each deviation is below a standard exponential variable, by Student's law.

    Chernoff's bound on their sum is then spread over all counts, with weights 1 / (n (n - 1)).
    """

    def threshold(history: History, data: Statistics) -> float:
        counts = np.maximum(history.counts[where], 2)
        spread = level + np.log(counts * (counts - 1)).sum()
        return len(where) * _less_its_log(1 + spread / len(where))

    return threshold


def _of_other_families(estimator: Estimator, where: Ints, level: float) -> Threshold:
    """Theorem 7 of Kaufmann and Koolen (2021). Any ξ is valid, and the best one is searched for."""
    inverse = _less_its_log(1 + level / len(where))

    def calibration(xi: float) -> float:
        return (1 + xi) * (inverse + math.log(math.pi**2 / 3 / math.log1p(xi) ** 2))

    constant = len(where) * minimize_scalar(calibration, bounds=(0, 0.5)).fun
    return lambda history, _: constant + 3 * np.log1p(np.log(history.counts[where].clip(1))).sum()


def _less_its_log(value: float) -> float:
    """The u ≥ 1 with u - ln u = value. Newton's method approaches it from above, the safe side."""
    root = 2 * value
    for _ in range(20):
        root -= (root - math.log(root) - value) / max(1 - 1 / root, ROUNDING)
    return root

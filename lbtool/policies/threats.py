"""The evidence that the data hold against some confusing λ, and what each arm would add to it."""

from abc import ABC, abstractmethod
from typing import NamedTuple, cast

import numpy as np
from scipy.sparse import csr_array

from lbtool.families.parameters import Families
from lbtool.model.coupling import Coupling, quadratic, restricted_to, sampled
from lbtool.numerics import Floats, Ints
from lbtool.policies.statistics import Statistics
from lbtool.questions.instance import Instance
from lbtool.separation.oracle import Alternative

# One sample can rule out a mean of 0 or 1 altogether. It counts as this many nats.
MOST_INFORMATION = 50.0


class Threats(NamedTuple):
    """Some confusing λ, each with its rival.

    evidence: the log-likelihood ratio of the estimate to each λ.
    information: λ × arms, what one play adds to that on average.
    by_parameter: λ × parameters, what one sample adds.
    """

    rivals: Ints
    evidence: Floats
    information: csr_array
    by_parameter: csr_array | None = None


def misfits_of(families: Families, means: Floats, weights: Floats, points: Floats) -> Floats:
    """How far the log-likelihood of each row falls short of that of the means."""
    if weights.ndim == 2:
        return np.array([quadratic(weights, point - means) for point in points])
    where = np.flatnonzero(weights)
    return families.divergence(means[where], points[:, where], where) @ weights[where]


class Evidence(ABC):
    """Data whose means are the `centre`. `misfit` is the evidence against the estimate."""

    families: Families
    centre: Floats
    weights: Floats
    misfit: float

    def ratios(self, points: Floats) -> Floats:
        """The log-likelihood ratio of the estimate to each row."""
        return misfits_of(self.families, self.centre, self.weights, points) - self.misfit

    @abstractmethod
    def against(self, found: list[Alternative]) -> Threats: ...


class IndependentEvidence(Evidence):
    def __init__(
        self, families: Families, instance: Instance, means: Floats, weights: Floats
    ) -> None:
        self.families, self._divergence = families, families.divergence
        self._instance, self.weights = instance, weights
        misfits = weights * families.divergence(means, instance.theta)
        # Data that Θ rules out say nothing of which of its points is likelier.
        usable = np.isfinite(misfits)
        self.centre = np.where(usable, means, instance.theta)
        self._misfits = np.where(usable, misfits, 0)
        self.misfit = float(self._misfits.sum())

    def against(self, found: list[Alternative]) -> Threats:
        instance, theta = self._instance, self._instance.theta
        rows, where, values = _moves(found, theta)
        weights = self.weights[where]
        distances = np.where(weights > 0, self._divergence(self.centre[where], values, where), 0)
        surprises = weights * distances - self._misfits[where]
        gains = np.minimum(self._divergence(theta[where], values, where), MOST_INFORMATION)
        gains *= ~instance.pinned[where]
        starts = np.searchsorted(rows, np.arange(len(found) + 1))
        information = by_parameter = csr_array((gains, where, starts), (len(found), len(theta)))
        if not instance.signature.observations.is_own:
            information = information @ instance.samples.T
        information.eliminate_zeros()
        evidence = np.bincount(rows, surprises, len(found)).astype(float)
        return Threats(_rivals(found), evidence, information, by_parameter)


class CorrelatedEvidence(Evidence):
    """The weights are a matrix."""

    def __init__(
        self, families: Families, instance: Instance, means: Floats, weights: Floats
    ) -> None:
        self.families, self._instance, self.weights = families, instance, weights
        self.centre, self.misfit = means, quadratic(weights, instance.theta - means)

    def against(self, found: list[Alternative]) -> Threats:
        instance, theta = self._instance, self._instance.theta
        others = np.reshape([cut.parameter(theta) for cut in found], (len(found), len(theta)))
        coupling = cast(Coupling, instance.signature.coupling)
        information = csr_array(coupling.information((others - theta) * ~instance.pinned))
        return Threats(_rivals(found), self.ratios(others), information)


def evidence_at(families: Families, instance: Instance, data: Statistics) -> Evidence:
    """That of the samples of the means which are not pinned."""
    weights = restricted_to(data.weights, ~instance.pinned)
    centre = np.where(sampled(weights), data.means, instance.theta)
    judge = CorrelatedEvidence if weights.ndim == 2 else IndependentEvidence
    return judge(families, instance, centre, weights)


def _rivals(found: list[Alternative]) -> Ints:
    return np.array([cut.rival for cut in found], np.int64)


def _moves(found: list[Alternative], theta: Floats) -> tuple[Ints, Ints, Floats]:
    """Where each λ is given, as triples of its number, the parameter and the value."""
    every = np.arange(len(theta))
    where = [every[cut.where] for cut in found]
    rows = np.repeat(np.arange(len(found)), [len(part) for part in where])
    values = np.concatenate([theta[:0], *(cut.values for cut in found)])
    return rows, np.concatenate([every[:0], *where]), values

"""Λ(θ) and its members, as users see them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lbtool.errors import InputError
from lbtool.model.vectors import read_vector
from lbtool.numerics import Floats
from lbtool.questions.identification import Identification
from lbtool.questions.instance import Instance
from lbtool.results.latents import moved_latents
from lbtool.routes.combinatorial import samples_of
from lbtool.routes.declaration import Declaration
from lbtool.routes.problem import Problem
from lbtool.separation.oracle import Alternative, Effort


def listed(labels: Sequence[Hashable], most: int = 12) -> str:
    more = f", ... ({len(labels)} in all)" if len(labels) > most else ""
    return ", ".join(map(str, labels[:most])) + more if len(labels) else "none"


@dataclass(frozen=True, eq=False, repr=False)
class ConfusingParameter:
    """A λ under which `rival` wins, or a limit of such λ.

    With a question, `rival` overtakes an arm of the answer, or crosses the level.
    `information` is Σ rates·D(θ, λ, x) at the rates in question. In a Bound, `weight` is the dual
    weight of λ's constraint: its share of the bound.
    """

    rival: Hashable
    information: float
    weight: float | None
    _theta: Floats
    _alternative: Alternative
    _latents: Callable[[], list[tuple[str, float, float]]]

    @property
    def parameter(self) -> Floats:
        """λ, in the order of the structure's parameters."""
        return self._alternative.parameter(self._theta)

    def __repr__(self) -> str:
        weight = "" if self.weight is None else f", weight={self.weight:.6g}"
        values = np.array2string(self.parameter, precision=6, separator=", ", threshold=30)
        moves = [f"{name} {a + 0:.6g} -> {b + 0:.6g}" for name, a, b in self._latents()]
        latents = f"; {listed(moves)}" * bool(moves)
        return (
            f"ConfusingParameter(rival={self.rival!r}, parameter={values}, "
            f"information={self.information:.6g}{weight}{latents})"
        )


def labelled(
    declaration: Declaration, instance: Instance, cut: Alternative, weight: Any = None
) -> ConfusingParameter:
    rival = instance.label(instance.regions.arm(cut.rival))
    latents = partial(moved_latents, declaration, instance, cut)
    return ConfusingParameter(rival, float(cut.information), weight, instance.theta, cut, latents)


@dataclass(frozen=True, eq=False, repr=False)
class ConfusingSet:
    """Λ(θ): the λ in Θ that equal θ on `pinned`, where one of `rivals` beats `optimal`.

    If the arms are given by constraints, `rivals` has only those among the best arms with and
    without each item. For a question of pure exploration, `optimal` holds the answer, nothing is
    pinned, and `rivals` are the arms that can make the answer wrong.
    """

    optimal: tuple[Hashable, ...]
    pinned: tuple[Hashable, ...]
    rivals: tuple[Hashable, ...]
    _problem: Problem
    _declaration: Declaration

    @property
    def _arms(self) -> tuple[Hashable, ...]:
        return self._problem.route.signature.arms

    @property
    def _is_empty(self) -> bool:
        if self.rivals or self._declaration.choice is None:
            return not self.rivals
        return self.nearest({}) is None

    def nearest(self, rates: Any) -> ConfusingParameter | None:
        """The λ that these rates tell from θ least well, or None if Λ(θ) is empty.

        If the arms are given by constraints, `rates` maps some of them to their rates.
        """
        if self._declaration.choice is not None:
            weights = samples_of(self._problem.instance, rates)
        else:
            values = read_vector(rates, self._arms, "rates", "arm")
            if values[x := values.argmin()] < 0:
                raise InputError(
                    f"rates[{self._arms[x]!r}] is {values[x]:g}; it cannot be negative."
                )
            weights = self._problem.samples(values)
        least = self._problem.nearest_at(weights, Effort.EXHAUSTIVE)
        return least and labelled(self._declaration, self._problem.instance, least)

    def __repr__(self) -> str:
        if isinstance(question := self._problem.instance.question, Identification):
            return (
                f"Confusing set of {question.asked!r}{': empty' * self._is_empty}\n"
                f"  answer:                      {listed(self.optimal)}\n"
                f"  arms that can make it wrong: {listed(self.rivals)}"
            )
        winners = {*self.optimal, *self.rivals}
        last = f"  arms that cannot:    {listed([x for x in self._arms if x not in winners])}"
        if self._declaration.choice is not None:
            last = "  Only the best arm with, or without, each item is listed as a rival."
        elif self._declaration.caveat:
            last = "  Only the arms that the structure's formula needs are listed."
        return "\n".join(
            [
                "Confusing set: empty" if self._is_empty else "Confusing set",
                f"  optimal arms:        {listed(self.optimal)}",
                f"  pinned parameters:   {listed(self.pinned)}",
                f"  rivals that can win: {listed(self.rivals)}",
                last,
            ]
        )

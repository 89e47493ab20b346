"""What a derivation has so far: the means and gaps as formulas, and what it has assumed.

Θ's equations are solved first, so that quantities which are equal on Θ have one reduced form.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
import sympy

from lbtool.formulas.branches import Branches, UndefinedError
from lbtool.formulas.closed_form import NoClosedFormError
from lbtool.formulas.determinants import length
from lbtool.formulas.divergence import Divergence
from lbtool.formulas.exact_model import expression
from lbtool.formulas.notation import number
from lbtool.formulas.point import Point
from lbtool.formulas.relations import (
    MOST_SIMPLIFIED,
    Assumptions,
    Relation,
    collected,
    is_rational,
    tidy,
)
from lbtool.formulas.vocabulary import Vocabulary
from lbtool.model.compiled import AT_MOST, BELOW, EQUAL
from lbtool.numerics import Floats
from lbtool.questions.instance import Instance
from lbtool.questions.regret import REGRET


class Move(NamedTuple):
    """λ_p = `target`. With a `side` of 1 or -1, θ_p stays if it is already on that side of it."""

    parameter: int
    target: Any
    side: int = 0


@dataclass(frozen=True, eq=False)
class Candidate:
    """A λ as a function of θ, which is confusing wherever θ meets `requires`."""

    moves: tuple[Move, ...]
    requires: tuple[Relation, ...] = ()


class Derivation(Assumptions):
    def __init__(self, vocabulary: Vocabulary, instance: Instance, point: Point) -> None:
        super().__init__(point)
        self.vocabulary, self.instance, self.theta = vocabulary, instance, instance.theta
        self.notation, self.signature = vocabulary.notation, vocabulary.notation.signature
        self.size = float(np.abs(self.theta).max()) or 1.0
        symbols = list(self.notation.symbols)
        self.equations = vocabulary.eliminated(self, vocabulary.hidden, symbols[::-1])
        self.means = [self.equations.reduced(symbol) for symbol in symbols]
        # A mean is shown by its own symbol, unless the chosen latent variables replace it.
        self._kept = {
            symbol: mean
            for symbol, mean in zip(symbols, self.means, strict=True)
            if mean.free_symbols.isdisjoint(vocabulary.latents)
        }
        self._names = {mean: s for s, mean in reversed(self._kept.items()) if not mean.is_number}
        self.caveats: list[str] = []
        self.is_curved = False
        # What a play of each arm costs, and how far each rival is from winning.
        self.costs: list[Any] = []
        self.deficits: list[Any] = []
        # C as the value of the dual program, which is sometimes the shorter way to write it.
        self.dual_value: Any = None
        self.seen_by = self._observations()
        self.cross_terms = self._correlations()

    def record(self, relation: Relation, sides: tuple[Any, Any] | None = None) -> None:
        """Where it is enough that means keep their order, or terms their sign, say that."""
        terms = sympy.Add.make_args(relation.slack)
        if relation.sense == AT_MOST and (chain := self._nested(terms)):
            for lesser, greater in pairwise(chain):
                self.assume(tidy(greater - lesser))
        elif (
            relation.sense != EQUAL
            and len(terms) > 1
            and not (is_rational(relation.slack) or relation.slack.has(Divergence, sympy.log))
            and all(self.point.sign(term) > 0 for term in terms)
        ):
            for term in terms:
                self.assume(term, BELOW)
        else:
            super().record(relation, sides)

    def _nested(self, terms: tuple[Any, ...]) -> list[Any] | None:
        """d(a, b) ≥ d(c, e) if a, c, e and b are in order. Those, rising, if the terms say so."""
        if len(terms) != 2:
            return None
        greater, lesser = sorted(terms, key=self.point, reverse=True)
        outer, inner = sympy.fraction(-greater / lesser)
        if not (isinstance(outer, Divergence) and type(outer) is type(inner)):
            return None
        if not all(isinstance(part, Divergence) or part == 1 for part in sympy.fraction(greater)):
            return None
        chain = [outer.args[0], *inner.args, outer.args[1]]
        for ordered in (chain, chain[::-1]):
            if all(self.point.sign(tidy(b - a)) >= 0 for a, b in pairwise(ordered)):
                return ordered
        return None

    def shown(self, reduced: Any) -> Any:
        """The shortest way that is known to write a reduced expression."""
        return self._names.get(reduced) or collected(reduced, self.point)

    def mean(self, p: int) -> Any:
        symbol = self.notation.symbols[p]
        return symbol if symbol in self._kept else self.shown(self.means[p])

    def set_rewards(self, rewards: Sequence[Any], arms: Any = slice(None)) -> None:
        """Work out the costs and the deficits, and assume that the answer stays the same.

        Under regret it is enough that the optimal ones among these `arms` do.
        """
        regions, rewards = self.instance.regions, self.compared(rewards)
        self.best = self.equations.reduced(rewards[int(self.instance.optimal.argmax())])
        for winner, beaten in zip(regions.winners, regions.beaten[:, 0], strict=True):
            written = tidy(rewards[beaten] - rewards[winner] + number(regions.margin))
            options = [collected(self.equations.reduced(written), self.point)]
            if written.free_symbols.isdisjoint(self.equations.solved.keys() - self._kept.keys()):
                options.insert(0, collected(written, self.point))
            self.deficits.append(min(options, key=lambda deficit: length([deficit])))
        for r in np.arange(len(self.deficits))[arms]:
            self.assume(self.deficits[r], BELOW if self.instance.deficits[r] else EQUAL)
        is_regret = self.instance.question == REGRET
        self.costs = self.deficits if is_regret else [sympy.S.One] * len(self.instance.gaps)
        for deficit in self.deficits if regions.margin else ():
            # No other arm becomes a right answer, which might be a cheaper one.
            self.assume(tidy(deficit - 2 * number(regions.margin)), BELOW)

    def compared(self, rewards: Sequence[Any]) -> list[Any]:
        """The arms' rewards, followed by the level if there is one."""
        level = self.instance.regions.level
        return [*rewards] + ([] if level is None else [number(level)])

    def _observations(self) -> list[dict[int, Any]]:
        """For each parameter, the arms that sample it and how often."""
        exact, seen_by = self.vocabulary.exact, [dict[int, Any]() for _ in self.theta]
        observations = exact.model.signature.observations
        for (arm, p), weight in observations.constant.todok().items():
            seen_by[p][int(arm)] = number(weight)
        branches = Branches(self, self.equations.solved)
        for arm, p, tree in observations.dependent:
            try:
                weight = tidy(branches.value(expression(tree, exact.columns)))
            except UndefinedError as error:
                raise NoClosedFormError(f"in observes, {error} at theta") from None
            if self.sign(weight):
                seen_by[p][arm] = seen_by[p].get(arm, 0) + self.shown(weight)
        return seen_by

    def _correlations(self) -> dict[int, dict[tuple[int, int], Any]]:
        """For each arm, the coefficients of δ_p δ_q in D, over the pairs that are not pinned.

        The noise of a mean is less once those seen with it are known, which `seen_by` counts as
        further samples.
        """
        if (coupling := self.signature.coupling) is None:
            return {}
        terms: dict[int, dict[tuple[int, int], Any]] = defaultdict(dict)
        inverses = {}
        for arm in range(len(self.instance.gaps)):
            if (seen := tuple(coupling.precision(arm)[0].tolist())) not in inverses:
                block = [[number(coupling.covariance[p, q]) for q in seen] for p in seen]
                inverses[seen] = sympy.Matrix(block).to_DM().to_field().inv().to_Matrix()
            for (i, p), (j, q) in combinations(enumerate(seen), 2):
                if inverses[seen][i, j] and not self.instance.pinned[[p, q]].any():
                    terms[arm][p, q] = self.seen_by[p][arm] * inverses[seen][i, j]
            for i, p in enumerate(seen):
                self.seen_by[p][arm] *= inverses[seen][i, i] * number(coupling.covariance[p, p])
        return dict(terms)

    def samples(self, rates: Floats) -> Floats:
        """What `seen_by` makes of these rates."""
        weights = self.instance.weights(rates)
        return weights.diagonal() * self.notation.variances if weights.ndim == 2 else weights

    def assume_at_least(self, greater: Any, lesser: Any) -> None:
        slack = greater - lesser
        # One that is tight at θ is often an identity.
        if length([slack]) < MOST_SIMPLIFIED and not self.point.sign(slack):
            reduced = self.equations.reduced(slack)
            gaussian = self.signature.families.quadratic.all()
            if sympy.cancel(sympy.expand_func(reduced) if gaussian else reduced) == 0:
                return
        self.assume(slack, AT_MOST, (greater, lesser) if lesser != 0 else None)

    def step(self, move: Move) -> Any:
        return tidy(move.target - self.means[move.parameter])

    def direction(self, move: Move) -> int:
        """1 if the move takes place at θ, -1 if it does not, and 0 if θ is on the border."""
        sign = self.point.sign(self.step(move))
        return move.side * sign if move.side else abs(sign)

    def assume_order(self, move: Move) -> None:
        """The move keeps taking place, or not, and its divergence stays finite."""
        step, direction = self.step(move), self.direction(move)
        if direction:
            self.assume(self.point.sign(step) * step, BELOW if direction > 0 else AT_MOST)
        self.assume_finite(move)

    def assume_finite(self, move: Move) -> None:
        family = self.signature.families[move.parameter]
        for sign, end in ((1, family.low), (-1, family.high)):
            # A move that may stay put is never made towards the end behind it.
            if np.isfinite(end) and sign != move.side and self.direction(move) >= 0:
                room = tidy(sign * (move.target - number(end)))
                if self.point.sign(room) > 0:
                    self.assume(room, BELOW)

    def information(self, candidate: Candidate) -> dict[int, Any]:
        """D(θ, λ, x) for each arm x with a cost at which it is not zero."""
        terms = defaultdict(list)
        for move in candidate.moves:
            p, direction = move.parameter, self.direction(move)
            if direction < 0 or self.instance.pinned[p] or self.step(move) == 0:
                continue
            target = self.shown(move.target)
            if move.side and not direction:
                target = (sympy.Max if move.side > 0 else sympy.Min)(self.mean(p), target)
            for arm, samples in self.seen_by[p].items():
                if self.instance.costs[arm]:
                    terms[arm].append(samples * self.notation.between(p, self.mean(p), target))
        steps = {move.parameter: self.step(move) for move in candidate.moves}
        for arm, pairs in self.cross_terms.items():
            terms[arm] += [a * steps.get(p, 0) * steps.get(q, 0) for (p, q), a in pairs.items()]
        return {arm: total for arm, parts in terms.items() if (total := sympy.Add(*parts)) != 0}

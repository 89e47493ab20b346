"""The formulas that users hold."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import sympy

from lbtool.errors import LbtoolError
from lbtool.formulas.printing import Label, Page, text
from lbtool.numerics import Floats
from lbtool.reports.tables import latex_text

_SHOWN = 12


class NoClosedFormError(LbtoolError):
    """No formula was found around θ."""

    def __str__(self) -> str:
        return (
            f"no closed form was found at this theta: {self.args[0]}.\n"
            "Use structure.lower_bound(theta) for the number, or lbtool.verify to test a guess."
        )


@dataclass(frozen=True, eq=False, repr=False)
class ClosedForm:
    """The bound and optimal rates, in `arms` order, for the θ in Θ that meet `conditions`.

    The conditions are sufficient unless there are `caveats`, which say what was only checked
    numerically. `theta` is the point that the formulas were derived at. With a `question` the
    bound is T*, and the rates are samples per ln(1/δ).
    """

    value: Any
    rates: Any
    conditions: Any
    symbols: tuple[Any, ...]
    arms: tuple[Hashable, ...]
    theta: Floats
    caveats: tuple[str, ...]
    _labels: dict[Any, Label]
    question: Any = None

    def _explored(self) -> list[tuple[Hashable, Any]]:
        return [(arm, rate) for arm, rate in zip(self.arms, self.rates, strict=True) if rate != 0]

    def _relations(self) -> list[Any]:
        relations = sympy.And.make_args(self.conditions) - {sympy.true}
        return sorted(relations, key=lambda relation: (len(str(relation)), str(relation)))

    def to_latex(self) -> str:
        """An `aligned` environment, for math mode in a document that loads amsmath."""
        symbols = sympy.Tuple(self.value, self.rates, self.conditions).free_symbols
        page = Page(symbols, self._labels)
        bound, letter = ("C", "c") if self.question is None else ("T^*", "n")
        page.equation(rf"{bound}(\theta)", self.value)
        for arm, rate in self._explored():
            page.equation(rf"{letter}(\text{{{latex_text(arm)}}})", rate)
        for k, relation in enumerate(self._relations()):
            page.condition("and" if k else "if", relation)
        return page.aligned("(conditions not proved sufficient)" * bool(self.caveats))

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"

    def __repr__(self) -> str:
        relations = self._relations()
        bound, letter = ("C", "c") if self.question is None else ("T*", "samples")
        lines = [f"{bound} = {text(self.value)}"]
        lines += [f"{letter}({arm!r}) = {text(rate)}" for arm, rate in self._explored()]
        lines.append("for theta in the structure" + (" with" if relations else ""))
        lines += [f"  {text(relation)}" for relation in relations[:_SHOWN]]
        if len(relations) > _SHOWN:
            lines.append(f"  ... ({len(relations)} conditions in all)")
        lines += [f"where {symbol} is {label.in_text}" for symbol, label in self._labels.items()]
        return "\n".join(lines + [f"Caveat: {caveat}" for caveat in self.caveats])

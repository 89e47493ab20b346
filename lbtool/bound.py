"""The answer that users hold."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from lbtool.numerics import Floats
from lbtool.reports import explanation, plots, tables
from lbtool.results.certificate import Certificate
from lbtool.results.solution import Figures, Solution, frozen
from lbtool.results.storage import read_bound, write_bound

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Bound(Figures):
    """`value` ≤ C(θ) ≤ `upper`, with feasible `rates` that cost `upper`.

    With a `question` the bound is T*(θ), the rates are samples per ln(1/δ), and `answer` is the
    right answer that they confirm. Under regret both are None.
    """

    _solution: Solution = field(repr=False)

    @cached_property
    def certificate(self) -> Certificate:
        """The evidence for both ends; `certificate.check()` proves them again."""
        return Certificate(self._solution.evidence)

    def explain(self) -> str:
        """Which arms are explored and why, which constraints bind, and what the structure saves.

        Where μ is not θ or arms share observations, the last takes a solve of at most 10 seconds.
        """
        return explanation.explain(self._solution)

    def plot_confusing(self, ax: Axes | None = None, *, rewards: bool = False) -> Axes:
        """θ, and the means that each rival's heaviest confusing parameter moves.

        With `rewards`, the arms' rewards instead, which show the rival catching up.
        """
        return plots.confusing(self._solution, ax, rewards)

    def plot_rates(self, ax: Axes | None = None) -> Axes:
        """The rates: on the structure's graph or matrix if it has one, and else as bars."""
        return plots.rates(self._solution, ax)

    def to_frame(self) -> pd.DataFrame:
        """A row for each arm: its reward, gap and rate, and the regret that it costs.

        For T*, the last two are its samples per ln(1/δ), and their share.
        """
        return tables.frame(self._solution)

    def to_csv(self, path: str | PathLike[str]) -> None:
        tables.write_csv(self._solution, path)

    def to_latex(self) -> str:
        """A `tabular` of the explored arms, for a document that loads booktabs."""
        return tables.latex(self._solution)

    def save(self, path: str | PathLike[str]) -> None:
        """Write versioned JSON, with the certificate and the compiled structure."""
        write_bound(self._solution, path)

    @staticmethod
    def load(path: str | PathLike[str]) -> Bound:
        """Read a saved Bound. No code is run, and nothing is proved until `certificate.check()`."""
        return make_bound(read_bound(path))

    def __repr__(self) -> str:
        return tables.text(self._solution)

    def _repr_html_(self) -> str:
        return tables.html(self._solution)

    def __setstate__(self, state: dict[str, Any]) -> None:
        arrays = {name: frozen(state[name]) for name in ("rates", "theta", "gaps")}
        self.__dict__.update(state | arrays)


def make_bound(solution: Solution) -> Bound:
    figures = {one.name: getattr(solution, one.name) for one in fields(Figures)}
    return Bound(**figures, _solution=solution)


def rates_by_item(bound: Bound) -> Floats:
    return bound._solution.rates_by_item  # noqa: SLF001

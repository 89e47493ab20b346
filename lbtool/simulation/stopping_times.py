"""The result of `identify`."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from lbtool.numerics import Ints, Mask
from lbtool.policies.track_and_stop import TrackAndStop
from lbtool.reports.plots import new_axes
from lbtool.reports.tables import aligned, html_table
from lbtool.simulation.plots import legend
from lbtool.simulation.results import figure

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class StoppingTimes:
    """When each trial of a policy stopped, and what it answered.

    pulls: trials × arms, when each trial ended.
    answers: for each trial an arm or a frozenset of arms, and None if it reached `max_samples`.
    stopped, wrong: for each trial, whether it answered, and whether it answered wrongly.
    bound: T*(θ); NaN if it could not be computed.
    solver_failures: over all trials, the searches that failed.
    """

    policy: TrackAndStop
    arms: tuple[Hashable, ...]
    pulls: Ints
    answers: tuple[Any, ...]
    stopped: Mask
    wrong: Mask
    bound: float
    solver_failures: int

    def __post_init__(self) -> None:
        for array in (self.pulls, self.stopped, self.wrong):
            array.setflags(write=False)

    @property
    def samples(self) -> Ints:
        """The plays of each trial."""
        return self.pulls.sum(axis=1)

    @property
    def error_rate(self) -> float:
        """The share of the trials that gave a wrong answer."""
        return float(self.wrong.mean())

    def to_frame(self) -> pd.DataFrame:
        """A row for each trial: its samples, its answer, and whether it stopped and was wrong."""
        import pandas as pd

        columns = {"samples": self.samples, "answer": pd.Series(self.answers, dtype=object)}
        frame = pd.DataFrame(columns | {"stopped": self.stopped, "wrong": self.wrong})
        return frame.rename_axis("trial")

    def plot(self, ax: Axes | None = None) -> Axes:
        """The mean samples and the middle 80% of the trials at ln(1/δ), against T* ln(1/δ).

        Results for several δ can share the axes.
        """
        ax, level, name = new_axes(ax), -math.log(self.policy.delta), self.policy.threshold
        colour, label = "C0" if name == "proved" else "C1", f"{name} threshold"
        label += ", cut short at max_samples" * (not self.stopped.all())
        ax.plot([level, level], np.quantile(self.samples, [0.1, 0.9]), color=colour, alpha=0.5)
        handles, labels = ax.plot(level, self.samples.mean(), "o", color=colour), [label]
        if math.isfinite(self.bound):
            handles += ax.plot([0, level], [0, level * self.bound], "k-", linewidth=0.8, zorder=1)
            labels.append(f"T* ln(1/δ), with T* = {self.bound:.4g}")
        ax.set(xlabel="ln(1/δ)", ylabel="samples: mean, and middle 80% of trials")
        legend(ax, handles, labels)
        return ax

    def _summary(self) -> tuple[str, list[list[str]]]:
        policy, samples, trials = self.policy, self.samples, len(self.answers)
        title = f"Samples for {policy.question!r} at δ = {policy.delta:g} in {trials:,} "
        title += f"trial{'s' * (trials > 1)}; T* "
        least = figure(-self.bound * math.log(policy.delta))
        title += (
            "is unknown" if math.isnan(self.bound) else f"= {self.bound:.6g}, T* ln(1/δ) = {least}"
        )
        error = figure(samples.std(ddof=1) / math.sqrt(trials)) if trials > 1 else "-"
        cells = {
            "threshold": policy.threshold,
            "mean": figure(samples.mean()),
            "standard error": error,
            "median": figure(float(np.median(samples))),
            "most": figure(samples.max()),
            "wrong": f"{self.wrong.sum():,}",
            "unanswered": f"{trials - self.stopped.sum():,}",
        }
        return title, [list(cells), list(cells.values())]

    def __repr__(self) -> str:
        title, rows = self._summary()
        return f"{title}\n{aligned(rows)}"

    def _repr_html_(self) -> str:
        title, (header, *rows) = self._summary()
        return html_table(escape(title), header, rows, "")

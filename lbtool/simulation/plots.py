"""Pictures of runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lbtool.reports.plots import new_axes
from lbtool.simulation.statistics import Trials, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ARMS_SHOWN = 30


def regret(runs: Sequence[Trials], ax: Axes | None) -> Axes:
    ax, first = new_axes(ax), runs[0]
    handles, labels = [], [label(run) for run in runs]
    for run in runs:
        (line,) = ax.plot(run.times, run.mean)
        ax.fill_between(run.times, *run.interval, color=line.get_color(), alpha=0.2, linewidth=0)
        handles.append(line)
    if math.isfinite(first.bound):
        handles += ax.plot(first.times, first.bound * np.log(first.times), "k--", linewidth=1)
        labels.append(f"C(θ) ln t, with C(θ) = {first.bound:.4g}")
    ax.set(xscale="log", xlabel="round t", ylabel="mean regret, with 95% interval")
    legend(ax, handles, labels)
    return ax


def pulls(runs: Sequence[Trials], ax: Axes | None) -> Axes:
    ax, first = new_axes(ax), runs[0]
    means = np.array([run.pulls.mean(axis=0) for run in runs])
    asked = np.where(np.isfinite(first.rates), first.rates, 0) * math.log(first.times[-1])
    # An optimal arm has nearly all the pulls, and would dwarf the rest.
    worse = np.flatnonzero(first.gaps > 0)
    heights = np.maximum(means.max(axis=0), asked)[worse]
    shown = np.sort(worse[np.argsort(-heights)[: min(np.count_nonzero(heights), _MOST_ARMS_SHOWN)]])
    places, width = np.arange(len(shown)), 0.8 / len(runs)
    handles: list[Any] = [
        ax.bar(places - 0.4 + (i + 0.5) * width, row[shown], width) for i, row in enumerate(means)
    ]
    drawn = np.flatnonzero(means[:, shown].any(axis=1)).tolist()
    handles, labels = [handles[i] for i in drawn], [label(runs[i]) for i in drawn]
    if (explored := asked[shown] > 0).any():
        centres = places[explored]
        handles.append(ax.hlines(asked[shown][explored], centres - 0.45, centres + 0.45, "black"))
        labels.append("c(x, θ) ln T")
    names = [str(first.arms[arm]) for arm in shown]
    upright = len(names) * max(map(len, names), default=0) <= 50
    ax.set_xticks(places, names, rotation=0 if upright else 90, parse_math=False, usetex=False)
    noun = "item of no optimal arm" if first.by_item else "suboptimal arm"
    part = f" ({len(shown)} of {len(worse)})" if len(shown) < len(worse) else ""
    ax.set(xlabel=noun + part, ylabel=f"mean pulls at T = {first.times[-1]:.3g}")
    legend(ax, handles, labels)
    return ax


def legend(ax: Axes, handles: list[Any], labels: list[str]) -> None:
    """Label the artists too, so that runs drawn one after another share the legend."""
    for handle, name in zip(handles, labels, strict=True):
        # matplotlib hides a label that starts with an underscore.
        handle.set_label(" " + name if name.startswith("_") else name)
    drawn, names = ax.get_legend_handles_labels()
    unique = dict(zip(names, drawn, strict=True))
    for text in ax.legend(unique.values(), unique.keys()).get_texts() if unique else ():
        text.set(parse_math=False, usetex=False)

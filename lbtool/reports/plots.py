"""Pictures of bounds. matplotlib is loaded on the first call; users' labels stay text."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import compress, groupby
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

from lbtool.numerics import Floats, Ints
from lbtool.reports import layouts, tables
from lbtool.reports.wording import wording
from lbtool.results.confusing_set import ConfusingParameter
from lbtool.results.solution import Figures, Solution
from lbtool.tolerances import NOT_SHOWN

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_PLACES, _MOST_RIVALS = 36, 6
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_BEST, _IDLE = "#d55e00", "#f0f0f0"
_MARKERS = "sD^vPX"


def new_axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _ticks(
    axis: Any, labels: Sequence[Hashable], room: float = 50, most: int = _MOST_PLACES
) -> None:
    """Label the places 0, 1, ..., upright if that takes at most `room` characters."""
    places = range(0, len(labels), math.ceil(len(labels) / most))
    names = [str(labels[k]) for k in places]
    upright = len(names) * max(map(len, names)) <= room
    size = "medium" if len(names) <= 20 else "x-small"
    axis.set_ticks(places, names, rotation=0 if upright else 90, fontsize=size, **_AS_TEXT)


def _legend(ax: Axes, columns: int = 3) -> None:
    """Above the axes, where it hides no data."""
    if ax.get_legend_handles_labels()[0]:
        place: dict[str, Any] = {
            "loc": "lower right",
            "bbox_to_anchor": (1, 1),
            "borderaxespad": 0.1,
        }
        tight: dict[str, Any] = {"fontsize": "small", "columnspacing": 1.0, "handletextpad": 0.2}
        for text in ax.legend(ncols=columns, frameon=False, **place, **tight).get_texts():
            text.set(**_AS_TEXT)


def _foremost(importance: Floats) -> Ints:
    """The places to show, in order: all if they fit, and else the most important."""
    if len(importance) <= _MOST_PLACES:
        return np.arange(len(importance))
    order = np.argsort(-importance, kind="stable")
    return np.sort(order[: np.clip(np.count_nonzero(importance), 1, _MOST_PLACES)])


def _rewards_under(bound: Solution, one: ConfusingParameter) -> Floats:
    if bound.shape and np.array_equal(bound.instance.rewards, bound.theta):
        return one.parameter
    rewards, cut = bound.declaration.model.rewards, bound.cut_of(one)
    if not len(point := cut.point):
        entries = (entry for entry in bound.evidence["confusing"] if entry["rival"] == cut.rival)
        point = np.array(max(entries, key=lambda entry: float(entry["weight"]))["point"], float)
    return rewards.at(point)


def confusing(bound: Solution, ax: Axes | None, rewards: bool = False) -> Axes:
    ax, rivals = new_axes(ax), tables.heaviest_by_rival(bound)
    heaviest = [one for one, *_ in rivals[:_MOST_RIVALS]]
    drawn = [one for one in bound.confusing if one in heaviest]
    start, pinned, labels = bound.theta, bound.instance.pinned, bound.parameters
    if rewards:
        start, pinned = bound.instance.rewards, bound.instance.answer
        labels = bound.instance.signature.arms
    found = [_rewards_under(bound, one) if rewards else one.parameter for one in drawn]
    parameters = np.reshape(found, (len(drawn), len(start)))
    steps = np.abs(parameters - start)
    winners = [labels.index(one.rival) for one in drawn if rewards]
    moved = steps > NOT_SHOWN * steps.max(axis=1, keepdims=True)
    importance = (steps * moved).max(axis=0, initial=0)
    moved[range(len(winners)), winners] = True
    importance[[*winners, *np.flatnonzero(pinned)[: _MOST_PLACES // 4]]] = np.inf
    shown = _foremost(importance)
    theta, places, moved = start[shown], np.arange(len(shown)), moved[:, shown]
    fixed = "θ, optimal" if bound.question is None else "θ, in the answer"
    fixed = fixed if rewards else "θ, pinned"
    for where, colour, label in ((pinned, "black", fixed), (~pinned, "0.6", "θ")):
        if len(at := places[where[shown]]):
            ax.hlines(theta[at], at - 0.38, at + 0.38, colour, linewidth=2.5, label=label)
    # The λ that move the same mean stand side by side.
    sharing = np.maximum(moved.sum(axis=0), 1)
    offsets = (moved.cumsum(axis=0) - (sharing + 1) / 2) * 0.7 / sharing
    size = 6 if len(shown) <= 15 else 3.5
    for k, one in enumerate(drawn):
        at, ends = (places + offsets[k])[moved[k]], parameters[k, shown][moved[k]]
        name = tables.rival_name(bound, bound.cut_of(one).rival)
        label = f"λ for {name}" if bound.question else f"λ for rival {name}"
        (line,) = ax.plot(at, ends, _MARKERS[k], markersize=size, label=label, zorder=3)
        ax.vlines(at, theta[moved[k]], ends, line.get_color(), linewidth=size / 5)
    for k, winner in enumerate(winners):
        place = int(np.searchsorted(shown, winner))
        ring: dict[str, Any] = {"markersize": 2.2 * size, "fillstyle": "none", "color": "0.2"}
        label = "the rival itself" * (k == 0)
        ax.plot(place + offsets[k, place], parameters[k, winner], "o", label=label, **ring)
    level = start.max() if bound.question is None else bound.instance.regions.level
    if rewards and level is not None:
        ax.axhline(level, color="0.6", linestyle=":", linewidth=1, zorder=0)
    notes = [f"{len(shown)} of {len(pinned):,}"] * (len(shown) < len(pinned))
    notes += [f"the {len(drawn)} heaviest of {len(rivals):,} rivals"] * (len(drawn) < len(rivals))
    notes += ["no confusing parameter" + " found yet" * (bound.upper > 0)] * (not rivals)
    _ticks(ax.xaxis, [tables.short_name(bound, labels[p]) if rewards else labels[p] for p in shown])
    across, up = ("arm", "reward") if rewards else ("parameter", "mean")
    if not rewards and bound.instance.signature.families.cell.all():
        across, up = "experiment and outcome", "chance"
    ax.set(xlabel=across + f" ({'; '.join(notes)})" * bool(notes), ylabel=up)
    _legend(ax, 1 if bound.listing else 2 if bound.question else 3)
    return ax


def rates(bound: Solution, ax: Axes | None) -> Axes:
    ax, bound = new_axes(ax), _by_item(bound)
    if not 0 < bound.upper < math.inf:
        _bars(bound, ax)
    elif not bound.listing and (graph := layouts.graph_of(bound.declaration)):
        _on_graph(bound, graph, ax)
    elif matrix := layouts.matrix_of(bound.arms):
        _on_matrix(bound, *matrix, ax)
    else:
        _bars(bound, ax)
    return ax


def _by_item(bound: Solution) -> Solution:
    """Items take the place of arms that constraints give. Those of optimal arms have no gap."""
    if (listing := bound.listing) is None:
        return bound
    return replace(
        bound,
        arms=listing.items,
        rates=bound.rates_by_item,
        gaps=(~bound.optimal_items).astype(float),
    )


def _noun(bound: Solution) -> str:
    return "item" if bound.listing else "arm"


def _mark_best(bound: Solution, ax: Axes, x: Any, y: Any, size: float = 11, **style: Any) -> None:
    label = "in an optimal arm" if bound.listing else wording(bound).starred
    ax.plot(x, y, "*", color=_BEST, markersize=size, label=label, zorder=4, **style)


def _bars(bound: Solution, ax: Axes) -> None:
    optimal, importance = bound.starred, bound.rates.copy()
    importance[np.flatnonzero(optimal)[: _MOST_PLACES // 4]] = np.inf
    shown, words = _foremost(importance), wording(bound)
    heights = np.where(np.isfinite(bound.rates), bound.rates, 0)[shown]
    bars, positive = ax.bar(range(len(shown)), heights, 0.7), heights[heights > 0]
    if not len(positive):
        unsolved = "no finite rates" + (" were found" if bound.value < math.inf else " are enough")
        note = unsolved if bound.upper else f"{words.symbol}(θ) = 0: no arm is {words.explored}"
        ax.text(0.5, 0.5, note, ha="center", va="center", transform=ax.transAxes)
        ax.set(ylim=(0, 1), yticks=[])
    elif positive.max() > 300 * positive.min():
        ax.set_yscale("log")
    if len(shown) <= 12 and len(positive):
        labels = ["" if not bound.costs[x] else _short(bound.rates[x]) for x in shown]
        ax.bar_label(bars, labels, fontsize="small", padding=2)
        ax.margins(y=0.1)
    best = np.flatnonzero(optimal[shown])
    _mark_best(bound, ax, best, np.full(len(best), 0.04), transform=ax.get_xaxis_transform())
    _ticks(ax.xaxis, [bound.arms[x] for x in shown])
    used = np.count_nonzero(bound.rates)
    part = f" ({len(shown)} of {len(optimal):,}; {used:,} are {words.explored})"
    ax.set(xlabel=_noun(bound) + part * (len(shown) < len(optimal)), ylabel=words.axis)
    _legend(ax)


def _short(rate: float) -> str:
    return f"{rate:.0f}" if 1e3 <= rate < 1e5 else f"{rate:.3g}"


def _shades(bound: Solution, ax: Axes) -> Any:
    """Colours for the rates, with their bar. No rate is as pale as an arm that is not explored."""
    from matplotlib import cm, colormaps, colors

    positive = bound.rates[bound.rates > 0]
    most, least = positive.max(), max(positive.min(), positive.max() * NOT_SHOWN)
    scale = colors.LogNorm(least, most) if most > 100 * least else colors.Normalize(0, most)
    blues = colors.ListedColormap(colormaps["Blues"](np.linspace(0.25, 1, 256)))
    shades = cm.ScalarMappable(scale, blues.with_extremes(bad=_IDLE))
    ax.figure.colorbar(shades, ax=ax, label=wording(bound).axis, shrink=0.85)
    return shades


def _ink(shades: Any, rate: float) -> str:
    return "white" if rate > 0 and shades.norm(rate) > 0.45 else "black"


def _on_graph(bound: Solution, graph: nx.Graph, ax: Axes) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.transforms import ScaledTranslation

    places, shades = layouts.places_of(graph), _shades(bound, ax)
    width = 24.0 if len(graph) <= 20 else 80 / math.sqrt(len(graph))
    edges = [places[list(edge)] for edge in graph.edges]
    ax.add_collection(LineCollection(edges, colors="0.65", linewidths=1, zorder=1))
    fills, (x, y) = shades.to_rgba(np.ma.masked_equal(bound.rates, 0)), places.T
    ax.scatter(x, y, s=width**2, c=fills, edgecolors="0.5", linewidths=0.6, zorder=2)
    # An arm of an answer has a rate too, which its star must not hide.
    is_raised = bound.question is not None and len(graph) <= 20
    lift = ax.transData + ScaledTranslation(0, width * is_raised / 96, ax.figure.dpi_scale_trans)
    size = 0.7 * width / (1 + is_raised)
    _mark_best(bound, ax, x[bound.starred], y[bound.starred], size, transform=lift)
    below: dict[str, Any] = {"xytext": (0, -width / 2 - 2), "textcoords": "offset points"}
    below |= {"bbox": {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}}
    below |= {"fontsize": "small", "ha": "center", "va": "top", **_AS_TEXT}
    importance = np.where(bound.starred, np.inf, bound.rates)
    named = len(graph) if len(graph) <= 30 else min(5, np.count_nonzero(importance))
    for k in np.argsort(-importance, kind="stable")[:named]:
        ax.annotate(str(bound.arms[k]), (x[k], y[k]), **below)
        if bound.rates[k] and len(graph) <= 20:
            ink, rate = _ink(shades, bound.rates[k]), _short(bound.rates[k])
            ax.text(x[k], y[k], rate, color=ink, ha="center", va="center", fontsize="x-small")
    ax.margins(0.1)
    ax.set_axis_off()
    _legend(ax)


def _on_matrix(
    bound: Solution, rows: list[Hashable], columns: list[Hashable], arms: Ints, ax: Axes
) -> None:
    shades, side = _shades(bound, ax), max(arms.shape)
    cells = np.where(arms >= 0, bound.rates[arms], 0)
    fills = shades.to_rgba(np.ma.masked_equal(cells, 0))
    fills[arms < 0] = 0
    ax.imshow(fills, interpolation="nearest", aspect="auto")
    if side <= 40:
        ax.hlines(np.arange(1, len(rows)) - 0.5, -0.5, len(columns) - 0.5, "white", linewidth=0.8)
        ax.vlines(np.arange(1, len(columns)) - 0.5, -0.5, len(rows) - 0.5, "white", linewidth=0.8)
    best = np.argwhere((arms >= 0) & bound.starred[arms]) - 0.3 * (bound.question is not None)
    _mark_best(bound, ax, best[:, 1], best[:, 0], 11 if side <= 20 else 7, clip_on=False)
    for i, j in np.argwhere(cells) if side <= 10 else ():
        ink = _ink(shades, cells[i, j])
        ax.text(j, i, _short(cells[i, j]), color=ink, ha="center", va="center", fontsize="small")
    _ticks(ax.xaxis, columns, 40, 16)
    _ticks(ax.yaxis, rows, math.inf, 16)
    ax.set(xlabel=f"j, of the {_noun(bound)} (i, j)", ylabel="i")
    _legend(ax)


def path(bounds: Sequence[Figures], places: Floats, label: str, ax: Axes | None) -> Axes:
    """The line breaks where the bound may jump: where the answer changes, and at 0 and infinity."""
    ax, symbol = new_axes(ax), f"{wording(bounds[0]).symbol}(θ)"
    values, uppers = np.array([(bound.value, bound.upper) for bound in bounds]).T
    is_open = uppers > values * 1.01
    regular = (values > 0) & (values < math.inf) & ~is_open
    answers = (b.answer if b.question else set(compress(b.arms, b.gaps == 0)) for b in bounds)
    kinds = list(zip(regular, answers, strict=True))
    points = []
    for _, run in groupby(range(len(bounds)), kinds.__getitem__):
        points += [(places[k], values[k]) for k in run if regular[k]] + [(math.nan, math.nan)]
    (line,) = ax.plot(*np.transpose(points), marker=".", markersize=5)
    colour, ends = line.get_color(), np.concatenate([values, uppers])
    ends = ends[(ends > 0) & (ends < math.inf)]
    span = (ends.min(), ends.max()) if len(ends) else (0, 1)
    ax.update_datalim(list(zip((places.min(), places.max()), span, strict=True)))
    if 0 < 30 * span[0] < span[1]:
        ax.set_yscale("log")
    elif ax.get_yscale() == "linear":
        ax.update_datalim([(places[0], 0)])
        line.sticky_edges.y.append(0)
    ax.autoscale_view()
    if not len(ends):
        ax.set_yticks([])
    if is_open.any():
        # An end at 0 or at infinity runs off the axes.
        ax.set_ylim(ax.get_ylim())
        low, high = np.clip([values[is_open], uppers[is_open]], *ax.get_ylim())
        ax.vlines(places[is_open], low, high, colour, alpha=0.4, linewidth=3, label="open bracket")
    edges = ((f"{symbol} = 0", uppers == 0, 0, "v"), (f"{symbol} = ∞", values == math.inf, 1, "^"))
    for name, where, edge, marker in edges:
        if where.any():
            style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
            heights = np.full(where.sum(), edge)
            ax.plot(places[where], heights, marker, color=colour, ms=5, label=name, **style)
    ax.set_xlabel(label, **_AS_TEXT)
    ax.set_ylabel(symbol)
    _legend(ax)
    return ax

"""A Bound as text, HTML, LaTeX, CSV and a DataFrame. Users' labels stay text in each."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from html import escape
from itertools import groupby
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from lbtool.documents import replacing
from lbtool.errors import InputError
from lbtool.reports.wording import answer_text, contest_text, wording
from lbtool.results.confusing_set import ConfusingParameter, listed
from lbtool.results.solution import Solution
from lbtool.solving.bracket import Status
from lbtool.tolerances import PRINTED_AS_ONE

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 25
_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}
)


def _header(bound: Solution) -> tuple[str, ...]:
    return ("arm", "reward", "gap", *wording(bound).columns)


def _columns(bound: Solution) -> np.ndarray:
    spent = np.where(bound.costs > 0, bound.rates, 0) * bound.costs
    if bound.question is not None:
        spent = spent / bound.upper if 0 < bound.upper < math.inf else np.full(len(spent), np.nan)
    return np.column_stack([bound.instance.rewards[: len(spent)], bound.gaps, bound.rates, spent])


def _outward(number: float, rounding: str) -> str:
    if not math.isfinite(number):
        return "inf"
    return f"{float(Context(prec=8, rounding=rounding).plus(Decimal(repr(number)))):.8g}"


def _claim(bound: Solution) -> tuple[str, ...]:
    """The bound to the digits that the bracket settles, or else both ends, rounded outwards."""
    closed = bound.value == bound.upper or bound.upper - bound.value <= PRINTED_AS_ONE * bound.value
    if closed:
        return (f"{bound.value:.6g}",)
    return _outward(bound.value, ROUND_FLOOR), _outward(bound.upper, ROUND_CEILING)


def _question(bound: Solution) -> str:
    return textwrap.shorten(repr(bound.question), 80, placeholder=" ...])")


def heading(bound: Solution) -> list[str]:
    claim, name = _claim(bound), f"{wording(bound).symbol}(theta)"
    lines = [
        f"{name} = {claim[0]}" if len(claim) == 1 else f"{claim[0]} <= {name} <= {claim[1]}",
        f"method: {bound.method}, status: {bound.status}",
    ]
    if bound.question is not None:
        lines.insert(1, f"question: {_question(bound)}, answer: {answer_text(bound)}")
    if bound.status != Status.CONVERGED:
        lines.append(f"reason: {bound.reason}")
    return lines


def heaviest_by_rival(bound: Solution) -> list[tuple[ConfusingParameter, float, int]]:
    """Each rival's heaviest λ, with the weight and the number of all its λ; the heaviest first."""
    pairs = zip(bound.cuts, bound.confusing, strict=True)
    groups = [[one for _, one in group] for _, group in groupby(pairs, lambda pair: pair[0].rival)]
    rivals = [(group[0], sum(one.weight or 0.0 for one in group), len(group)) for group in groups]
    return sorted(rivals, key=lambda rival: -rival[1])


def rival_name(bound: Solution, rival: int) -> str:
    if bound.question is not None:
        return contest_text(bound, rival)
    return short_name(bound, bound.instance.label(rival))


def short_name(bound: Solution, arm: Hashable) -> str:
    """An arm that constraints give goes by the items that it adds to the leader, and drops."""
    if bound.listing is None:
        return str(arm)
    added, dropped = bound.listing.changes(arm)
    parts = [
        f"{word} {listed(items, 4)}"
        for word, items in (("with", added), ("without", dropped))
        if items
    ]
    return f"[{'; '.join(parts) or 'the best'}]"


def _cells(bound: Solution, arms: np.ndarray) -> list[tuple[str, ...]]:
    columns = _columns(bound)
    return [
        (str(bound.arms[x]), *("-" if math.isnan(v) else f"{v + 0:.6g}" for v in columns[x]))
        for x in arms
    ]


def _shown(bound: Solution) -> tuple[list[tuple[str, ...]], str]:
    """The rows worth showing, and a note on the others."""
    count, remark = len(bound.arms), "no other arm is explored" if bound.listing else ""
    remark += "samples are per ln(1/delta)" * (bound.question is not None)
    if count <= _MOST_ROWS:
        return _cells(bound, np.arange(count)), remark
    priority = np.where(bound.starred, np.inf, np.nan_to_num(_columns(bound)[:, -1], posinf=np.inf))
    arms = np.sort(np.argsort(-priority, kind="stable")[: min(_MOST_ROWS, (priority > 0).sum())])
    explored = int((bound.rates > 0).sum() - (bound.rates[arms] > 0).sum())
    note = f"{count - len(arms)} more arms, {explored or 'none'} of them {wording(bound).explored}"
    return _cells(bound, arms), "; ".join(filter(None, [note, remark]))


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join(map("  ".join, lines))


def html_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]], note: str) -> str:
    """The title and the note are HTML already."""

    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    head, body = line(header, "th"), "".join(line(row, "td") for row in rows)
    # Jupyter would otherwise typeset a label that holds dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{title}</p>'
        f"<table><thead>{head}</thead><tbody>{body}</tbody></table><p>{note}</p></div>"
    )


def text(bound: Solution) -> str:
    rows, note = _shown(bound)
    return "\n".join([*heading(bound), "", aligned([_header(bound), *rows]), note]).rstrip()


def html(bound: Solution) -> str:
    first, *rest = map(escape, heading(bound))
    return html_table("<br>".join([f"<b>{first}</b>", *rest]), _header(bound), *_shown(bound))


def _math(number: str) -> str:
    mantissa, _, exponent = number.replace("inf", r"\infty").partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def latex_text(label: Hashable) -> str:
    """A label as LaTeX text, without the quotes that Python puts on strings in a tuple."""
    if isinstance(label, tuple):
        return f"({', '.join(map(latex_text, label))})"
    return str(label).translate(_LATEX)


def latex(bound: Solution) -> str:
    arms = np.flatnonzero(bound.starred | (bound.rates > 0))
    claim = [_math(end) for end in _claim(bound)]
    total = claim[0] if len(claim) == 1 else f"[{claim[0]}, {claim[1]}]"
    body = [
        " & ".join([latex_text(bound.arms[x]), *(f"${_math(cell)}$" for cell in row[1:])]) + r" \\"
        for x, row in zip(arms, _cells(bound, arms), strict=True)
    ]
    if len(arms) < len(bound.arms) or bound.listing:
        body.append(r"all others & & & $0$ & $0$ \\")
    columns, last = r"$c(x,\theta)$ & $c(x,\theta)\Delta(x)$", rf"$C(\theta)$ & & & & ${total}$"
    if bound.question is not None:
        columns, last = r"Samples per $\ln(1/\delta)$ & Share", rf"$T^*(\theta)$ & & & ${total}$ &"
    return "\n".join(
        [
            r"\begin{tabular}{lrrrr}",
            r"\toprule",
            rf"Arm $x$ & $\mu(x,\theta)$ & $\Delta(x)$ & {columns} \\",
            r"\midrule",
            *body,
            r"\midrule",
            rf"{last} \\",
            r"\bottomrule",
            r"\end{tabular}",
            "",
        ]
    )


def frame(bound: Solution) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(_columns(bound), index=_index(bound.arms), columns=list(_header(bound)[1:]))


def _index(labels: Sequence[Hashable]) -> pd.Index:
    import pandas as pd

    # pandas would read tuples of pairs as an array of three dimensions.
    has_tuples = any(isinstance(label, tuple) for label in labels)
    flat = np.fromiter(labels, object, len(labels)) if has_tuples else labels
    return pd.Index(flat, name="arm", tupleize_cols=False)


def _inert(label: Hashable) -> Hashable:
    """A spreadsheet would run text that starts like a formula."""
    is_live = isinstance(label, str) and label.lstrip().startswith(tuple("=+-@"))
    return f"'{label}" if is_live else label


def write_csv(bound: Solution, path: str | PathLike[str]) -> None:
    table = frame(bound).set_axis(_index(list(map(_inert, bound.arms))))
    # pandas also takes buffers and URLs, which are not files to replace.
    is_file = isinstance(path, str | PathLike) and "://" not in str(path)
    try:
        with replacing(path) if is_file else nullcontext(path) as draft:
            table.to_csv(draft)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}.") from None

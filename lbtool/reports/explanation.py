"""A Bound in words: which arms are explored and why, what binds, and what the structure saves."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from lbtool.errors import LbtoolError
from lbtool.numerics import Floats, Ints
from lbtool.reports import tables
from lbtool.reports.binding_constraints import barred, binding_at, each_once, in_proofs, switched
from lbtool.reports.savings import comparisons
from lbtool.reports.wording import answer_text, wording
from lbtool.results.confusing_set import listed
from lbtool.results.latents import moved_latents
from lbtool.results.solution import Solution
from lbtool.separation.oracle import Alternative
from lbtool.solving.bracket import Status
from lbtool.tolerances import CONFIRMED_MISS, MINOR_REASON, NOT_SHOWN

_MOST_LINES, _MOST_NAMES, _WIDTH = 10, 6, 96


class Text(str):
    """A string that a notebook or a prompt shows as it prints."""

    def __repr__(self) -> str:
        return str(self)


def explain(bound: Solution) -> Text:
    (record, trouble), explored = _evidence(bound), wording(bound).explored
    sections = {
        **({"Best": _best(bound)} if bound.question is None else {"Answer": _answer(bound)}),
        explored.capitalize(): _explored(bound),
        "Items": _items(bound),
        f"Not {explored}": _unexplored(bound, record),
        "Confusing parameters": _confusing(bound),
        "What binds": _binding(bound, record, trouble),
        "Without the structure": comparisons(bound),
    }
    lines = tables.heading(bound)
    for title, sentences in sections.items():
        if wrapped := [_wrapped(sentence) for sentence in sentences]:
            lines += ["", title, *wrapped]
    return Text("\n".join(lines))


def _wrapped(sentence: str) -> str:
    return textwrap.fill(
        sentence,
        _WIDTH,
        initial_indent="  ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _evidence(bound: Solution) -> tuple[dict[str, Any] | None, str]:
    """The certificate's record, unless that would build the model of a catalog structure."""
    if bound.declaration.blueprint is not None and bound.shape:
        return None, ""
    try:
        _ = bound.declaration.model
        return bound.evidence, ""
    except LbtoolError as error:
        return None, f"The constraints cannot be named: {error}"


def _arms(bound: Solution, positions: Iterable[int]) -> str:
    labels = [tables.short_name(bound, bound.instance.label(x)) for x in positions]
    return f"arm{'s' * (len(labels) > 1)} {listed(labels, _MOST_NAMES)}"


def _rivals(bound: Solution, rivals: Iterable[int], noun: str, most: int = _MOST_NAMES) -> str:
    names = [tables.rival_name(bound, rival) for rival in rivals]
    return f"{noun}{'s' * (len(names) > 1)} {listed(names, most)}"


def _entry(bound: Solution, position: int) -> str:
    label = bound.parameters[position]
    return f"theta[{','.join(map(str, label)) if isinstance(label, tuple) else label}]"


def _best(bound: Solution) -> Iterator[str]:
    instance = bound.instance
    alone = instance.pinned & ~instance.signature.families.cell
    pinned = [_entry(bound, p) for p in np.flatnonzero(alone).tolist()]
    laws = instance.signature.experiments.items()
    pinned += [f"the law of experiment {name}" for name, cells in laws if instance.pinned[cells[0]]]
    learnt = f"pins {listed(pinned, _MOST_NAMES)} at no regret" if pinned else "reveals nothing"
    best = _arms(bound, np.flatnonzero(instance.optimal))
    if bound.listing:
        ties = np.count_nonzero(instance.optimal) - 1
        best = f"arm {bound.arms[0]}" + f" and {ties} more that are listed" * bool(ties)
    yield f"{best}, with reward {instance.rewards.max() + 0:.6g}. Optimal play {learnt}."
    if bound.listing:
        yield "Below, an arm in brackets is this one with some items and without others."


def _answer(bound: Solution) -> Iterator[str]:
    yield (
        f"{answer_text(bound)}. A policy that errs with chance at most delta needs about "
        "T* ln(1/delta) samples to give a right answer, as delta goes to 0."
    )
    if bound.status == Status.CONVERGED and bound.instance.answers.count > 1:
        yield "Other answers are right too, and none of them takes fewer samples."


def _items(bound: Solution) -> Iterator[str]:
    if (listing := bound.listing) is None or not 0 < bound.upper < math.inf:
        return
    others, rates = ~bound.optimal_items, bound.rates_by_item
    order = np.argsort(-rates, kind="stable")[: np.count_nonzero(rates)]
    for i in order[:_MOST_LINES].tolist():
        yield f"item {listing.items[i]}: in {rates[i]:.4g} ln T plays."
    if len(rest := order[_MOST_LINES:]):
        yield f"{len(rest):,} more outside the optimal arms, each in at most {rates[rest[0]]:.4g}."
    if idle := [listing.items[i] for i in np.flatnonzero(others & (rates == 0))]:
        yield f"In no optimal or explored arm: {listed(idle, _MOST_NAMES)}."


def _information(bound: Solution, arms: Ints, samples: Floats, cut: Alternative) -> Floats:
    """D(θ, λ, x) for these arms, whose rows of samples are given."""
    if coupling := bound.instance.signature.coupling:
        return coupling.information((cut.parameter(bound.theta) - bound.theta)[None])[0, arms]
    families = bound.instance.signature.families
    divergences = families.divergence(bound.theta[cut.where], cut.values, cut.where)
    return samples[:, cut.where] @ np.where(np.isfinite(divergences), divergences, 0)


def _explored(bound: Solution) -> Iterator[str]:
    if bound.upper == 0:
        is_regret = bound.question is None
        why = "regret can grow more slowly than ln T" if is_regret else "the answer cannot be wrong"
        yield f"No arm: {why}."
        return
    if bound.upper == math.inf:
        is_hopeless = bound.status == Status.UNLEARNABLE
        yield "No finite rates are enough." if is_hopeless else "No feasible rates were found yet."
        return
    if bound.status != Status.CONVERGED:
        yield "The bracket is open: these rates are enough, but others may be cheaper."
    spent, words = bound.rates * bound.costs, wording(bound)
    order = np.argsort(-spent, kind="stable")[: np.count_nonzero(spent)]
    shown, rest = np.sort(order[:_MOST_LINES]), order[_MOST_LINES:]
    samples = bound.instance.samples[shown].toarray()
    parts: dict[Any, Floats] = defaultdict(lambda: np.zeros(len(shown)))
    for confusing, cut in zip(bound.confusing, bound.cuts, strict=True):
        parts[cut.rival] += (confusing.weight or 0.0) * _information(bound, shown, samples, cut)
    rivals, shares = list(parts), np.reshape(list(parts.values()), (-1, len(shown)))
    for x, share in zip(shown, shares.T, strict=True):
        reasons = np.flatnonzero(share > MINOR_REASON * share.sum())
        against = _rivals(
            bound, [rivals[k] for k in reasons], "rival", 2 if bound.listing else _MOST_NAMES
        )
        why = f", to rule out {against}" if len(reasons) else ""
        yield (
            f"{_arms(bound, [x])}: {bound.rates[x]:.4g} {words.unit}, "
            f"{_percent(spent[x] / bound.upper)} of the {words.total}{why}."
        )
    if len(rest):
        part = _percent(spent[rest].sum() / bound.upper)
        yield f"{len(rest):,} more, with {part} of the {words.total}."


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.005 else "under 1%"


def _unexplored(bound: Solution, record: dict[str, Any] | None) -> Iterator[str]:
    if bound.upper == math.inf or bound.listing:
        return
    idle = (bound.costs > 0) & (bound.rates == 0)
    if bound.question is not None:
        if bound.upper and idle.any():
            yield f"{_arms(bound, np.flatnonzero(idle))}: the samples of other arms tell enough."
        return
    hopeless = np.full(len(idle), bound.upper == 0)
    if record is not None:
        hopeless[list(barred(record["leaves"]))] = True
    elif bound.shape:
        hopeless = ~np.isin(np.arange(len(idle)), bound.shape.rivals(bound.instance))
    if (arms := np.flatnonzero(idle & hopeless)).size:
        yield f"{_arms(bound, arms)}: cannot be best while the pinned means stay as they are."
    if (arms := np.flatnonzero(idle & ~hopeless)).size:
        yield f"{_arms(bound, arms)}: already ruled out by the samples of the explored arms."


def _confusing(bound: Solution) -> Iterator[str]:
    rivals = tables.heaviest_by_rival(bound)
    for confusing, weight, count in rivals[:_MOST_LINES]:
        parameter = confusing.parameter
        steps = np.abs(parameter - bound.theta)
        shown = np.count_nonzero(steps > NOT_SHOWN * steps.max())
        moved = np.argsort(-steps, kind="stable")[:shown]
        moves = [
            f"{_entry(bound, p)} {_move(bound.theta[p], parameter[p])}"
            for p in np.sort(moved[:4]).tolist()
        ]
        more = f" and {len(moved) - 4:,} more" if len(moved) > 4 else ""
        share = f"weight {weight:.4g}" if weight < math.inf else "which no arm detects"
        among = f" over {count} parameters, the heaviest" if count > 1 else ""
        change = ", ".join(moves) + more if moves else "only latent variables move"
        cut = bound.cut_of(confusing)
        latents = moved_latents(bound.declaration, bound.instance, cut)
        if not (moves or latents) and bound.question is not None:
            change = "theta itself, which is a limit of such parameters"
        through = listed([f"{name} {_move(start, end)}" for name, start, end in latents], 4)
        rival = tables.rival_name(bound, cut.rival)
        yield f"rival {rival}, {share}{among}: {change}" + (
            f"; through {through}." if latents else "."
        )
    if len(rivals) > _MOST_LINES:
        weight = sum(weight for _, weight, _ in rivals[_MOST_LINES:])
        yield f"{len(rivals) - _MOST_LINES:,} more rivals, of weight {weight:.4g} in all."


def _move(start: float, end: float) -> str:
    """To four digits, or as many as it takes to show the step."""
    step = abs(end - start)
    digits = max(4, 2 + math.ceil(math.log10(max(abs(start), abs(end)) / step)))
    return f"{start + 0:.{digits}g} -> {0 if abs(end) < CONFIRMED_MISS * step else end:.{digits}g}"


def _binding(bound: Solution, record: dict[str, Any] | None, trouble: str) -> Iterator[str]:
    if bound.shape and bound.confusing and bound.question is None:
        yield bound.shape.summary
    if record is None:
        yield from [trouble] * bool(trouble)
        return
    model = bound.declaration.model
    own = {"point": np.array(record["point"], float), "path": record["path"]}
    instance = replace(bound.instance, **own)
    tight: dict[int, list[str]] = defaultdict(list)
    cases: dict[int, list[str]] = defaultdict(list)
    for entry in record["confusing"]:
        rival, point, path = entry["rival"], np.array(entry["point"], float), entry["path"]
        tight[rival] += binding_at(model, instance, rival, point, path)
        cases[rival] += switched(model, instance, path)
    if tight and not any(tight.values()):
        yield "No constraint or bound is tight where a confusing parameter moves."
    yield from _grouped(bound, tight, "Tight for", "rival")
    yield from _grouped(bound, cases, "In another case than at theta for", "rival")
    leaves, brancher = record["leaves"], bound.declaration.general.brancher
    hopeless = barred(leaves)
    names = in_proofs(brancher, instance, leaves, hopeless)
    yield from _grouped(
        bound, names, "No win is possible for", "rival" if bound.question else "arm"
    )
    # A constraint can spare an arm its exploration without being tight at any binding λ.
    if not bound.shape and bound.upper < math.inf:
        regions, idle = instance.regions, set(np.flatnonzero(bound.rates == 0).tolist())
        spared = {r for r in regions.rivals.tolist() if regions.arm(r) in idle} - hopeless
        used = chain(*in_proofs(brancher, instance, leaves, spared).values())
        named = {*chain(*tight.values())}
        if others := [name for name in dict.fromkeys(used) if name not in named]:
            shown = listed(each_once(others), _MOST_NAMES)
            yield f"Also used to rule out the arms not {wording(bound).explored}: {shown}."


def _grouped(
    bound: Solution, names: dict[int, list[str]], opening: str, noun: str
) -> Iterator[str]:
    """A line for the names that all the arms share, then one for each other list of names."""
    common = set.intersection(*map(set, names.values())) if names else set()
    first = dict.fromkeys(next(iter(names.values()), []))
    shared = tuple(name for name in first if name in common)
    groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for arm in sorted(names):
        groups[shared].append(arm)
        groups[tuple(name for name in dict.fromkeys(names[arm]) if name not in common)].append(arm)
    lines = [(own, arms) for own, arms in groups.items() if own]
    for own, arms in lines[:_MOST_LINES]:
        yield f"{opening} {_rivals(bound, arms, noun)}: {listed(each_once(own), _MOST_NAMES)}."
    if rest := sum(len(arms) for _, arms in lines[_MOST_LINES:]):
        yield f"Likewise for {rest:,} more."

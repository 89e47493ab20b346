"""The exchange method: the master LP gives the lower end, and separation the upper end."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.numerics.jit import Overdue, until
from lbtool.questions.instance import Instance
from lbtool.separation.oracle import Alternative, Oracle, Query, Separation
from lbtool.solving.bracket import Bracket, Status
from lbtool.solving.columns import Columns
from lbtool.solving.faint import is_mostly_faint
from lbtool.solving.master import Master
from lbtool.solving.steadying import Steadying
from lbtool.tolerances import ACCUMULATED

Trail = Sequence[Alternative]
# Rounds in a row that may pass without the bracket narrowing.
_PATIENCE = 40
# The share of the regret that hedges the rates of a solve which was cut short.
_HEDGE = 0.1
_ROUNDING = "rounding errors keep the bracket from closing; centring and scaling the model may help"


def exchange(
    columns: Columns,
    oracle: Oracle,
    master: Master,
    query: Query,
    trail: Trail = (),
    guess: Floats | None = None,
) -> Bracket:
    """Bracket the bound. The `trail` of a nearby θ gives first cuts that are almost right, and
    so does a good `guess` of the rates."""
    instance, rtol, deadline = columns.instance, query.rtol, query.deadline
    master.restart(instance.costs, rtol)
    bracket, idle, steadying = Bracket.trivial(instance), 0, Steadying(rtol)
    rates = first_guess(instance) if guess is None else guess
    weights = instance.weights(rates)
    separation = _retraced(oracle, trail, deadline) or _search(oracle, weights, math.inf, deadline)
    while True:
        before, bracket = bracket, bracket.lowered(rates, columns.costs(rates), separation)
        if separation.found and not bracket.within(rtol):
            bracket = _raised(bracket, master, columns, separation.found, deadline)
        if query.progress:
            query.progress(min(bracket.value, bracket.upper), bracket.upper)
        if status := _closed(bracket, query) or (deadline.passed and Status.TIME_LIMIT):
            return bracket.ended(status)
        idle = 0 if _is_narrower(bracket, before) else idle + 1
        is_stuck = not separation.found and np.array_equal(rates, master.rates)
        if separation.obstacle or is_stuck or idle > _PATIENCE:
            return bracket.ended(Status.STALLED, separation.obstacle or _ROUNDING)
        width, costs = bracket.upper - bracket.value, columns.costs(master.rates)
        rates = steadying.rates(master.rates, costs, width, bool(separation.found))
        separation = _search(oracle, columns.weights(rates), 1 - rtol / 4, deadline)


def _search(oracle: Oracle, weights: Floats, cutoff: float, deadline: Deadline) -> Separation:
    try:
        with until(deadline):
            return oracle.separate(weights, cutoff, deadline)
    except Overdue as cause:
        return Separation([], 0.0, obstacle=str(cause))


def first_upper(instance: Instance, oracle: Oracle, deadline: Deadline) -> Bracket:
    """The upper end that a single search proves."""
    rates = first_guess(instance)
    separation = _search(oracle, instance.weights(rates), math.inf, deadline)
    return Bracket.trivial(instance).lowered(rates, instance.costs, separation)


def last_upper(columns: Columns, oracle: Oracle, master: Master, deadline: Deadline) -> Bracket:
    """The same at the master's last rates, with a little of every arm for the rivals it missed."""
    instance, guess = columns.instance, first_guess(columns.instance)
    rates = master.rates.copy()
    rates[: len(guess)] += guess * _HEDGE * (master.value or 1) / (guess @ instance.costs)
    separation = oracle.separate(columns.weights(rates), math.inf, deadline)
    return Bracket.trivial(instance).lowered(rates, columns.costs(rates), separation)


def _raised(
    bracket: Bracket, master: Master, columns: Columns, found: Trail, deadline: Deadline
) -> Bracket:
    """Give the master the most violated cuts, and take its value as the lower end."""
    instance = columns.instance
    batch = 20 + min(2 * len(instance.theta), 400)
    found = sorted(found, key=lambda cut: cut.information)
    information = columns.information(cuts := found[:batch], master)
    # Cuts that each bear on a few arms do not stand in for each other, and cost the master little.
    if len(found) > batch < len(instance.theta) and is_mostly_faint(information):
        information = columns.information(cuts := found[: (batch := len(instance.theta))], master)
    if not (is_seen := information.any(axis=1)).all():
        unseen = [(cuts[is_seen.argmin()], math.inf)]
        return replace(Bracket.trivial(instance), value=math.inf, binding=unseen)
    master.add_cuts(cuts, information)
    share = columns.solve(master, deadline)
    master.drop_slack_cuts(keep=batch)
    if (value := share * master.value) <= bracket.value:
        return bracket
    weights = share * master.weights
    binding = [(master.cuts[i], weights[i]) for i in np.flatnonzero(weights)]
    return replace(bracket, value=value, binding=binding)


def _closed(bracket: Bracket, query: Query) -> Status | None:
    if bracket.value == math.inf:
        return Status.UNLEARNABLE
    if bracket.upper == 0:
        return Status.NO_CONFUSING_PARAMETER
    is_settled = bracket.within(query.rtol) or bracket.value >= query.enough
    return Status.CONVERGED if is_settled else None


def _retraced(oracle: Oracle, trail: Trail, deadline: Deadline) -> Separation | None:
    """Make each cut of the trail again, at the weights that made it. This proves no bound."""
    groups: dict[int, list[Alternative]] = {}
    for cut in trail:
        groups.setdefault(id(cut.weights), []).append(cut)
    found = []
    with suppress(Overdue), until(deadline):
        for cuts in groups.values():
            found += oracle.nearest_for([cut.rival for cut in cuts], cuts[0].weights)
    return Separation(found, 0.0) if found else None


def _is_narrower(bracket: Bracket, before: Bracket) -> bool:
    rose = bracket.value > before.value * (1 + ACCUMULATED)
    return rose or bracket.upper < before.upper * (1 - ACCUMULATED)


def first_guess(instance: Instance) -> Floats:
    """Positive on every arm that has a cost, so that the first round already has an upper end.

    They are in the proportions of unrelated Gaussian arms, whatever the unit of the rewards.
    """
    regions, distances = instance.regions, instance.distances
    needs = np.tile((distances.max() / distances[regions.rivals]) ** 2, 2)
    arms = np.append(regions.winners[regions.rivals], regions.beaten[regions.rivals, 0])
    # The last place is the level's. An arm in many regions gets the root of its squared needs.
    most, squares = np.ones(len(instance.gaps) + 1), np.zeros(len(instance.gaps) + 1)
    np.maximum.at(most, arms, needs)
    np.add.at(squares, arms, (needs / most[arms]) ** 2)
    return (most * np.sqrt(np.maximum(squares, 1)))[:-1] * (instance.costs > 0)

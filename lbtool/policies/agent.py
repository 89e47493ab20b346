"""A policy in a user's own loop: choose an arm, report what was observed."""

from __future__ import annotations

import copy
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable
from os import PathLike
from typing import Any

import numpy as np

from lbtool.documents import read_array, read_document, write_document
from lbtool.errors import InputError
from lbtool.numerics import Floats, Ints
from lbtool.policies.arguments import whole_number
from lbtool.policies.belief import Belief
from lbtool.policies.history import Samples
from lbtool.policies.identity import digest
from lbtool.policies.items import ItemHistory
from lbtool.policies.settings import Settings, planner_of, reader_of, settings_of
from lbtool.policies.stopping import Stopping
from lbtool.policies.totals import read_totals
from lbtool.structure import Structure, new_solver

_LARGEST_BATCH = 10**7
# Counts stay exact in a double, with room for several samples a play.
MOST_ROUNDS = 10**14


class Agent:
    """A running policy. Get one from `policy.start(structure)` or `policy.resume(...)`."""

    def __init__(
        self, policy: Settings, structure: Structure, seed: int | np.random.Generator
    ) -> None:
        self._policy, self._structure = policy, structure
        self._start_solver()
        if not isinstance(seed, np.random.Generator):
            seed = np.random.default_rng(whole_number("seed", seed, 0))
        self._rng = np.random.default_rng(seed.integers(2**63, size=2))
        self._history = self._reader.empty_history()
        # The plays still owed by the current block, by arm, in the order of playing.
        self._owed: dict[int, int] = {}
        self._phase: str | None = None
        self._lapse: int | None = None

    def _start_solver(self) -> None:
        """A solver's warm start can pick among equally good rates, and cannot be saved or copied.
        So an agent drops it when it is saved or copied, and both then choose alike."""
        self._signature = new_solver(self._structure).signature
        self._reader = reader_of(self._structure)
        self._planner = planner_of(self._policy, self._structure)
        self._belief: Belief | None = None

    def __getstate__(self) -> dict[str, Any]:
        self._start_solver()
        rebuilt = ("_signature", "_reader", "_planner", "_belief")
        return {name: value for name, value in vars(self).items() if name not in rebuilt}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_solver()

    def __copy__(self) -> Agent:
        """It shares only what never changes."""
        return copy.deepcopy(self, {id(part): part for part in (self._policy, self._structure)})

    def __repr__(self) -> str:
        return f"<Agent of {self._policy} after {self._history.rounds} rounds>"

    @property
    def pulls(self) -> Ints:
        """How many plays of each arm have been reported, in `structure.arms` order.

        If constraints give the arms, this, `pending` and `rates` are by item.
        """
        return self._history.pulls.copy()

    @property
    def pending(self) -> Ints:
        """How many plays of each arm `choose_batch` has handed out that are not reported yet."""
        return self._history.pending.copy()

    @property
    def estimate(self) -> Floats | None:
        """The likeliest θ in Θ, in `structure.parameters` order; None until the data fix one.

        A parameter that no observation can tell has just one of its possible values.
        """
        return self._believed().estimate

    @property
    def leader(self) -> Hashable | None:
        """The best arm at the estimate, and of several that are listed the most played."""
        return self._believed().leader

    @property
    def rates(self) -> Floats | None:
        """c(x, θ) at the estimate, in `structure.arms` order; under `TrackAndStop`, those of T*."""
        return self._believed().rates

    @property
    def answer(self) -> Any:
        """None until a `TrackAndStop` stops. Then an arm or a frozenset of arms, for good."""
        arms = self._history.memory.get("answer")
        if arms is None or not isinstance(self._planner, Stopping):
            return None
        return self._planner.rule.question.labelled(np.isin(range(len(self.pulls)), arms))

    def _believed(self) -> Belief:
        if self._belief is None:
            solver = new_solver(self._structure)
            if isinstance(self._planner, Stopping):
                solver = solver.asking(self._planner.rule.question.asked)
            self._belief = Belief(solver, self._history)
        return self._belief

    @property
    def solver_failures(self) -> int:
        """How many decisions fell back on even exploration because the solver failed."""
        return self._history.solver_failures

    def choose(self) -> Hashable:
        """The arm to play. It stays the same until a play is reported, handed out or cancelled."""
        return self._reader.label(self._next())

    def choose_batch(self, n: int) -> list[Hashable]:
        """`n` arms, to play before any of them is observed.

        They are pending until they are reported or cancelled, so that later choices do not repeat
        their exploration.
        """
        n, batch = whole_number("n", n, 0, _LARGEST_BATCH), list[Hashable]()
        # An interrupted call hands out nothing, so it must leave nothing pending.
        before = copy.deepcopy(self._history)
        try:
            while len(batch) < n:
                arm = self._next()
                plays = min(self._owed[arm], n - len(batch))
                self._begin(arm, plays)
                batch += [self._reader.label(arm)] * plays
        except BaseException:
            self._history, self._owed = before, {}
            raise
        return batch

    def cancel(self, arms: Iterable[Hashable]) -> None:
        """Give up one pending play for each entry of `arms`, since its result will never come."""
        if isinstance(arms, str) or not isinstance(arms, Iterable):
            raise InputError(f"arms must be a list with an entry for each play, not {arms!r}.")
        cancelled = Counter(map(self._reader.position, arms))
        for arm, plays in cancelled.items():
            if plays > (pending := self._history.pending_of(arm)):
                raise InputError(
                    f"arm {self._reader.label(arm)!r} has {pending} pending play(s), "
                    f"so {plays} cannot be cancelled."
                )
        for arm, plays in cancelled.items():
            self._history.add_pending(arm, -plays)
        self._owed = {}

    def observe(self, arm: Hashable, observation: Any) -> None:
        """Report one play of `arm`, which need not be the arm that was chosen.

        `observation` is a number if the arm sees one parameter, None if it saw none, and otherwise
        a mapping from each parameter seen to its sample, or to a list of samples. A categorical
        experiment takes the place of a parameter, and its sample is the outcome.
        A refused observation changes nothing.
        """
        position = self._reader.position(arm)
        self._record(position, 1, self._reader.read(position, observation))

    def observe_totals(
        self, arm: Hashable, plays: int, totals: Any, *, counts: Any = None, squares: Any = None
    ) -> None:
        """Report many plays of `arm` at once. Refused totals change nothing.

        totals: in the shape of an observation, with the sum of each parameter's samples; for an
            experiment, a mapping from its outcomes to how often each occurred.
        counts: in the same shape, the numbers of those samples, where the plays do not tell them.
        squares: in the same shape, the sums of their squares, where the variance is unknown.
        """
        position = self._reader.position(arm)
        plays = whole_number("plays", plays, 0, MOST_ROUNDS)
        samples = read_totals(self._reader, position, plays, totals, counts, squares)
        if plays:
            self._record(position, plays, samples)

    def _next(self) -> int:
        if "answer" in self._history.memory:
            raise InputError(f"the agent has stopped, with the answer {self.answer!r}.")
        if not self._owed:
            history, failures = self._history, self.solver_failures
            block = self._planner.plan(history, self._rng)
            self._owed = dict(zip(block.arms.tolist(), block.plays.tolist(), strict=True))
            self._phase, self._lapse = block.phase, history.lapse
            if self.solver_failures > failures:
                warnings.warn(
                    f"the solver failed in round {history.rounds + 1}, so the least played "
                    f"arms are explored: {history.memory['failure']}",
                    stacklevel=3,
                )
        return next(iter(self._owed))

    def _begin(self, arm: int, plays: int) -> None:
        """Plays beyond those that the block owes end it."""
        owed = self._owed.get(arm, 0)
        self._history.begin(arm, plays, self._phase if plays <= owed else None)
        if plays > owed:
            self._owed = {}
        elif plays == owed:
            del self._owed[arm]
        else:
            self._owed[arm] -= plays

    def _record(self, arm: int, plays: int, samples: Samples) -> None:
        history = self._history
        if (unannounced := plays - history.pending_of(arm)) > 0:
            self._begin(arm, unannounced)
        history.record(arm, plays, samples)
        self._belief = None
        if self._lapse is not None and history.rounds >= self._lapse:
            self._owed = {}
        if isinstance(self._planner, Stopping) and "answer" not in history.memory:
            failures = self.solver_failures
            if (answer := self._planner.rule.look(history).answer) is not None:
                history.memory["answer"] = np.flatnonzero(answer).tolist()
            if self.solver_failures > failures:
                cause = history.memory["failure"]
                warnings.warn(f"the solver failed, which may delay the stop: {cause}", stacklevel=3)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state as JSON, for `policy.resume(structure, path)`."""
        content = {
            **self._identity(),
            **{name: held for name, held in vars(self._history).items() if held is not None},
            "owed": list(self._owed.items()),
            "phase": self._phase,
            "lapse": self._lapse,
            "rng": self._rng.bit_generator.state,
        }
        write_document(path, "agent", content)
        self._start_solver()

    def _identity(self) -> dict[str, Any]:
        """Θ is left out: the sums are as valid under other constraints."""
        signature = self._signature
        layout = [signature.arms, signature.parameters, signature.family.kind_name]
        seen: list[Any] = [signature.observations.constant, signature.observations.dependent]
        if signature.coupling:
            seen.append(signature.covariance)
        if (choice := new_solver(self._structure).declaration.choice) is not None:
            seen.append(choice.feasible)
        return {"policy": digest(settings_of(self._policy)), "structure": digest([layout, seen])}

    def _restore(self, path: str | PathLike[str]) -> None:
        arms, parameters = len(self._history.pulls), len(self._history.counts)
        with read_document(path, "agent") as saved:
            for name, value in self._identity().items():
                if saved[name] != value:
                    raise InputError(
                        f"{path} was saved with a different {name}. Resume it with the policy "
                        "and the structure that it was started with."
                    )
            further = {
                name: read_array(saved[name], (parameters,))
                for name in ("spreads", "weighted")
                if getattr(self._history, name) is not None
            }
            self._history = type(self._history)(
                read_array(saved["pulls"], (arms,), whole=True),
                read_array(saved["pending"], (arms,), whole=True),
                read_array(saved["counts"], (parameters,)),
                read_array(saved["sums"], (parameters,)),
                Counter({name: int(count) for name, count in saved["phases"].items()}),
                int(saved["solver_failures"]),
                dict(saved["memory"]),
                **further,
            )
            if isinstance(self._history, ItemHistory):
                self._history.restore(saved["played"], saved["waiting"], self._reader)
            if isinstance(self._planner, Stopping):
                self._planner.require_sound(self._history)
            seen = self._history.counts != 0
            means = self._history.means[seen]
            if (
                min(self._history.counts.min(), np.min(further.get("spreads", 0))) < 0
                or not all(map(self._is_tallied, self._signature.experiments.values()))
                or not self._signature.families.is_mean(means, seen).all()
            ):
                raise ValueError("its samples are impossible in this family")
            self._owed = {int(arm): int(plays) for arm, plays in saved["owed"]}
            if not all(self._reader.is_arm(arm) and plays > 0 for arm, plays in self._owed.items()):
                raise ValueError("its next plays are impossible")
            self._phase = saved["phase"]
            self._lapse = None if saved["lapse"] is None else int(saved["lapse"])
            self._rng.bit_generator.state = saved["rng"]

    def _is_tallied(self, cells: Ints) -> bool:
        """Whether the outcomes of an experiment add up to its count."""
        return bool((self._history.counts[cells] == self._history.sums[cells].sum()).all())


def resumed(policy: Settings, structure: Structure, path: str | PathLike[str]) -> Agent:
    agent = Agent(policy, structure, 0)
    agent._restore(path)  # noqa: SLF001
    return agent

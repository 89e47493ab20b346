"""The results of `simulate` and `compare`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from lbtool.documents import plain, read_array, read_document, tupled, write_document
from lbtool.numerics import Floats
from lbtool.reports.tables import aligned, html_table
from lbtool.simulation import plots
from lbtool.simulation.statistics import Trials, label
from lbtool.simulation.trial import Setup, Trial, adds_up

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class _Shown(ABC):
    """The plots and the table of one run or several."""

    @abstractmethod
    def _all(self) -> Sequence[Trials]: ...

    def plot(self, ax: Axes | None = None) -> Axes:
        """The mean regret and its 95% band, against C(θ) ln t."""
        return plots.regret(self._all(), ax)

    def plot_pulls(self, ax: Axes | None = None) -> Axes:
        """The mean pulls of each suboptimal arm, against c(x, θ) ln T."""
        return plots.pulls(self._all(), ax)

    def __repr__(self) -> str:
        title, rows = _summary(self._all())
        return f"{title}\n{aligned(rows)}"

    def _repr_html_(self) -> str:
        title, (header, *rows) = _summary(self._all())
        return html_table(title, header, rows, "")


class Run(Trials, _Shown):
    """The trials of one policy, with their plots and their file."""

    def _all(self) -> Sequence[Trials]:
        return [self]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the run as JSON, for `Run.load`."""
        write_document(path, "run", _content(self))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Run:
        with read_document(path, "run") as saved:
            return _read(saved)


class Comparison(Mapping[str, Run], _Shown):
    """The runs of several policies on one bandit, by the policies' names."""

    def __init__(self, runs: Mapping[str, Run]) -> None:
        self._runs = dict(runs)

    def __getitem__(self, name: str) -> Run:
        return self._runs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    def to_frame(self) -> pd.DataFrame:
        """The frames of the runs, indexed by policy and time."""
        import pandas as pd

        return pd.concat({name: run.to_frame() for name, run in self.items()}, names=["policy"])

    def _all(self) -> Sequence[Trials]:
        return list(self.values())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the runs as JSON, for `Comparison.load`."""
        write_document(path, "comparison", {"runs": [_content(run) for run in self.values()]})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Comparison:
        with read_document(path, "comparison") as saved:
            if not saved["runs"]:
                raise ValueError("it has no runs")
            return cls({run.policy: run for run in map(_read, saved["runs"])})


def run_of(name: str, setup: Setup, trials: Sequence[Trial], bound: float, rates: Floats) -> Run:
    newest = max(setup.revision, *(trial.revision for trial in trials))
    phases = sorted({phase for trial in trials for phase in trial.phases})
    return Run(
        name,
        setup.structure.items or setup.structure.arms,
        setup.theta.copy(),
        setup.gaps.copy(),
        setup.seed,
        setup.times,
        np.array([trial.regret for trial in trials]),
        np.array([trial.pulls for trial in trials]),
        {key: np.array([trial.phases.get(key, 0) for trial in trials]) for key in phases},
        sum(trial.solver_failures for trial in trials),
        bound,
        rates,
        setup.delays.batch_size,
        setup.delays.delay,
        sum(trial.revision < newest for trial in trials),
        by_item=setup.items is not None,
    )


def _content(run: Run) -> dict[str, Any]:
    return vars(run) | plain({"bound": run.bound, "rates": run.rates})


def _read(saved: dict[str, Any]) -> Run:
    arms, trials, times = len(saved["arms"]), len(saved["regret"]), len(saved["times"])
    run = Run(
        str(saved["policy"]),
        tupled(saved["arms"]),
        read_array(saved["theta"], (len(saved["theta"]),)),
        read_array(saved["gaps"], (arms,)),
        int(saved["seed"]),
        read_array(saved["times"], (times,), whole=True),
        read_array(saved["regret"], (trials, times)),
        read_array(saved["pulls"], (trials, arms), whole=True),
        {key: read_array(row, (trials,), whole=True) for key, row in saved["phases"].items()},
        int(saved["solver_failures"]),
        float(saved["bound"]),
        np.array([float(rate) for rate in saved["rates"]]).reshape(arms),
        int(saved["batch_size"]),
        int(saved["delay"]),
        int(saved["earlier_trials"]),
        bool(saved.get("by_item")),
    )
    if not adds_up(run.pulls, run.times[-1], run.by_item):
        raise ValueError("its pulls do not add up to the horizon")
    return run


def figure(number: float) -> str:
    return f"{number:,.0f}" if 1e3 <= abs(number) < 1e9 else f"{number:.4g}"


def _summary(runs: Sequence[Trials]) -> tuple[str, list[list[str]]]:
    first = runs[0]
    horizon, trials = int(first.times[-1]), len(first.regret)
    title = f"Regret at T = {horizon:,} in {trials:,} trial{'s' * (trials > 1)}"
    title += f", in batches of {first.batch_size:,}" * (first.batch_size > 1)
    title += f", with a delay of {first.delay:,}" * (first.delay > 0) + "; C(θ) "
    if math.isfinite(first.bound):
        title += f"= {first.bound:.6g}, C(θ) ln T = {figure(first.bound * math.log(horizon))}"
    else:
        title += "is unknown" if math.isnan(first.bound) else "is infinite"
    rows = [["policy", "mean", "95% interval", "median", "worst", "solver failures"]]
    for run in runs:
        interval = " to ".join(figure(end[-1]) for end in run.interval) if trials > 1 else "-"
        mean, median, worst = (figure(row[-1]) for row in (run.mean, run.median, run.worst))
        rows.append([label(run), mean, interval, median, worst, str(run.solver_failures)])
    return title, rows

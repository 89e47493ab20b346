"""What happens while the disk has no machine code."""

import importlib
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from lbtool.numerics import background, jit
from lbtool.numerics.deadline import Deadline

LOOP = """
from lbtool.numerics.jit import entrywise, in_place

@in_place
def add(total):
    total[0] += 1

@entrywise
def count(total, rounds, divisor):
    for _ in range(rounds):
        for _ in range(100):
            add(total)
    return 1 / divisor[0]
"""
SMALL_WORK = """
import lbtool
from lbtool.numerics import jit

structure, theta = lbtool.catalog.concave(4), [0.2, 0.5, 0.6, 0.55]
print(repr(structure.lower_bound(theta).value))
for policy in (lbtool.OSSB(), lbtool.KLUCB()):
    print(lbtool.simulate(structure, theta, policy, horizon=100, trials=1, seed=0))
"""
ONE = np.ones(1)


@pytest.fixture
def loop(tmp_path, monkeypatch):
    """A compiled function that no cache has, and an array for it to count in."""
    (tmp_path / f"{tmp_path.name}.py").write_text(LOOP)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("LBTOOL_COMPILE_AT_ONCE", "0")
    count = importlib.import_module(tmp_path.name).count
    yield count, np.zeros(1, np.int64)
    del jit.ENTRIES[count.__wrapped__]


def test_small_work_compiles_nothing_and_has_the_same_results(tmp_path, capsys):
    settings = {"NUMBA_CACHE_DIR": str(tmp_path), "LBTOOL_COMPILE_AT_ONCE": "0"}
    program = SMALL_WORK + "assert not any(entry.is_compiled for entry in jit.ENTRIES.values())"
    cold = subprocess.check_output([sys.executable, "-c", program], env=os.environ | settings)
    exec(SMALL_WORK, {})
    assert cold.decode().splitlines() == capsys.readouterr().out.splitlines()


def test_machine_code_from_the_second_process_overtakes_a_long_call(loop):
    count, total = loop
    count(total, 1, ONE)
    assert not jit.is_compiled(count)
    # This would take Python hours.
    count(total, 10**9, ONE)
    assert total[0] == 100 * (10**9 + 1)
    assert jit.machine_code(count).stats.cache_hits


class Unfinished:
    is_over = False

    def __init__(self, *arguments):
        pass


def test_a_call_that_outlasts_its_deadline_is_undone(loop, monkeypatch):
    count, total = loop
    monkeypatch.setattr(jit, "Job", Unfinished)
    with pytest.raises(jit.Overdue), jit.until(Deadline(0)):
        count(total, 10**9, ONE)
    assert total[0] == 0


def test_a_division_by_zero_gives_infinity_and_repeats_no_work(loop):
    count, total = loop
    assert count(total, 1, 0 * ONE) == np.inf and total[0] == 100
    assert not jit.is_compiled(count)


def test_with_no_second_process_this_one_compiles(loop, monkeypatch):
    count, total = loop
    monkeypatch.setattr(sys, "executable", "")
    count(total, 10**9, ONE)
    assert total[0] == 100 * 10**9


def test_without_a_second_process_a_time_limit_keeps_the_loop_in_python(loop, monkeypatch):
    count, total = loop
    monkeypatch.setattr(sys, "executable", "")
    with jit.until(Deadline(600)):
        count(total, 1, np.ones(10_000))
    assert total[0] == 100 and not jit.is_compiled(count)


def test_compiling_is_owed_once_processes_have_lost_its_price(tmp_path):
    for seconds in (1.0, 0.5, 0.5):
        ledger = background.Ledger(tmp_path / "ledger", 2.0)
        assert not ledger.is_owed
        ledger.add(seconds)
    assert background.Ledger(tmp_path / "ledger", 2.0).is_owed


@pytest.mark.parametrize(("price", "seconds", "code"), [(1.0, 600, -9), (0.0, 0, 0)])
def test_at_exit_the_second_process_is_awaited_only_if_owed(tmp_path, price, seconds, code):
    (tmp_path / "ledger").touch()
    job = background.Job(background.Ledger(tmp_path / "ledger", price), time.sleep, seconds)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(sys, "last_value", raising=False)
        patch.setattr(background.Job, "are_abandoned", False)
        job._stop()
    assert job._process.returncode == code


def test_the_second_process_ends_when_its_input_does(tmp_path):
    """The input ends when the user's process does, even one that was killed."""
    job = background.Job(background.Ledger(tmp_path / "ledger", 1.0), time.sleep, 600)
    job._process.stdin.close()
    assert job._process.wait(60) == 1

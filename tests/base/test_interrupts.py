"""Ctrl-C stops any work at once, and leaves no thread or process behind."""

import os
import signal
import threading
import time
from dataclasses import dataclass

import numpy as np
import pytest

import statdisc as sd
from statdisc.base import threads
from tests.support import Given, on_linux, run, survey

pytestmark = pytest.mark.slow

#: Sends itself Ctrl-C once the work is under way, and reports what is left of that work.
INTERRUPTED = """
import os, signal, threading, time, warnings, multiprocessing
import statdisc as sd
from tests.support import noise
warnings.simplefilter("ignore")
{warm}
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    {work}
except KeyboardInterrupt:
    working = [t.name for t in threading.enumerate() if t.name.startswith("statdisc")]
    print("stopped", working, multiprocessing.active_children())
"""


@on_linux
@pytest.mark.parametrize(
    ("warm", "work"),
    [
        (
            "sd.svm('y ~ .', noise(0, 50, 2))",
            "sd.svm('y ~ .', noise(0, 200_000, 10), kernel='rbf')",
        ),
        ("fit = sd.svm('y ~ .', noise(0, 10_000, 10))", "fit.error(sd.CV(repeats=1000))"),
        (
            "fit = sd.select('y ~ .', noise(0, 2000, 11), search='exhaustive', bins=3)",
            "fit.error(sd.CV(repeats=1000))",
        ),
    ],
    ids=["radial svm", "linear svm", "select"],
)
def test_ctrl_c_ends_work_that_would_take_hours(warm, work):
    done = run(INTERRUPTED.format(warm=warm, work=work))
    assert done.stdout == "stopped [] []\n", done.stderr


@pytest.mark.parametrize("module", ["gain_ratio", "pessimistic"])
def test_c45s_compiled_loops_do_nothing_once_the_stop_flag_is_up(module, monkeypatch):
    def stopped(loop, worthwhile):
        grown = loop(np.ones(1, dtype=bool))
        assert not len(grown) if module == "gain_ratio" else not loop.args[0].counts.any()
        raise KeyboardInterrupt

    monkeypatch.setattr(f"statdisc.families.trees.{module}.stoppable", stopped)
    with pytest.raises(KeyboardInterrupt):
        sd.c45("y ~ .", survey())


@pytest.fixture
def hearing_ctrl_c():
    """A job that a shell starts in the background would otherwise ignore the signal."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread hears a signal")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@on_linux
def test_ctrl_c_raises_the_flag_of_the_threads_and_waits_for_them(hearing_ctrl_c):
    def work(flag):
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGINT)
        deadline = time.monotonic() + 30
        while not flag[0] and time.monotonic() < deadline:
            time.sleep(0.01)
        seen.append(bool(flag[0]))

    seen = []
    with pytest.raises(KeyboardInterrupt):
        threads.stoppable(work, worthwhile=True)
    assert seen == [True]


@on_linux
def test_ctrl_c_is_itself_wherever_it_meets_compiled_code():
    script = """
import signal, statdisc as sd
from tests.support import noise, quietly
data, search = noise(0, 300, 16), quietly(sd.select)
search("y ~ .", data, search="exhaustive", bins=3, size=1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for k in range(30):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05 + k / 1000)
        search("y ~ .", data, search="exhaustive", bins=3)
    except KeyboardInterrupt:
        print("stopped")
"""
    assert run(script).stdout.count("stopped") == 30


def test_a_ctrl_c_that_compiled_code_has_wrapped_is_no_failed_refit():
    calls = []

    @dataclass(frozen=True)
    class Interrupted(sd.Method):
        def fit(self, sample):
            calls.append(1)
            if len(calls) == 4:
                raise SystemError(
                    "returned a result with an exception set"
                ) from KeyboardInterrupt()
            return Given((0.2, 0.3, 0.5)).fit(sample)

    fit = sd.fit("y ~ x1", survey(), method=Interrupted())
    with pytest.raises(KeyboardInterrupt):
        fit.error()
    assert fit.error().failed == 0

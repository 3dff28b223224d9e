"""Fixtures that show which path a call took."""

import threading

import pytest

from statdisc.assess import refits
from statdisc.base import threads


@pytest.fixture
def pools(monkeypatch):
    """Two threads on any machine. The list gets an entry for each pool that is started."""
    started = []

    class Counted(threads.ThreadPoolExecutor):
        def __init__(self, *args):
            started.append(args)
            super().__init__(*args)

    def two():
        return 1 if threading.current_thread().name.startswith("statdisc") else 2

    monkeypatch.setattr(threads, "ThreadPoolExecutor", Counted)
    monkeypatch.setattr(threads, "thread_count", two)
    monkeypatch.setattr(refits, "thread_count", two)
    return started


@pytest.fixture
def calls(monkeypatch):
    """Watch a method. The list gets the arguments and the result of each call."""

    def watch(owner, name):
        made, method = [], getattr(owner, name)

        def watched(*args):
            made.append((*args, method(*args)))
            return made[-1][-1]

        monkeypatch.setattr(owner, name, watched)
        return made

    return watch

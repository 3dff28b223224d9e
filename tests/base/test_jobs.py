"""Worker processes get only the data that they need, once, and survive forks and kills."""

import multiprocessing
import os
import pickle
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pytest
from joblib.externals.loky import reusable_executor
from pandas.testing import assert_frame_equal

import statdisc as sd
from statdisc.base import jobs
from tests.support import Given, GivenRule, mixed, noise, on_linux, run


def patients():
    frame = mixed(0).assign(ward=np.arange(90) % 5, surname=[f"Secret {k}" for k in range(90)])
    frame.loc[0, ["x1", "x2"]] = 123456.789, np.nan  # a row that no fit here uses
    return frame.set_index("surname", drop=False)


@pytest.fixture
def sent(monkeypatch):
    """The pickle of all that would go to workers, for each job. The work is done here."""
    pickles = []

    def here(function, items, n_jobs):
        items = list(items)
        pickles.append(pickle.dumps((function, items)))
        return map(pickle.loads(pickles[-1])[0], items)

    monkeypatch.setattr(jobs, "_on_workers", here)
    return pickles


BY_WARD = sd.CV(3, groups="ward")
CALLS = {
    "plain": lambda d, **k: sd.lda("y ~ x1 + x2", d).error(BY_WARD, **k).proba,
    "learned": lambda d, **k: sd.lda("y ~ ns(x1, 2) + scale(x2)", d).error(sd.CV(3), **k).proba,
    "scope": lambda d, **k: sd.lda("y ~ scale(x2 - len(d))", d).error(sd.CV(3), **k).proba,
    "tune": lambda d, **k: sd.tune(sd.knn("y ~ x1 + x2", d), "loo", k=[1, 3], **k).tuning,
    "inner": lambda d, **k: sd.tune(sd.knn("y ~ x1 + x2", d), BY_WARD, k=[1, 3]).error(**k).proba,
    "stepwise": lambda d, **k: sd.stepwise("y ~ x1 + x2", d, by="error", how=BY_WARD, **k).steps,
    "select": lambda d, **k: (
        sd.select("y ~ x1 + x2", d, search="exhaustive", missing="drop", **k).steps
    ),
    "curve": lambda d, **k: (
        sd.learning_curve(
            d, sd.tune(sd.knn("y ~ . - surname - ward", d), BY_WARD, k=[1, 3]), 40, reps=2, **k
        ).runs
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_no_unused_column_row_or_index_label_goes_to_a_worker(sent, name):
    assert_frame_equal(CALLS[name](patients(), n_jobs=2), CALLS[name](patients()))
    assert sent
    assert not [job for job in sent if b"Secret" in job or np.float64(123456.789).tobytes() in job]


def test_the_data_is_in_no_task_and_leaves_no_file(monkeypatch, tmp_path):
    tasks, submit = [], reusable_executor._ReusablePoolExecutor.submit
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def measured(self, batch):
        ((task, (data,), _),) = batch.items[:1]
        tasks.append((len(pickle.dumps(task)), data, data.stat().st_size))
        return submit(self, batch)

    monkeypatch.setattr(reusable_executor._ReusablePoolExecutor, "submit", measured)
    sd.naive_bayes("y ~ .", noise(0, 200, 100)).error(n_jobs=2)
    sizes, files, data = zip(*tasks, strict=True)
    assert max(sizes) < 5_000 < 200 * 100 * 8 < data[0]
    assert len(set(files)) == 1 < len(files)
    assert not list(tmp_path.glob("statdisc-*"))


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_no_process_holds_the_file_when_it_is_removed(monkeypatch):
    """Windows would leave it behind."""
    held, remove = [], shutil.rmtree

    def watched(folder, **options):
        if "statdisc-" in str(folder):
            ids = [os.getpid(), *(child.pid for child in multiprocessing.active_children())]
            held.append([k for k in ids if folder in Path(f"/proc/{k}/maps").read_text()])
        remove(folder, **options)

    monkeypatch.setattr(shutil, "rmtree", watched)
    assert list(jobs.map_jobs(abs, range(20), 2)) == list(range(20))
    assert held == [[]]


FORKED = """
import os, signal, threading, warnings, threadpoolctl, statdisc as sd
from statdisc.base import jobs
from statdisc.base import threads
from statdisc.families.svm import solver
from tests.support import noise
warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside threads
def svm():
    solver._BRIEF_KERNEL = 0
    return sd.svm("y ~ .", noise(0, 60, 2), kernel="rbf").predict_proba().sum().tolist()
def workers():
    return list(jobs.map_jobs(abs, range(-3, 0), 2))
def blas():
    with threads.single_threaded_blas():
        pass
    return [each["num_threads"] for each in threadpoolctl.threadpool_info()]
def in_child(work, expected):
    if not (child := os.fork()):
        signal.alarm(60)
        print(work() == expected, flush=True)
        raise SystemExit
    os.waitpid(child, 0)
"""
HOLDING = """
threadpoolctl.threadpool_limits(2)
threads._release_control()
expected, inside, done = blas(), threading.Event(), threading.Event()
def hold():
    with threads.single_threaded_blas():
        with threads._LIMITING:
            inside.set()
            done.wait(0.3)
        done.wait()
threading.Thread(target=hold).start()
inside.wait()
in_child(blas, expected)
done.set()
print(blas() is not None)
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    "script",
    [
        *(f"in_child({f}, first := {f}()); print({f}() == first)" for f in ("svm", "workers")),
        HOLDING,
    ],
    ids=["svm", "workers", "blas"],
)
def test_a_forked_child_and_its_parent_both_work_on(script):
    done = run(FORKED + script)
    assert done.stdout.split() == ["True", "True"], done.stderr


class Counted:
    """Answers with the number of copies of itself that its process has unpickled."""

    unpickled = 0

    def __getstate__(self):
        return True

    def __setstate__(self, _):
        Counted.unpickled += 1

    def __call__(self, _):
        return Counted.unpickled


def test_each_worker_unpickles_a_job_once_and_threads_not_at_all():
    assert set(jobs.map_jobs(Counted(), range(50), 2)) == {1}
    with joblib.parallel_config(backend="threading"):
        assert set(jobs.map_jobs(Counted(), range(50), 2)) == {0}


@on_linux
def test_joblibs_multiprocessing_backend_works():
    script = """
import joblib, statdisc as sd
fit = sd.qda("species ~ scale(sepal_width)", sd.datasets.load("iris"))
with joblib.parallel_config("multiprocessing", n_jobs=2):
    print(fit.error().rate)
"""
    expected = sd.qda("species ~ scale(sepal_width)", sd.datasets.load("iris")).error().rate
    assert float(run(script, PYTHONWARNINGS="ignore:This process").stdout) == expected


@dataclass(frozen=True)
class Fatal(sd.Method):
    """Ends any process but the one that made it."""

    maker: int

    def fit(self, sample):
        return GivenRule((0.5, 0.5)) if os.getpid() == self.maker else os._exit(1)


def test_a_killed_worker_is_named_and_the_next_call_works():
    with pytest.raises(sd.StatdiscError, match="worker process was killed"):
        sd.fit("y ~ .", noise(0, 40, 2), method=Fatal(os.getpid())).error(n_jobs=2)
    fit = sd.fit("y ~ .", noise(0, 40, 2), method=Given((0.5, 0.5)))
    assert fit.error(n_jobs=2).rate == pytest.approx(0.5)

"""Our threads obey every cap, hold BLAS to one thread, and leave the warning filters alone."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import statdisc as sd
from statdisc.base.threads import single_threaded_blas
from tests.support import run, survey

BLAS = np.show_config(mode="dicts")["Build Dependencies"]["blas"]["name"]


@pytest.mark.skipif("openblas" not in BLAS, reason="needs a numpy with OpenBLAS")
def test_the_limit_reaches_numpys_blas():
    with threadpool_limits(2), single_threaded_blas():
        found = {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}
    assert found == {1}


def test_the_limit_is_restored_by_whichever_thread_leaves_last():
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        before, first, last = threadpool_info(), single_threaded_blas(), single_threaded_blas()
        first.__enter__()
        other.submit(last.__enter__).result()
        first.__exit__(None, None, None)
        other.submit(last.__exit__, None, None, None).result()
        assert threadpool_info() == before


@pytest.mark.parametrize("method", [sd.lda, sd.svm, sd.tree])
def test_no_refit_touches_the_warning_filters(method, monkeypatch):
    fit = method("y ~ scale(x1) + I(x2 > mean(x2) & ok)", survey())
    fit.error(sd.CV(2))
    filters, entered = list(warnings.filters), []
    monkeypatch.setattr(warnings.catch_warnings, "__enter__", lambda self: entered.append(self))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fit.error, [sd.CV(3, seed=seed) for seed in range(4)]))
    with joblib.parallel_config("threading"):
        fit.error(sd.CV(4), n_jobs=2)
    monkeypatch.undo()
    assert (entered, warnings.filters) == ([], filters)


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_our_threads_obey_every_cap():
    script = """
import os
for name in [name for name in os.environ if name.endswith("_NUM_THREADS")]:
    del os.environ[name]
import joblib, threadpoolctl
from statdisc.base.threads import thread_count
print(thread_count() > 1)
with threadpoolctl.threadpool_limits(1):
    print(thread_count())
os.environ["OMP_NUM_THREADS"] = "1,1"
print(thread_count())
del os.environ["OMP_NUM_THREADS"]
joblib.cpu_count = lambda: 1  # as under a container's quota
print(thread_count())
"""
    assert run(script).stdout.split() == ["True", "1", "1", "1"]

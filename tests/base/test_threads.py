"""Holding BLAS to one thread, from threads that overlap."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from statdisc.base.threads import single_threaded_blas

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

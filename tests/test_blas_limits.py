"""Holding BLAS to one thread, from threads that overlap."""

from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info, threadpool_limits

from statdisc.core.threads import single_threaded_blas


def test_the_limit_is_restored_by_whichever_thread_leaves_last():
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        before, first, last = threadpool_info(), single_threaded_blas(), single_threaded_blas()
        first.__enter__()
        other.submit(last.__enter__).result()
        first.__exit__(None, None, None)
        other.submit(last.__exit__, None, None, None).result()
        assert threadpool_info() == before

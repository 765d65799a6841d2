"""Cores go to whole experts and blocks of rows, since BLAS's own threads gain little at these sizes.

With BLAS on one thread, results are also the same whatever the number of cores.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_lock = threading.Lock()
_limits: list[Any] = []
_this_thread = threading.local()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is the whole process's, so the last holder to leave lifts it."""
    with _lock:
        _limits.append(_limits[0] if _limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


def parallel_map(function: Callable[[T], R], items: Sequence[T], threaded: bool = True) -> list[R]:
    """`function` of each item, in order, using every core. Calls from within `function` use one.

    Pass `threaded=False` for items so quick that threads would only queue for the interpreter.
    """
    with one_blas_thread():
        if not threaded or len(items) < 2 or hasattr(_this_thread, "is_worker") or (cores := _cores()) < 2:
            return [function(item) for item in items]
        # Three experts on two cores finish sooner all at once than with the third left to run alone.
        workers = len(items) if len(items) < 2 * cores else cores
        with ThreadPoolExecutor(
            workers, initializer=setattr, initargs=(_this_thread, "is_worker", True)
        ) as pool:
            return list(pool.map(function, items))


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _cores() -> int:
    """joblib and Dask set OMP_NUM_THREADS to their workers' share of the machine."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal():
        return int(share)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

"""Cores go to whole experts and blocks of rows: BLAS's own threads gain little at these sizes."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


@cache
def _controller() -> Any:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread."""
    return _controller().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order."""
    with one_blas_thread():
        return [function(item) for item in items]

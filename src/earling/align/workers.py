"""Work in other processes: text and graphs are plain Python, for which threads would queue."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_work: list[Callable[[Any], Any]] = []  # in a worker, its one function


@contextmanager
def in_processes(work: Callable[[Item], Result], count: int) -> Iterator[Callable[[Item], Result]]:
    """`work`, as a function that waits for one of `count` processes. They start on first use.

    Unlike the standard library's, loky's processes need no `__main__` guard in the user's script.
    """
    pool = ProcessPoolExecutor(count, initializer=_start, initargs=(work,))
    try:
        yield lambda item: pool.submit(_call, item).result()
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """The garbage collector would search millions of intervals for cycles, and find none."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _start(work: Callable[[Any], Any]) -> None:
    threadpool_limits(1, "blas")
    _work.append(work)


@seldom_collecting()
def _call(item: Any) -> Any:
    return _work[0](item)

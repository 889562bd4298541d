"""Run independent tasks on threads, or on the caller's executor."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeVar

from .errors import InputError

T = TypeVar("T")
R = TypeVar("R")

# An executor does not say how many workers it has, so keep enough queued for a large cluster.
_QUEUED_ON_EXECUTOR = 1024


def thread_count(workers: int | None) -> int:
    """``workers``, or by default the CPUs this process may use, capped by OMP_NUM_THREADS."""
    if workers is not None:
        if not isinstance(workers, Integral) or workers < 1:
            raise InputError(f"workers must be a positive integer or None, got {workers!r}.")
        return int(workers)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cpus, int(limit)) if limit.isdecimal() and int(limit) > 0 else cpus


def chunks(n: int, size: int) -> list[slice]:
    """Split ``range(n)`` into nearly equal slices of at most ``size``."""
    count = -(-n // size)
    return [slice(a, b) for a, b in pairwise(i * n // count for i in range(count + 1))] if n else []


def run_tasks(
    func: Callable[[T], R],
    items: Iterable[T],
    workers: int | None = None,
    executor: Executor | None = None,
) -> Iterator[R | Exception]:
    """Yield ``func(item)``, or the exception that it raised, for each item in order.

    Items are drawn only a little ahead of the results, and an interrupt cancels the queued ones.
    """
    threads = thread_count(workers)
    if executor is not None:
        yield from _run_on(executor, func, items, _QUEUED_ON_EXECUTOR)
    elif threads == 1 or (isinstance(items, list) and len(items) < 2):
        yield from (_attempt(func, item) for item in items)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from _run_on(pool, func, items, 4 * threads)


def run_all(func: Callable[[T], R], items: list[T], workers: int | None) -> list[R]:
    """``[func(item) for item in items]``, on threads."""
    results = []
    for outcome in run_tasks(func, items, workers):
        if isinstance(outcome, Exception):
            raise outcome
        results.append(outcome)
    return results


def _attempt(func: Callable[..., R], *args: Any) -> R | Exception:
    try:
        return func(*args)
    except Exception as error:
        return error


def _run_on(
    executor: Executor, func: Callable[[T], R], items: Iterable[T], most_queued: int
) -> Iterator[R | Exception]:
    queued: deque[Future[R] | Exception] = deque()

    def oldest() -> R | Exception:
        task = queued[0]
        outcome = task if isinstance(task, Exception) else _attempt(task.result)
        queued.popleft()
        return outcome

    try:
        for item in items:
            queued.append(_attempt(executor.submit, func, item))
            if len(queued) >= most_queued:
                yield oldest()
        while queued:
            yield oldest()
    finally:
        for task in queued:
            if not isinstance(task, Exception):
                task.cancel()


@contextmanager
def progress_bar(show: bool, total: int | None, unit: str) -> Iterator[Callable[[int], Any]]:
    """Yield a function that advances a bar on standard error, or does nothing."""
    if not show:
        yield lambda count: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, unit=unit, leave=False) as bar:
        yield bar.update

"""Processes for work that only computes, since threads would take turns on one core."""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.context import ForkContext, SpawnContext
from typing import TypeVar

from tenure.core import aliases, signals

T = TypeVar("T")

# Each process takes some 50 MB, and past this many the one that stores their results is the limit.
MAX_PROCESSES = 8
# Calls for each process that may be started or waiting, so that one long call idles no other.
AHEAD = 4
# What they make lives until their call returns, so looking for cycles more often is futile.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def count() -> int:
    # Only Linux says which cores this process may use.
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(allowed or 1, MAX_PROCESSES)


def starter() -> ForkContext | SpawnContext:
    """A fork has nothing to load, but it is unsafe on macOS.

    It also copies other threads' locks, and an event loop's sockets and its way of hearing signals.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        if sys.platform == "linux" and threading.active_count() == 1:
            return multiprocessing.get_context("fork")
    resource_tracker.ensure_running()  # Left to the first spawn, it would undo `ctrl_c_postponed`.
    return multiprocessing.get_context("spawn")


_kept: Executor | None = None


@contextmanager
def pool(*, wanted: bool) -> Iterator[Executor | None]:
    """One process for each core: those that are kept, or new ones. None if it would not help."""
    executor = None
    if wanted and not _kept and count() > 1:
        with suppress(OSError):  # Some sandboxes have no semaphores.
            executor = ProcessPoolExecutor(count(), starter(), initializer=_prepare)
    try:
        yield executor or (_kept if wanted else None)
    finally:
        if executor:
            executor.shutdown(cancel_futures=True)


@contextmanager
def kept_ready() -> Iterator[None]:
    """For a command that is about to start a service, and can still fork what it has loaded."""
    global _kept
    with pool(wanted=True) as _kept:
        try:
            if _kept:
                with signals.ctrl_c_postponed():
                    _kept.submit(int)  # The first call starts them.
            yield
        finally:
            _kept = None


async def compute(call: Callable[[], T]) -> T:
    """In a process if any are kept ready, since starting one takes a second. Else in a thread."""
    if _kept:
        with suppress(BrokenExecutor):
            return await asyncio.wrap_future(_kept.submit(_with, aliases.CURRENT.get(), call))
    return await asyncio.to_thread(call)


def _with(known: aliases.Aliases, call: Callable[[], T]) -> T:
    aliases.CURRENT.set(known)
    return call()


def in_order(executor: Executor | None, calls: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Their results. With no executor, each call is made here when its result is wanted."""
    if executor is None:
        yield from (call() for call in calls)
        return
    started: deque[Future[T]] = deque()
    for call in calls:
        started.append(executor.submit(call))
        if len(started) > AHEAD * count():
            yield started.popleft().result()
    while started:
        yield started.popleft().result()


def _prepare() -> None:
    def end_with_the_parent() -> None:
        """If it is killed, we would wait for work for ever."""
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears it too, and ends us.
    threading.Thread(target=end_with_the_parent, daemon=True).start()

"""Worker processes that take trials from this one, once they are ready.

Threads would not do: small torch operations hold the GIL, and share one random generator.
A worker needs seconds to import torch, so this process works meanwhile, and may finish alone.
"""

import atexit
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Generic, Self, TypeVar
from unittest.mock import patch

import loky
import psutil

from upriver.training.core.machine import usable_cores, usable_memory
from upriver.training.garbage_collection import lasting_imports

Trial = TypeVar("Trial")
Result = TypeVar("Result")

# Long enough to serve a run's next jobs. An idle worker holds a few hundred MB.
_IDLE_SECONDS = 60
# With this much, one worker is started whatever the job's size.
_AMPLE_MEMORY = 4e9
# Or a `signal.py` beside the data would be imported in place of Python's own.
_SAFE_PATH = {"PYTHONSAFEPATH": "1"}

# A pool for each worker: one shared pool could grow only by waiting for the work that it has.
_pools: dict[int, loky.ProcessPoolExecutor] = {}
_early_starts: list[Future[None]] = []


def has_spare_core() -> bool:
    return usable_cores() > 1 and usable_memory() >= _AMPLE_MEMORY


@contextmanager
def early_worker() -> Iterator[None]:
    """Start a worker now, so that it imports its libraries while this process does."""
    if not has_spare_core():
        yield
        return
    _early_starts.append(started := in_worker(_prepare_exporter))
    try:
        yield
    except BaseException:
        _stop_workers(kill=True)
        raise
    # One that has exported holds a semaphore, which only its own exit releases.
    _stop_workers(kill=not started.done())


def early_worker_is_starting() -> bool:
    """If so, it is still nearer to being able to export than this process is."""
    return not all(started.done() for started in _early_starts)


def in_worker(work: Callable[[], Result], number: int = 0) -> Future[Result]:
    """The worker of that number is started, unless it is still running. The early one is 0."""
    if number not in _pools:
        _pools[number] = _new_pool()
    try:
        future: Future[Result] = _pools[number].submit(work)
    except loky.BrokenProcessPool:  # it was killed while idle
        del _pools[number]
        return in_worker(work, number)
    return future


def result_or(future: Future[Result], again: Callable[[], Result]) -> Result:
    """A worker may be killed, as for want of memory. The work is then done `again`, here."""
    try:
        return future.result()
    except loky.BrokenProcessPool:
        return again()


class Workers(Generic[Trial, Result]):
    """Each of `count` workers runs `function` on the next waiting trial."""

    def __init__(
        self, function: Callable[[Trial], Result], trials: Sequence[Trial], count: int
    ) -> None:
        self._function, self._waiting, self._count = function, deque(trials), count
        self._lock = threading.Lock()
        self.taken: dict[Trial, Future[Result]] = {}
        """Complete once `left_over` has ended."""

    def __enter__(self) -> Self:
        self._ready = [in_worker(int, number) for number in range(self._count)]
        for number in range(self._count):
            threading.Thread(target=self._feed, args=(number,), daemon=True).start()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._lock:
            self._waiting.clear()
        for number, ready in enumerate(self._ready):
            is_useful = ready.done() or (number == 0 and early_worker_is_starting())
            # The interpreter would wait at its exit for workers that are still starting.
            if (error is not None or not is_useful) and (pool := _pools.pop(number, None)):
                pool.shutdown(kill_workers=True)

    def left_over(self) -> Iterator[Trial]:
        """The trials that no worker has taken by the time that the caller asks for the next."""
        with suppress(IndexError):
            while True:
                with self._lock:
                    trial = self._waiting.popleft()
                yield trial

    def _feed(self, number: int) -> None:
        latest: Future[Any] = self._ready[number]
        while latest.exception() is None:
            with self._lock:
                if not self._waiting:
                    return
                trial = self._waiting.popleft()
                latest = self.taken[trial] = in_worker(partial(self._function, trial), number)


def _new_pool() -> loky.ProcessPoolExecutor:
    """Resource trackers start with the first worker, and take no `env` but this process's."""
    with patch.dict(os.environ, _SAFE_PATH):
        pool = loky.ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=_start, initargs=(os.getpid(),), env=_SAFE_PATH
        )
        pool.submit(int)
    return pool


def _stop_workers(kill: bool) -> None:
    while _pools:
        _pools.popitem()[1].shutdown(kill_workers=kill)


def _start(caller: int) -> None:
    threading.Thread(target=_exit_after, args=(caller,), daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller answers Ctrl-C for all
    # The caller waits for this process to end, and torch takes a fifth of a second to unload.
    atexit.register(os._exit, 0)
    with lasting_imports():
        import torch

        torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports torch's compiler


def _prepare_exporter() -> None:
    with lasting_imports():
        from upriver.training.export.bundle import import_exporter

        import_exporter()


def _exit_after(caller: int) -> None:
    """A caller that is killed cannot stop its workers."""
    with suppress(psutil.NoSuchProcess):
        psutil.Process(caller).wait()
    os._exit(1)

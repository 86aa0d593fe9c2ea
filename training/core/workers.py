"""Worker processes that take trials from this one, once they are ready.

Threads would not do: small torch operations hold the GIL, and share one random generator.
A worker needs seconds to import torch, so this process works meanwhile, and may finish alone.
"""

import atexit
import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, Generic, Self, TypeVar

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


def has_spare_core() -> bool:
    return usable_cores() > 1 and usable_memory() >= _AMPLE_MEMORY


@contextmanager
def early_worker() -> Iterator[None]:
    """Start a worker now, so that it imports its libraries while this process does."""
    if not has_spare_core():
        yield
        return
    pool = _pool(1)
    started = pool.submit(_import_exporter)
    try:
        yield
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    # One that has exported holds a semaphore, which only its own exit releases.
    pool.shutdown(kill_workers=not started.done())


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
        self._pool = _pool(self._count)
        self._ready = [self._pool.submit(int) for _ in range(self._count)]
        for ready in self._ready:
            threading.Thread(target=self._feed, args=(ready,), daemon=True).start()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._lock:
            self._waiting.clear()
        # The interpreter would wait at its exit for workers that are still starting.
        if error is not None or not any(ready.done() for ready in self._ready):
            self._pool.shutdown(kill_workers=True)

    def left_over(self) -> Iterator[Trial]:
        """The trials that no worker has taken by the time that the caller asks for the next."""
        with suppress(IndexError):
            while True:
                with self._lock:
                    trial = self._waiting.popleft()
                yield trial

    def _feed(self, latest: Future[object] | Future[Result]) -> None:
        while latest.exception() is None:
            with self._lock:
                if not self._waiting:
                    return
                trial = self._waiting.popleft()
                latest = self.taken[trial] = self._pool.submit(self._function, trial)


def _pool(count: int) -> Any:
    """Workers that are still running are used again."""
    return loky.get_reusable_executor(
        count, timeout=_IDLE_SECONDS, initializer=_start, initargs=(os.getpid(),)
    )


def _start(caller: int) -> None:
    threading.Thread(target=_exit_after, args=(caller,), daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller answers Ctrl-C for all
    atexit.register(gc.freeze)  # the caller waits for this process to end
    with lasting_imports():
        import torch

        torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports torch's compiler


def _import_exporter() -> None:
    with lasting_imports():
        import_module("upriver.training.export.bundle")


def _exit_after(caller: int) -> None:
    """A caller that is killed cannot stop its workers."""
    with suppress(psutil.NoSuchProcess):
        psutil.Process(caller).wait()
    os._exit(1)

"""Runs together the queries that are already waiting. No timer, so a lone client never waits."""

import asyncio
import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import accumulate, pairwise
from typing import Any, Protocol, cast

import numpy as np

from upriver.app.inference.predictor import Predictor
from upriver.app.inference.query import Query
from upriver.app.serving import metrics
from upriver.app.serving.limits import BusyError
from upriver.models.arrays import Floats

# The work in one batch, reckoned as if each signal ran alone.
_INLINE_SECONDS = 0.004
_THREADED_SECONDS = 0.05
_TURN_SECONDS = 0.008
# Apart from the loop's own threads, which long runs of several models could otherwise fill.
_LONG_RUNS = ThreadPoolExecutor(thread_name_prefix="long")


class Waiter(Protocol):
    """The part of a future that takes a query's outputs."""

    def cancelled(self) -> bool: ...
    def set_result(self, outputs: list[Floats], /) -> None: ...
    def set_exception(self, error: Exception, /) -> None: ...


Job = tuple[Query[Any], Waiter]
Outcome = list[Floats] | Exception


class Batcher:
    """Quick work runs on the event loop, which is cheaper than a hop to a thread. Slow work has a
    queue of its own and runs in a thread, so that it holds up neither the loop nor quick work. A
    query that alone fills a slow batch goes to a third queue, so that no short one waits for it.
    """

    def __init__(self, predictor: Predictor, max_queue: int) -> None:
        seconds = _seconds_per_row(predictor)
        self._quick = _Queue(predictor, int(_INLINE_SECONDS / seconds))
        self._slow = _ThreadedQueue(predictor, int(_THREADED_SECONDS / seconds))
        self._long = _ThreadedQueue(predictor, self._slow.rows, _LONG_RUNS)
        self._max_queue = max_queue

    def require_room(self) -> None:
        if len(self._quick.jobs) + len(self._slow.jobs) + len(self._long.jobs) >= self._max_queue:
            raise BusyError("too many requests are waiting for this model: try again shortly")

    def submit(self, query: Query[Any], waiter: Waiter, is_alone: bool = False) -> None:
        """`is_alone` says that no other client is connected, whose query could join this one."""
        queue = self._quick
        if query.rows > queue.rows:
            queue = self._slow if query.rows <= max(self._slow.rows, 1) else self._long
        queue.jobs.append((query, waiter))
        if queue.active:
            return
        queue.active = True
        if is_alone:
            queue.run_next()
        else:  # the loop first reads every socket that is ready, and those requests join this batch
            asyncio.get_running_loop().call_soon(queue.run_next)


class _Queue:
    def __init__(self, predictor: Predictor, rows: int) -> None:
        self.jobs: deque[Job] = deque()
        self.rows = rows
        self.active = False
        self._predictor = predictor
        self._shapes_vary = predictor.info.reader.is_windowed
        self._reported_depth = 0

    def run_next(self) -> None:
        # Yield to the loop in good time, but not after every batch: under overload, the loop would
        # then spend its time on refusals.
        until = time.perf_counter() + _TURN_SECONDS
        while self.jobs:
            batch = self._take()
            _deliver(batch, self._run(batch))
            if time.perf_counter() >= until:
                break
        self._schedule_next()

    def _schedule_next(self) -> None:
        self.active = bool(self.jobs)
        if self.active:
            asyncio.get_running_loop().call_soon(self.run_next)

    def _take(self) -> list[Job]:
        batch: list[Job] = []
        rows = 0
        while self.jobs and (rows < self.rows or not rows):
            if batch and self._shapes_vary and not _can_join(batch[0][0], self.jobs[0][0]):
                break
            job = self.jobs.popleft()
            if not job[1].cancelled():
                batch.append(job)
                rows += job[0].rows
        if rows:
            metrics.BATCH_SIZES.add(rows)
        if change := len(self.jobs) - self._reported_depth:
            metrics.QUEUE_DEPTH.inc(change)
            self._reported_depth += change
        return batch

    def _run(self, batch: list[Job]) -> list[Outcome]:
        try:
            return _run_together(self._predictor, [query for query, _ in batch]) if batch else []
        except Exception as error:
            if len(batch) == 1:
                return [error]
        # Finite inputs can overflow inside a network. Halving finds whose did, and spares the rest.
        half = len(batch) // 2
        return self._run(batch[:half]) + self._run(batch[half:])


class _ThreadedQueue(_Queue):
    def __init__(self, predictor: Predictor, rows: int, threads: Executor | None = None) -> None:
        super().__init__(predictor, rows)
        self._threads = threads

    def run_next(self) -> None:
        def finish(running: asyncio.Future[list[Outcome]]) -> None:
            _deliver(batch, running.result())
            self._schedule_next()

        batch = self._take()
        running = asyncio.get_running_loop().run_in_executor(self._threads, self._run, batch)
        running.add_done_callback(finish)


def _deliver(batch: list[Job], outcomes: list[Outcome]) -> None:
    for (_, waiter), outcome in zip(batch, outcomes, strict=True):
        if waiter.cancelled():
            continue
        if isinstance(outcome, list):
            waiter.set_result(outcome)
        else:
            waiter.set_exception(outcome)


def _can_join(first: Query[Any], other: Query[Any]) -> bool:
    """Rows must have equal shapes. A table's windows run alone: joining would cut them all."""
    return first.inputs.keys() == other.inputs.keys() and all(
        isinstance(values, np.ndarray)
        and isinstance(other.inputs[name], np.ndarray)
        and values.shape[1:] == other.inputs[name].shape[1:]
        for name, values in first.inputs.items()
    )


def _run_together(predictor: Predictor, queries: list[Query[Any]]) -> list[Outcome]:
    first = queries[0]
    if len(queries) == 1:
        return [predictor.run(first.inputs, first.outputs)]
    each = cast("list[Mapping[str, Floats]]", [query.inputs for query in queries])
    inputs = {name: np.concatenate([own[name] for own in each]) for name in first.inputs}
    outputs = predictor.run(inputs, max((query.outputs for query in queries), key=len))
    ends = accumulate((query.rows for query in queries), initial=0)
    return [
        [output[start:end] for output in outputs[: len(query.outputs)]]
        for query, (start, end) in zip(queries, pairwise(ends), strict=True)
    ]


def _seconds_per_row(predictor: Predictor) -> float:
    """By this thread's CPU time, which a busy machine does not inflate."""
    manifest, probes = predictor.manifest, predictor.bundle.probes
    inputs = {name: probes[name][:1] for name in manifest.signature.input_names}
    timings: list[float] = []
    while len(timings) < 5 and sum(timings) < _THREADED_SECONDS:
        started = time.thread_time()
        predictor.run(inputs, manifest.outputs)
        timings.append(time.thread_time() - started)
    return max(min(timings), 1e-5)

"""The Prometheus instruments of batching and loading, and how all of them are kept up to date."""

import asyncio

from prometheus_client import Counter, Gauge, Histogram

from upriver.app.serving import reading_metrics

_PUBLISH_SECONDS = 1.0
_MOST_HELD = 128


class Observations:
    """Holds values for a histogram, and their number for a counter. For use on the event loop.

    A run of a network evicts Prometheus's code from the processor's caches, so observing many
    values at once costs a third as much.
    """

    def __init__(self, histogram: Histogram, counter: Counter | None = None) -> None:
        self._histogram, self._counter = histogram, counter
        self._held: list[float] = []
        _ALL_OBSERVATIONS.append(self)

    def add(self, value: float) -> None:
        self._held.append(value)
        if len(self._held) >= _MOST_HELD:
            self.publish()

    def publish(self) -> None:
        for value in self._held:
            self._histogram.observe(value)
        if self._counter:
            self._counter.inc(len(self._held))
        self._held.clear()


_ALL_OBSERVATIONS: list[Observations] = []


def publish() -> None:
    """Bring the instruments up to date. For use on the event loop."""
    for observations in _ALL_OBSERVATIONS:
        observations.publish()
    reading_metrics.publish()


async def keep_publishing() -> None:
    """So that a scrape of another worker includes this one."""
    while True:
        await asyncio.sleep(_PUBLISH_SECONDS)
        publish()


BATCH_SIZES = Observations(
    Histogram(
        "upriver_batch_size",
        "Signals in one run of a network.",
        buckets=(1, 4, 16, 64, 256, 1024, 4096),
    )
)
QUEUE_DEPTH = Gauge(
    "upriver_queue_depth",
    "Requests that had to wait for a later batch.",
    multiprocess_mode="livesum",
)
LOADS = Counter("upriver_model_loads", "Attempts to load a model.", ["outcome"])
EVICTIONS = Counter("upriver_model_evictions", "Models unloaded to keep within the budget.")
MODEL_BYTES = Gauge(
    "upriver_model_memory_bytes", "Estimated size of loaded models.", multiprocess_mode="livesum"
)

"""What follows a window, and how far a forecast of it missed."""

from dataclasses import replace

import numpy as np

from upriver.models.arrays import Doubles, Floats, Indices
from upriver.models.data.readings import Readings
from upriver.models.data.statistics import mean
from upriver.models.data.timeline import Timeline
from upriver.models.data.windows import Windows


def windows_on(timeline: Timeline, readings: Readings, length: int) -> Windows:
    """Over the steps that the `timeline` counts."""
    # Made in any case, so that a refusal quotes the rows' own times.
    windows = Windows(readings, length, timeline.step_seconds)
    if timeline.opening is None or readings.times is None:
        return windows
    times = timeline.without_closed(readings.times)
    return Windows(replace(readings, times=times), length, timeline.step_seconds)


def steps_after(windows: Windows, horizon: int, values: Floats) -> Floats:
    """`[windows, horizon, ...]` of `values`, which has the rows of `windows.values`.

    A step that has no row is a gap.
    """
    steps = windows.steps[windows.order]
    wanted = windows.steps[windows.rows, None] + np.arange(1, horizon + 1)
    places = np.searchsorted(steps, wanted).clip(max=len(steps) - 1)
    following: Floats = values[windows.order[places]]
    following[steps[places] != wanted] = np.nan
    return following


def carried_forward(series: Floats) -> Floats:
    """`[time, nodes]`, with each gap taking the last reading: the forecast of persistence."""
    rows = np.where(np.isnan(series), 0, np.arange(len(series), dtype=np.int32)[:, None])
    return np.take_along_axis(series, np.maximum.accumulate(rows, axis=0), axis=0)


def mean_change(series: Floats) -> Doubles:
    """Of each node of `[time, nodes]`, from one reading to the next. NaN if it never changes."""
    means = mean(np.abs(series[1:] - carried_forward(series)[:-1]))
    return np.where(means > 0, means, np.nan)


class Outcomes:
    """What happened after some origins. A node's error counts in units of its mean change.

    Args:
        actual: `[origins, steps, nodes]`.
        persistence: the last reading at each origin, `[origins, nodes]`.
    """

    def __init__(self, actual: Floats, persistence: Floats, changes: Doubles) -> None:
        self.actual, self.persistence = actual, persistence[:, None]
        self._units = changes
        self._changes = np.nan_to_num(changes, nan=np.inf).astype(np.float32)
        self._scored = ~np.isnan(actual - self.persistence)
        # Where nothing moves, persistence is perfect, and so is every forecast that agrees with it.
        self._tiny = 1e-6 * max(1, self._scored.sum()) / actual.shape[1]
        self._reference = self.errors(self.persistence).sum(axis=0) + self._tiny

    def at(self, steps: slice) -> "Outcomes":
        return Outcomes(self.actual[:, steps], self.persistence[:, 0], self._units)

    def errors(self, forecast: Floats) -> Doubles:
        """`[origins, steps]`, summed over the nodes."""
        misses = np.where(self._scored, np.abs(forecast - self.actual), 0) / self._changes
        totals: Doubles = misses.sum(axis=2, dtype=np.float64)
        return totals

    def by_step(self, forecast: Floats) -> Doubles:
        """The error over persistence's: 1 is no skill, and lower is better."""
        ratios: Doubles = (self.errors(forecast).sum(axis=0) + self._tiny) / self._reference
        return ratios

    def by_origin(self, forecast: Floats) -> Doubles:
        """Their mean is the `relative_error`."""
        totals = self.errors(forecast) + self._tiny / len(self.actual)
        shares: Doubles = totals.sum(axis=1) * len(totals) / self._reference.sum()
        return shares

    def relative_error(self, forecast: Floats) -> float:
        return float(self.by_origin(forecast).mean())


def thinned(rows: Indices, most: int) -> Indices:
    """At most so many, evenly spread, with the last among them."""
    if len(rows) <= most:
        return rows
    return rows[np.linspace(len(rows) - 1, 0, most).round().astype(np.int64)[::-1]]

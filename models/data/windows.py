"""Windows over a series. They are positions, and are cut out only a batch at a time."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from upriver.models.arrays import Doubles, Floats, Indices, Mask
from upriver.models.data.readings import Moments, Readings
from upriver.models.errors import InputError

# Rows that typically lie closer than this share of a step belong to a finer series.
_SHORTEST_STEP = 0.5
# Longer than any window, and short enough that the steps' numbers cannot overflow.
_LONGEST_SKIP = 2**31


@dataclass(frozen=True)
class WindowLayout:
    """What a model's windows hold."""

    length: int
    measurement: str | None = None
    """The one that is predicted. It may be left out where there is only one."""
    measurements: tuple[str, ...] | None = None
    """In a trained model's order. None takes a table's own."""
    step_seconds: float | None = None


class Windows:
    """For each row of `readings`, the `length` time steps that end with it.

    A step that has no row, because it was skipped or came before the first, is a gap. Rows with
    the same time are one step, so they must agree.

    >>> values = np.array([1, 2, 4], np.float32).reshape(3, 1, 1)
    >>> series = Readings(values, ["gauge"], times=np.array([10, 20, 40]))
    >>> Windows(series, length=3)[np.array([2])].ravel().tolist()
    [2.0, nan, 4.0]

    Args:
        step_seconds: the time between two steps, if the rows have dates. By default, and for
            times that are plain numbers, it is the rows' usual spacing.
    """

    def __init__(self, readings: Readings, length: int, step_seconds: float | None = None) -> None:
        self.readings, self.length = readings, length
        self.rows = np.arange(len(readings.values))
        """The row of `readings` with which each window ends."""
        self.steps = step_numbers(readings, step_seconds)
        """The time step of each row, counted from the earliest."""
        self.order = np.argsort(self.steps, kind="stable")
        """The rows from earliest to latest."""
        self._sorted_steps = self.steps[self.order]
        if length > 1:
            self._refuse_conflicts()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def values(self) -> Floats:
        return self.readings.values

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """`(windows, time, nodes, measurements)`."""
        return len(self), self.length, self.values.shape[1], self.values.shape[2]

    def take(self, chosen: Indices | Mask) -> Self:
        """Only some of the windows. They still reach back into every row."""
        taken = copy(self)
        taken.rows = self.rows[chosen]
        return taken

    def with_values(self, values: Floats) -> Self:
        """The same windows, over other values for the same rows."""
        changed = copy(self)
        changed.readings = replace(self.readings, values=values)
        return changed

    def __getitem__(self, rows: Indices | slice) -> Floats:
        """`[batch, time, nodes, measurements]`, the oldest step first."""
        wanted = self.steps[self.rows[rows], None] + np.arange(1 - self.length, 1)
        places = np.searchsorted(self._sorted_steps, wanted)
        windows: Floats = self.values[self.order[places]]
        windows[self._sorted_steps[places] != wanted] = np.nan
        windows[:, -1] = self.values[self.rows[rows]]  # windows of one step may share a time
        return windows

    def _refuse_conflicts(self) -> None:
        for place in np.flatnonzero(np.diff(self._sorted_steps) == 0):
            first, second = self.order[place : place + 2]
            if not np.array_equal(self.values[first], self.values[second], equal_nan=True):
                assert self.readings.times is not None
                raise InputError(
                    f"two rows have the time {_as_text(self.readings.times[first])} and different "
                    "readings, but a window needs one row for each time. Remove or correct one"
                )


def usual_step_seconds(readings: Readings) -> float | None:
    """The usual time between two rows, if they have dates."""
    if readings.times is None or readings.times.dtype.kind != "M":
        return None
    return median_interval(np.diff(np.sort(_elapsed(readings.times))))


def step_numbers(readings: Readings, step_seconds: float | None = None) -> Indices:
    """Each row's time step. Each interval is rounded apart, so that months do not drift."""
    if readings.times is None:
        return np.arange(len(readings.values))
    times = _elapsed(readings.times)
    order = np.argsort(times, kind="stable")
    intervals = np.diff(times[order])
    usual = step = median_interval(intervals)
    if step_seconds and readings.times.dtype.kind == "M":
        step = step_seconds
        if usual and usual < _SHORTEST_STEP * step:
            raise InputError(
                f"the rows are {_in_words(usual)} apart, and the model learned from rows "
                f"{_in_words(step)} apart"
            )
    steps = np.zeros(len(times), np.int64)
    with np.errstate(over="ignore"):
        skips = np.rint(intervals / (step or 1)).clip(1, _LONGEST_SKIP)
    steps[order[1:]] = np.where(intervals > 0, skips, 0).cumsum()
    return steps


def _elapsed(times: Moments) -> Doubles:
    """Dates become seconds since the earliest."""
    dated = times.dtype.kind == "M"
    return np.asarray((times - times.min()) / np.timedelta64(1, "s") if dated else times, float)


def median_interval(intervals: Doubles) -> float | None:
    """The lower median, since a skipped row lengthens an interval and nothing shortens one."""
    positive = intervals[intervals > 0]
    return float(np.quantile(positive, 0.5, method="lower")) if len(positive) else None


def _as_text(time: np.generic) -> str:
    return str(np.datetime_as_string(time, "auto") if isinstance(time, np.datetime64) else time)


def _in_words(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}(s)"
    return f"{seconds:.3g} second(s)"

"""One incident, and several as the tensor that a network takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upriver.models.data.readings import Readings, find_measurement, precise
from upriver.models.data.windows import step_numbers

_LONGEST_SKIP = 100
"""A longer break between two rows counts as this many steps, so that a stray date costs little."""


@dataclass(frozen=True, eq=False)
class Incident:
    """Its rows are in time order. Services that are new since training follow the known nodes."""

    during: Readings
    before: Readings | None = None
    """With the same nodes and measurements."""
    name: str = ""
    alerted: tuple[str, ...] = ()
    alerted_measurements: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    """The true ones, where they are known."""
    unmerged: "Incident | None" = None
    """The same with the members of merged cycles apart, where there are any."""


def measurement_of_alert(name: str, measurements: Sequence[str]) -> int:
    """Where there is only one measurement, an alert is about that, whatever it calls it."""
    return 0 if len(measurements) == 1 else find_measurement(name.strip(), measurements)


def steps_of(readings: Readings, step_seconds: float | None) -> NDArray[np.int64]:
    """Each row's step. Without `step_seconds`, the rows follow one another whatever their times."""
    if step_seconds is None:
        return np.arange(len(readings.values))
    skips = np.diff(step_numbers(readings, step_seconds), prepend=0)
    return np.minimum(skips, _LONGEST_SKIP).cumsum()


def stacked(
    windows: Sequence[Readings | None],
    shape: tuple[int, int],
    length: int | None = None,
    step_seconds: float | None = None,
    check_size: Callable[[int, int], None] | None = None,
) -> NDArray[Any]:
    """`[windows, time, *shape]`, cut or padded with gaps at the old end. None is all gaps.

    `shape` is the number of nodes and of measurements. The time is `length`, or else the longest.

    >>> short, long = (Readings(np.ones((rows, 1, 1), np.float32), ["a"]) for rows in (1, 2))
    >>> stacked([short, long, None], (1, 1))[:, :, 0, 0].tolist()
    [[nan, 1.0], [1.0, 1.0], [nan, nan]]
    """
    given = {index: window for index, window in enumerate(windows) if window is not None}
    steps = {index: steps_of(window, step_seconds) for index, window in given.items()}
    length = length or max((int(own[-1]) + 1 for own in steps.values()), default=1)
    if check_size:
        check_size(len(windows), length * shape[0] * shape[1])
    dtype = np.result_type(np.float32, *{precise(window).dtype for window in given.values()})
    batch = np.full((len(windows), length, *shape), np.nan, dtype)
    for index, window in given.items():
        places = steps[index] + length - 1 - steps[index][-1]
        kept = slice(np.searchsorted(places, 0), None)
        batch[index, places[kept]] = precise(window)[kept, : shape[0]]
    return batch

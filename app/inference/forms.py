"""The forms in which callers give readings, and how to tell them apart."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from upriver.models.data.readings import Readings
from upriver.models.errors import InputError

Signal = Sequence[float | None] | Mapping[Any, float | None]
Signals = ArrayLike | Signal | Sequence[Signal] | Readings | Path
Window: TypeAlias = Any
"""`{"node": [oldest, ..., newest]}`, `{"node": {"measurement": [...]}}`, or an array
`[time, nodes]` or `[time, nodes, measurements]`."""


def require_one_form(signals: object, window: object, windows: object) -> None:
    if (signals is not None) + (window is not None) + (windows is not None) != 1:
        raise InputError("give one of `signals`, `window` and `windows`")


def require_batch(windows: Any) -> None:
    if isinstance(windows, Mapping) or not hasattr(windows, "__len__"):
        raise InputError("`windows` is a list of windows: give a single one as `window`")
    if not len(windows):
        raise InputError("`windows` needs at least one window")


def refuse_times_beside_table(times: object) -> None:
    if times is not None:
        raise InputError("a table has its times in a column, and takes no `times`")


def is_table(given: object) -> bool:
    """A file, CSV as bytes, a data frame, `Readings`, or what `read_table` gives."""
    is_frame_or_read = hasattr(given, "columns") or hasattr(given, "snapshots")
    return is_frame_or_read or isinstance(given, (Readings, str, bytes, PathLike))


def is_named(given: object) -> bool:
    """A mapping, or a pandas series. Its values are matched by name, never by position."""
    return hasattr(given, "keys") and not hasattr(given, "columns")

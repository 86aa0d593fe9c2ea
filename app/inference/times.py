"""The `times` of a window's rows."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from numbers import Real
from typing import Any

import numpy as np

from upriver.models.data.readings import Moments
from upriver.models.errors import InputError, quoted

# Beyond nanoseconds since 1970, and small enough that differences stay finite.
_LARGEST_NUMBER = 1e30
# An ISO date too, but one that `datetime` does not read.
_MONTH = re.compile(r"\d{4}-\d\d")


def read_times(times: Any) -> Moments:
    """All numbers, in any unit, or all dates. A date with a time zone becomes UTC.

    >>> read_times(["2024-05-01", "2024-05-02T02:00+02:00"]).astype("datetime64[h]").tolist()[1]
    datetime.datetime(2024, 5, 2, 0, 0)
    """
    if not isinstance(times, list | tuple | np.ndarray):
        raise InputError("`times` must be a list, with the time of each row")
    moments: Moments
    if all(isinstance(time, Real) for time in times):
        moments = np.array(times, np.float64)
        if not (np.abs(moments) <= _LARGEST_NUMBER).all():
            raise InputError(f"`times` must be finite, and at most {_LARGEST_NUMBER:g}")
    else:
        dated = isinstance(times, np.ndarray) and times.dtype.kind == "M" and times.ndim == 1
        moments = np.array(times if dated else [_moment(time) for time in times], "datetime64[us]")
        if np.isnat(moments).any():
            raise InputError("`times` has a gap: every row needs its time")
    if len(np.unique(moments)) != len(moments):
        raise InputError("two rows have the same time in `times`")
    return moments


def times_of_each(times: Any, windows: int) -> Sequence[Any]:
    """`times` is one list for all the windows, or has a list for each."""
    if times is None or isinstance(times, str) or not hasattr(times, "__len__"):
        return [times] * windows
    if isinstance(times, np.ndarray) and times.ndim == 1 and times.dtype != object:
        return [times] * windows
    listed = list(times)
    if not any(isinstance(each, list | tuple | np.ndarray) for each in listed):
        return [listed] * windows
    if len(listed) != windows:
        raise InputError(
            f"give one list of `times` for all windows or one for each: there are {len(listed)} "
            f"for {windows}"
        )
    return listed


def _moment(time: Any) -> date | np.datetime64:
    try:
        moment = _from_iso(time) if isinstance(time, str) else time
        if isinstance(moment, datetime) and moment.tzinfo:
            return moment.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        moment = None
    if not isinstance(moment, date | np.datetime64):
        raise InputError(
            "`times` must be all numbers, or all dates such as 2024-05-01 or 2024-05-01T12:00Z, "
            f"but has {quoted(str(time))}"
        )
    return moment


def _from_iso(text: str) -> datetime:
    """A month stands for its first day, as it does in a table."""
    return datetime.fromisoformat(f"{text}-01" if _MONTH.fullmatch(text) else text)

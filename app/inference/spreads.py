"""The readings of a simulated model: arrival times, and readings that belong to another process."""

import math
from datetime import date
from numbers import Real
from typing import Any

import numpy as np

from upriver.app.inference.forms import is_named
from upriver.app.inference.times import read_times
from upriver.models.arrays import Floats, is_collection
from upriver.models.data.spreads import NOT_REACHED, NOT_REACHED_WORDS, Process, elapsed
from upriver.models.errors import InputError, quoted

# The number of states, other than "not reached", that each infection has.
_STATES = {"cascade": 1, "sir": 2}
# Fewer nodes than this may well tie as the first to be reached.
_FEWEST_UNREACHED = 4
# So many may tie at the start of a record that is kept in days or weeks.
_MOST_TIED = 8
# From here on float32 skips whole numbers.
_LARGEST_EXACT_TIME = 2**24
_COARSEST_ROUNDING = 0.01


def as_elapsed(signals: Any) -> Any:
    """One signal or a batch, in numbers that float32 can hold. A table is left as it is."""
    if isinstance(signals, np.ndarray) and signals.dtype.kind in "iuf":
        return elapsed(np.ma.filled(np.ma.atleast_1d(signals).astype(np.float64), np.nan))
    if is_named(signals):
        named = dict(signals)
        if any(map(is_collection, named.values())):
            return signals
        return dict(zip(named, _as_elapsed_row(list(named.values())), strict=True))
    if isinstance(signals, list | tuple) or (isinstance(signals, np.ndarray) and signals.ndim):
        if any(map(is_collection, signals)):
            return [as_elapsed(signal) for signal in signals]
        return _as_elapsed_row(list(signals))
    return signals


def arrival_fill(fill: float | None) -> float | None:
    """No time can stand for a gap, since each row has its own start."""
    if fill is not None and not fill >= NOT_REACHED:
        raise InputError(
            "with arrival times, `fill` can only say that the other nodes are not reached yet: "
            f"give inf, or {NOT_REACHED:g} in JSON"
        )
    return fill and NOT_REACHED


def refuse_rounded_times(rows: Floats) -> None:
    """Raw float32 rounds Unix times to 128 s, and so can merge the arrivals of a quick spread."""
    timed = np.abs(rows) < NOT_REACHED
    sizes = np.abs(rows).max(axis=1, where=timed, initial=0)
    if (sizes < _LARGEST_EXACT_TIME).all():
        return
    last = rows.max(axis=1, where=timed, initial=-np.inf)
    first = rows.min(axis=1, where=timed, initial=np.inf)
    too_coarse = np.spacing(sizes) > _COARSEST_ROUNDING * (last - first)
    if (too_coarse & (sizes >= _LARGEST_EXACT_TIME) & (timed.sum(axis=1) > 1)).any():
        raise InputError(
            "these arrival times are too large for float32 to tell apart: "
            "subtract the earliest from them, or send them as JSON"
        )


def refuse_other_processes(process: Process, rows: Floats) -> None:
    """Readings that a process cannot give would get a confident answer that means nothing."""
    if process == "arrivals":
        faulty, looks = _are_states(rows), "says only which nodes were reached, and not when"
        advice = '`simulate="cascade"`, or `simulate="sir"` if 2 means recovered'
        if not faulty.any():
            faulty = _has_a_code_for_unreached(rows)
            looks = "has 0 or -1 at so many nodes that it can be no time"
            advice = '`simulate="heat"` for amounts, or write never for a node that is not reached'
    elif process in _STATES and (rows > _STATES[process]).any():
        faulty = _exceed_states(rows, _STATES[process])
        looks = "has more values than that process has states"
        advice = '`simulate="arrivals"` for times, or `simulate="heat"` for amounts and counts'
        if np.isin(np.nan_to_num(rows[faulty]), (0, 1, 2)).all():
            advice = '`simulate="sir"`, in which 2 means recovered'
        elif np.isin(np.nan_to_num(rows[faulty]), (0, 1, 2, 3)).all():
            advice = '`simulate="sir"`, and give 0 for susceptible, 1 for infected, 2 for recovered'
    else:
        return
    if faulty.any():
        which = f"signal {faulty.argmax() + 1}" if len(rows) > 1 else "the signal"
        raise InputError(
            f'this model was trained with `simulate="{process}"`, but {which} {looks}. '
            f"Train with {advice}"
        )


def _exceed_states(rows: Floats, states: int) -> Any:
    """Any positive number may stand for a state, and chances lie between the states."""
    ordered = np.sort(np.where(rows > 0, rows, 0), axis=1)
    values = (np.diff(ordered, axis=1, prepend=0) > 0).sum(axis=1)
    return (values > states) & (ordered[:, -1] > states)


def _are_states(rows: Floats) -> Any:
    seen, unreached = (~np.isnan(rows)).sum(axis=1), ((rows == 0) | (rows == -1)).sum(axis=1)
    infected, recovered = (rows == 1).sum(axis=1), (rows == 2).sum(axis=1)
    two_codes = ~((rows == 0).any(axis=1) & (rows == -1).any(axis=1))
    are_codes = two_codes & (unreached + infected + recovered == seen) & (unreached < seen)
    enough = np.maximum(_FEWEST_UNREACHED, np.where(recovered > 0, seen / 2, 0))
    return are_codes & (unreached >= enough)


def _has_a_code_for_unreached(rows: Floats) -> Any:
    """Taken for times, those nodes would be the first to be reached."""
    zeros, minus_ones = (rows == 0).sum(axis=1), (rows == -1).sum(axis=1)
    later = ((rows > 0) & (rows < NOT_REACHED)).sum(axis=1)
    are_coded = (minus_ones >= _FEWEST_UNREACHED) | (zeros > np.maximum(later, _MOST_TIED))
    return are_coded & (later > 0) & ~((rows < -1) | (rows >= NOT_REACHED)).any(axis=1)


def _as_elapsed_row(values: list[Any]) -> list[float]:
    times = [_time(value) for value in values]
    if len({is_date for time, is_date in times if abs(time) < NOT_REACHED}) > 1:
        raise InputError("a signal has both numbers and dates as arrival times. Use one kind")
    row: list[float] = elapsed(np.array([time for time, _ in times], np.float64)).tolist()
    return row


def _time(value: Any) -> tuple[float, bool]:
    """A number, and whether it was a date, which is then in seconds."""
    if value is None or str(value) in ("NaT", "<NA>", ""):
        return math.nan, False
    if isinstance(value, str) and value.strip().lower() in NOT_REACHED_WORDS:
        return math.inf, False
    try:
        if isinstance(value, np.timedelta64) or hasattr(value, "total_seconds"):
            return float(value / np.timedelta64(1, "s")), False
        if isinstance(value, Real):
            return float(value), False
        if isinstance(value, str | date | np.datetime64):
            return float(read_times([value]).astype(np.int64)[0]) / 1e6, True
    except (InputError, OverflowError):
        pass
    raise InputError(
        f"{quoted(str(value))} is no arrival time: give a number, a date such as 2024-05-01 or "
        '2024-05-01T12:00Z, "never" if the node is not reached yet, or null if it is not observed'
    )

"""The rows that a forecast learns from, in time order, and the reasons why they may not do."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from upriver.models.arrays import Doubles, Floats, Indices, Mask
from upriver.models.data.forecasts import windows_on
from upriver.models.data.readings import UNNAMED, Readings, find_measurement
from upriver.models.data.timeline import Timeline
from upriver.models.data.windows import Windows
from upriver.models.errors import InputError, listing, quoted, suggestion
from upriver.models.examples import row_names
from upriver.models.io.names import NodeFinder
from upriver.models.io.tables import SignalTable
from upriver.models.io.tables.drivers import shared_driver, with_shared_drivers
from upriver.training.core.arguments import ROWS_ARE_SUCCESSIVE
from upriver.training.forecast.cleaning import without_glitches

log = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.2
_SPARE_ROWS, _SPARE_HELD_OUT_ROWS = 16, 3


@dataclass(frozen=True)
class ForecastHistory:
    readings: Readings
    """In time order, with one row for each time."""
    timeline: Timeline
    horizon: int
    measurement: int
    drivers: tuple[int, ...]
    shared_drivers: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.readings.values)

    @property
    def series(self) -> Floats:
        """`[rows, nodes]` of the measurement that is forecast."""
        return self.readings.values[:, :, self.measurement]

    @property
    def never_negative(self) -> Mask:
        """For each node."""
        return np.asarray(~(self.series < 0).any(axis=0))

    @property
    def clock(self) -> Doubles:
        times = self.readings.times
        return np.arange(len(self), dtype=float) if times is None else self.timeline.clock(times)

    @property
    def training_rows(self) -> int:
        """While choices are made, the rows after these are held out."""
        fewest = self.horizon + _SPARE_HELD_OUT_ROWS
        return len(self) - max(round(_HELD_OUT_SHARE * len(self)), fewest)

    def windows(self, length: int) -> Windows:
        return windows_on(self.timeline, self.readings, length)

    def origins(self, first: int, rows: int) -> Indices:
        """From row `first` on: those that a reading among the first `rows` follows in time."""
        observed = np.flatnonzero(~np.isnan(self.series[:rows]).all(axis=1))
        steps_to_next = np.diff(self.windows(1).steps[observed])
        origins = observed[:-1][steps_to_next <= self.horizon]
        return origins[origins >= first]


def history_of(
    table: SignalTable, horizon: int, measurement: str | None, drivers: Sequence[str]
) -> ForecastHistory:
    own = table.measurements
    found = dict(zip(drivers, NodeFinder(own).find(list(drivers)), strict=True))
    shared = tuple(name for name, position in found.items() if position < 0)
    positions = {int(position) for position in found.values() if position >= 0}
    target = _forecast_measurement(own, measurement, positions)
    readings = with_shared_drivers(table.readings(), shared, [_shared(table, x) for x in shared])
    if readings.times is None:
        log.info(ROWS_ARE_SUCCESSIVE)
    all_drivers = (*sorted(positions), *range(len(own), len(readings.measurements)))
    rows = _in_time_order(readings, target)
    times = None if readings.times is None else readings.times[rows]
    readings = Readings(readings.values[rows], readings.nodes, readings.measurements, times)
    readings = without_glitches(readings, all_drivers, row_names(table).gather(rows))
    history = ForecastHistory(
        readings, Timeline.of(readings.times), horizon, target, all_drivers, shared
    )
    _require_enough(history)
    return history


def _forecast_measurement(names: Sequence[str], chosen: str | None, drivers: set[int]) -> int:
    left = [index for index in range(len(names)) if index not in drivers]
    if chosen is not None:
        left = [index for index in left if index == find_measurement(chosen, names)]
    if not left:
        raise InputError("the measurement to forecast cannot also be one of the `drivers`")
    if len(left) > 1:
        raise InputError(
            f"the table has several measurements, {listing([names[index] for index in left])}. "
            "Name the one to forecast with `measurement`"
        )
    return left[0]


def _shared(table: SignalTable, name: str) -> Floats:
    if (column := shared_driver(table, name)) is None:
        known = [one for one in (*table.measurements, *table.extras) if one != UNNAMED]
        raise InputError(
            f"`drivers` names {quoted(name)}, which is neither a measurement nor a column of "
            f"{table.name}{suggestion(name, known)}"
        )
    return column


def _in_time_order(readings: Readings, measurement: int) -> Indices:
    """The rows, without those before the first reading of the measurement, and after its last."""
    windows = Windows(readings, length=2)  # which refuses rows that share a time and disagree
    _, rows = np.unique(windows.steps, return_index=True)
    observed = np.flatnonzero(~np.isnan(readings.values[rows, :, measurement]).all(axis=1))
    return rows[observed[0] : observed[-1] + 1] if len(observed) else rows[:0]


def _require_enough(history: ForecastHistory) -> None:
    gaps = np.isnan(history.series)
    rows, needed = int((~gaps.all(axis=1)).sum()), 2 * history.horizon + _SPARE_ROWS
    if rows < needed:
        raise InputError(
            f"a `horizon` of {history.horizon:,} needs at least {needed:,} rows with readings, "
            f"and there are {rows:,}"
        )
    training = history.training_rows
    if min(len(history.origins(1, training)), len(history.origins(training - 1, len(history)))) < 2:
        raise InputError(
            f"too few readings follow one another within {history.horizon:,} step(s). Raise "
            "`horizon`, or average the rows with `period`"
        )
    if dead := list(compress(history.readings.nodes, np.atleast_1d(gaps.all(axis=0)))):
        log.warning(
            "No row has a reading of %s, so it is forecast as a typical node.", listing(dead)
        )

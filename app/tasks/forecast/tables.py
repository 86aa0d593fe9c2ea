"""Forecasts from a table: from its last row, or from every row after a time.

The table readers are slow to import, so this module is loaded only when it is needed.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from upriver.app.inference.tables import read_signals
from upriver.app.inference.times import read_times
from upriver.app.tasks.forecast.coming import Coming
from upriver.app.tasks.forecast.inputs import ForecastReader, dates_from_numbers
from upriver.app.tasks.forecast.query import ForecastInputs
from upriver.models.arrays import Indices
from upriver.models.data.forecasts import steps_after, windows_on
from upriver.models.data.readings import Moments
from upriver.models.data.timeline import as_text
from upriver.models.data.windows import Windows
from upriver.models.errors import InputError, quoted
from upriver.models.io.options import MAX_CELLS, TableOptions
from upriver.models.io.tables import SignalTable, TableSource
from upriver.models.io.tables.drivers import shared_driver, with_shared_drivers
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

EVERY_ROW = -math.inf
"""A `start` before all times."""


@dataclass(frozen=True)
class ForecastTable:
    model: ForecastReader
    table: SignalTable

    @classmethod
    def read(
        cls,
        model: ForecastReader,
        source: TableSource,
        options: TableOptions | None = None,
        max_cells: int = MAX_CELLS,
    ) -> Self:
        return cls(model, read_signals(model.manifest, source, options, None, max_cells))

    def inputs(
        self,
        start: Any = None,
        fill: float | None = None,
        known_drivers: bool = False,
        coming: Coming | None = None,
    ) -> ForecastInputs:
        """With a `start`, an origin sees no later row, except its drivers if they are `known`."""
        model, names = self.model, self.model.facts.shared_drivers
        if known_drivers and not model.facts.drivers:
            raise InputError("`known_drivers` needs a model that was trained with `drivers`")
        columns = [shared_driver(self.table, name) for name in names]
        for name in (name for name, column in zip(names, columns, strict=True) if column is None):
            log.warning("%s has no column for %s: taken as unknown.", self.table.name, quoted(name))
        readings = with_shared_drivers(self.table.readings(), names, columns).in_full()
        every = windows_on(model.facts.timeline, readings, model.reader.row_shape[0])
        times = np.arange(1, len(every) + 1) if readings.times is None else readings.times
        rows = self._origins(every, times, start)
        windows = model.reader.read(None, windows=every.take(rows), fill=fill)
        assert isinstance(windows, Windows)
        if start is None:
            model.reader.windows.require_readings(windows[:])

        known = model.coming(coming, len(rows))
        if known is None and model.facts.drivers and (known_drivers or start is None):
            known = steps_after(windows, model.manifest.horizon, readings.values)
            known = model.reader.windows.checked(known, None, any_gaps=True)
            known[..., ~np.isin(readings.measurements, model.facts.drivers)] = np.nan
        if readings.times is None:
            return model.untimed(windows, times[rows], known)
        return model.timed(windows, times[rows], times, known)

    def _origins(self, every: Windows, times: Moments, start: Any) -> Indices:
        _, rows = np.unique(every.steps, return_index=True)
        if self.model.facts.drivers:  # later rows hold only the drivers' coming values
            measurement = self.model.manifest.predicted_position
            observed = np.flatnonzero(~np.isnan(every.values[rows, :, measurement]).all(axis=1))
            if not len(observed):
                raise InputError(
                    f"{self.table.name} has no reading to forecast from. Put the latest rows "
                    "before the drivers' coming values"
                )
            rows = rows[: observed[-1] + 1]
        if start is None:
            return rows[-1:]
        if start == EVERY_ROW:
            return rows
        chosen: Indices = rows[times[rows] >= self._moment(start, times)]
        if not len(chosen):
            last = as_text(times[rows[-1:]])[0]
            raise InputError(f"`start` is after the last row of {self.table.name}, which is {last}")
        return chosen

    def _moment(self, start: Any, times: Moments) -> Any:
        """As the table spells it, or else as a number or an ISO date."""
        if isinstance(start, str) and self.table.times:
            spelled = (self.table.times.cells.str.strip_chars() == start.strip()).arg_true()
            if len(spelled):
                return times[spelled[0]]
        try:
            if times.dtype.kind != "M":
                return float(start)
            is_number = str(start).replace(".", "", 1).isdigit()
            moment = (
                dates_from_numbers(np.array([float(start)])) if is_number else read_times([start])
            )
            if moment.dtype.kind == "M":
                return moment[0]
        except (InputError, TypeError, ValueError):
            pass
        kind = "a time" if self.table.times else "the number of a row"
        example = as_text(times[-1:])[0]
        raise InputError(f"`start` must be {kind}, such as {example}, not {quoted(str(start))}")

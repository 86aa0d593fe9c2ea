"""From windows as users give them to the tensor that a network takes, with every check."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from upriver.app.inference.forms import Window, require_batch
from upriver.app.inference.screening import Screen
from upriver.app.inference.signals import SignalReader, check_fill
from upriver.app.inference.times import times_of_each
from upriver.app.inference.window_parser import (
    SizeCheck,
    WindowParser,
    measurement_position,
    window_label,
)
from upriver.models.arrays import Floats, Indices, Mask
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.readings import Readings, precise
from upriver.models.data.windows import step_numbers, usual_step_seconds
from upriver.models.errors import InputError
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

# Rows that typically lie this many steps apart leave most of a window empty.
_COARSE_STEP = 1.5


class WindowReader:
    """Gives `[batch, time, nodes, measurements]` float32, with NaN for what is unobserved.

    Windows are aligned at their newest step. They are cut, or padded with gaps, at the old end.
    """

    def __init__(self, manifest: Manifest, signals: SignalReader, centre: bool = True) -> None:
        self._screen = Screen(manifest, None, centre)
        self._dtype: type[Any] = self._screen.dtype
        self._manifest, self._signals = manifest, signals
        self._step_shape = len(manifest.nodes), len(manifest.measurements)
        self._length = manifest.signature.readings.smallest_shape()[1] if manifest.window else 1

    def read(
        self,
        windows: Sequence[Window],
        times: Any = None,
        fill: float | None = None,
        check_size: SizeCheck | None = None,
    ) -> Floats:
        """`times` has the time of each row: one list for all windows, or a list for each."""
        require_batch(windows)
        check_fill(fill)
        count, length = len(windows), self._length
        if check_size:
            check_size(count, length * self._step_shape[0] * self._step_shape[1])
        parser = WindowParser(self._manifest, check_size)
        batch = np.full((count, length, *self._step_shape), np.nan, self._dtype)
        given = np.zeros((count, length, 1), np.bool_)
        shortest = length
        for number, own_times in enumerate(times_of_each(times, count)):
            try:
                readings = parser.parse(windows[number], own_times)
                ages = self._ages(readings)
                kept = ages < length
                steps = length - 1 - ages[kept]
                batch[number, steps] = self._signals.by_node(
                    readings.nodes, precise(readings)[kept]
                )
            except InputError as error:
                raise type(error)(f"{window_label(number, count)}: {error}") from error
            given[number, steps] = True
            shortest = min(shortest, int(ages.max()) + 1)
        self.report_short(shortest)
        return self._screened(batch.reshape(count, length, -1), fill, given).reshape(batch.shape)

    def of_signals(self, signals: Floats) -> Floats:
        """Each signal as a window of one step."""
        self.report_short(1)
        batch = np.full((len(signals), self._length, *self._step_shape), np.nan, signals.dtype)
        batch[:, -1, :, measurement_position(None, self._manifest)] = signals
        return batch

    def checked(self, values: Floats, fill: float | None, any_gaps: bool = False) -> Floats:
        """For readings that have their shape already, `[..., nodes, measurements]`."""
        check_fill(fill)
        rows = values.reshape(*values.shape[:-2], -1)
        return self._screened(rows, fill, True, any_gaps).reshape(values.shape)

    def require_readings(self, windows: Floats) -> None:
        self._screen.require_readings(windows.reshape(*windows.shape[:2], -1), "window")

    def report_short(self, steps: int) -> None:
        if steps < self._length:
            log.warning(
                "The model looks at %d time steps, and was given %d: the earlier ones are gaps.",
                self._length,
                steps,
            )

    def report_coarse(self, readings: Readings) -> None:
        step, usual = self._manifest.step_seconds, usual_step_seconds(readings)
        if step and usual and usual >= _COARSE_STEP * step:
            log.warning(
                "The rows lie %.3g of the model's time steps apart: the steps between are gaps.",
                usual / step,
            )

    def _screened(
        self, rows: Floats, fill: float | None, given: Mask | bool, any_gaps: bool = False
    ) -> Floats:
        """Only the `given` steps are filled: padding and skipped steps stay gaps."""
        if not self._screen.is_plain(rows):
            what = "window" if rows.ndim > 2 else "row"
            rows = self._screen.cleaned(rows, what)
            if fill is not None:
                rows = np.where(np.isnan(rows) & given, self._dtype(fill), rows)
            elif not any_gaps:
                self._screen.require_readings(rows, what)
        return self._screen.centred(rows)

    def _ages(self, readings: Readings) -> Indices:
        """How many steps each row lies before the newest."""
        if readings.times is None:
            return np.arange(len(readings.values))[::-1]
        if forecast := self._manifest.forecast:
            readings = replace(readings, times=forecast.timeline.without_closed(readings.times))
        steps = step_numbers(readings, self._manifest.step_seconds)
        self.report_coarse(readings)
        ages: Indices = steps.max() - steps
        return ages

"""A forecast's inputs, from whichever form they come in."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from upriver.app.inference.forms import (
    Window,
    is_named,
    refuse_times_beside_table,
    require_one_form,
)
from upriver.app.inference.inputs import Batch, InputReader
from upriver.app.inference.times import read_times
from upriver.app.tasks.forecast.coming import Coming, read_coming, with_drivers_at_nodes
from upriver.app.tasks.forecast.query import ROW_NUMBERS, ForecastInputs
from upriver.models.arrays import Floats, is_collection
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.readings import Moments
from upriver.models.data.timeline import Timeline, as_text
from upriver.models.data.windows import Windows
from upriver.models.errors import InputError, cut_short, listing, quoted
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_MOST_NAMED = 5


class ForecastReader:
    def __init__(self, manifest: Manifest, reader: InputReader) -> None:
        if manifest.forecast is None:
            raise InputError(
                f"this model was trained for the {manifest.task} task, not to forecast"
            )
        self.manifest, self.facts, self.reader = manifest, manifest.forecast, reader

    def read(
        self,
        signals: Any,
        window: Window | None,
        windows: Sequence[Window] | None,
        times: Any,
        coming: Coming | None,
        start: Any,
        known_drivers: bool,
        fill: float | None,
    ) -> ForecastInputs:
        """From the arguments of a Python caller."""
        require_one_form(signals, window, windows)
        single = window if signals is None else signals
        is_plain = isinstance(single, Mapping | list | tuple | np.ndarray)
        if windows is not None or (is_plain and (signals is None or times is not None)):
            if start is not None or known_drivers:
                raise InputError("`start` and `known_drivers` go with a table, given as `signals`")
            given = self.with_drivers_at_nodes([single] if windows is None else windows)
            return self.placed(self.reader.from_windows(given, times, fill), given, times, coming)
        refuse_times_beside_table(times)
        from upriver.app.tasks.forecast.tables import ForecastTable  # slow to import

        table = ForecastTable.read(self, np.array(single) if isinstance(single, list) else single)
        return table.inputs(start, fill, known_drivers, coming)

    def with_drivers_at_nodes(self, windows: Sequence[Window]) -> Sequence[Window]:
        if not (self.facts.drivers and isinstance(windows, list | tuple)):
            return windows
        return [with_drivers_at_nodes(window, self.manifest) for window in windows]

    def placed(
        self, batch: Batch, given: Sequence[Window] | None, times: Any, coming: Coming | None
    ) -> ForecastInputs:
        """For a `batch` that was read from the `given` windows and their `times`."""
        known = self.coming(coming, len(batch))
        if given is not None and any(isinstance(window, Mapping) for window in given):
            self._report_left_out(batch[:])
        if times is None:
            rows = [batch.shape[1]] * len(batch) if given is None else list(map(_rows_in, given))
            return self.untimed(batch, np.array(rows), known)
        times = times if isinstance(times, np.ndarray) else list(times)
        lists = times if isinstance(times[0], list | tuple | np.ndarray) else [times]
        each = [read_times(own) for own in lists]
        if len({own.dtype for own in each}) > 1:
            raise InputError("`times` must be all numbers, or all dates")
        origins = np.broadcast_to(np.array([own.max() for own in each]), len(batch))
        return self.timed(batch, origins, each[0], known)

    def coming(self, given: Coming | None, rows: int) -> Floats | None:
        return None if given is None else read_coming(given, rows, self.manifest, self.reader)

    def timed(
        self, batch: Batch, origins: Moments, times: Moments, coming: Floats | None
    ) -> ForecastInputs:
        """`times` give the step, if they are of another kind than the model's."""
        self._report_never_read(batch)
        timeline = self.facts.timeline
        if timeline.kind == "dates" and not timeline.places(origins):
            origins = dates_from_numbers(origins)
        if not timeline.places(origins):
            self._report_unplaced()
            return ForecastInputs(batch, origins, Timeline.of(times), None, coming)
        clock = timeline.clock(origins).astype(np.float32)[:, None]
        return ForecastInputs(batch, origins, timeline, clock, coming)

    def untimed(self, batch: Batch, rows: Moments, coming: Floats | None) -> ForecastInputs:
        self._report_never_read(batch)
        self._report_unplaced()
        return ForecastInputs(batch, rows, ROW_NUMBERS, None, coming)

    def _report_left_out(self, batch: Floats) -> None:
        if not np.isnan(batch[:, -1]).any():
            return
        manifest, gaps = self.manifest, np.isnan(batch)
        # A driver that is named once is copied to every node, and so says nothing of any.
        own = gaps[..., ~np.isin(manifest.measurements, self.facts.drivers)]
        nodes = compress(manifest.nodes, np.ravel(np.any(own.all(axis=(1, 3)), axis=0)))
        unheard = compress(manifest.measurements, np.ravel(np.any(gaps.all(axis=(1, 2)), axis=0)))
        names = [f"driver {quoted(name)}" for name in unheard if name in self.facts.drivers]
        names += [f"node {quoted(name)}" for name in nodes]
        if names:
            shown = cut_short(names[:_MOST_NAMED], len(names))
            log.warning("A window has no readings for %s: taken as unknown.", shown)

    def _report_never_read(self, batch: Batch) -> None:
        manifest = self.manifest
        if manifest.ranges is None or None not in manifest.ranges.low:
            return
        measurement = manifest.predicted_position
        lows = manifest.ranges.low[measurement :: len(manifest.measurements)]
        values = batch.values[None] if isinstance(batch, Windows) else batch
        unread = np.isnan(values[..., measurement]).all(axis=(0, 1)) & np.isnan(
            np.array(lows, float)
        )
        if unread.any():
            log.warning(
                "Neither training nor these rows had a reading of %s: forecast as a typical node.",
                listing(list(compress(manifest.nodes, unread))),
            )

    def _report_unplaced(self) -> None:
        if self.facts.seasons and self.facts.timeline.kind != "rows":
            log.warning(
                "This model has seasons, and the rows have no %s as times, so their place in the "
                "season was guessed from their shape.",
                self.facts.timeline.kind,
            )


def dates_from_numbers(numbers: Moments) -> Moments:
    """Such as Unix times, as a table's are read. Other numbers stay as they are."""
    import polars as pl  # slow to import, and rarely needed

    from upriver.models.io.times.dates import numbered_dates

    return numbered_dates(pl.Series(np.array(as_text(numbers)))).to_numpy()


def _rows_in(window: Window) -> int:
    """Of a window that was parsed before. A lone row or number may stand without its list."""
    if not is_named(window):
        return len(window) if is_collection(next(iter(window))) else 1
    by_node = (own.values() if isinstance(own, Mapping) else [own] for own in dict(window).values())
    lengths = (len(series) for own in by_node for series in own if is_collection(series))
    return next(filter(None, lengths), 1)

"""A model's readings, from whichever form they come in."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from upriver.app.inference.forms import (
    Signals,
    Window,
    is_table,
    refuse_times_beside_table,
    require_one_form,
)
from upriver.app.inference.screening import precision
from upriver.app.inference.signals import SignalReader
from upriver.app.inference.window_parser import SizeCheck
from upriver.app.inference.windows import WindowReader
from upriver.models.arrays import Floats
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.windows import Windows
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph

if TYPE_CHECKING:
    from upriver.models.io.tables import SignalTable

Batch = Floats | Windows
"""Rows of one input. A slice of either is an array, and `Windows` makes no more than that."""


class InputReader:
    """Gives the network's first input, `signal` or `window`.

    Without `centre`, readings with large levels stay in the user's units, as float64.
    """

    def __init__(self, manifest: Manifest, graph: Graph, centre: bool = True) -> None:
        self._manifest = manifest
        self.spec = manifest.signature.readings
        self.row_shape = self.spec.smallest_shape()[1:]
        self.row_values = math.prod(self.row_shape)
        self.is_windowed = manifest.window is not None
        self.signals = SignalReader(manifest, graph, centre)
        self.windows = WindowReader(manifest, self.signals, centre)
        self.dtype = precision(manifest)

    @classmethod
    def uncentred(cls, manifest: Manifest) -> Self:
        """For a caller that has no bundle, or that shows or sends the readings."""
        return cls(manifest, Graph.from_edges([], nodes=manifest.nodes), centre=False)

    def read(
        self,
        signals: Signals | None,
        window: Window | None = None,
        windows: Sequence[Window] | Windows | None = None,
        times: Any = None,
        fill: float | None = None,
    ) -> Batch:
        """From the arguments of a Python caller."""
        require_one_form(signals, window, windows)
        if signals is not None:
            if times is not None:
                raise InputError("`times` goes with a `window`; a table has its times in a column")
            if self.is_windowed and _are_rows_over_time(signals):
                return self.from_table(self._as_table(signals, fill), fill)
            return self.from_signals(signals, fill)
        self._require_window()
        if isinstance(windows, Windows):
            return self._filled(windows, fill)
        if windows is not None:
            return self.from_windows(windows, times, fill)
        if is_table(window):
            refuse_times_beside_table(times)
            every = self._windows_over(self._as_table(window, fill), fill)
            newest = every[every.order[-1:]]
            self.windows.require_readings(newest)
            return newest
        return self.from_windows([window], times, fill)

    def from_signals(self, signals: Signals, fill: float | None) -> Floats:
        rows = self.signals.read(signals, fill)
        return self.windows.of_signals(rows) if self.is_windowed else rows

    def from_windows(
        self,
        windows: Sequence[Window],
        times: Any,
        fill: float | None,
        check_size: SizeCheck | None = None,
    ) -> Floats:
        self._require_window()
        return self.windows.read(windows, times, fill, check_size)

    def from_tensor(self, values: Floats, fill: float | None) -> Floats:
        """From an array of the declared shape."""
        if self.is_windowed:
            return self.windows.checked(values, fill)
        return self.signals.checked(values, fill)

    def from_table(self, table: "SignalTable", fill: float | None) -> Batch:
        """A row for each of the table's, in its order. A window reaches back to earlier rows."""
        if self.is_windowed:
            return self._windows_over(table, fill)
        return self.signals.read(table.snapshots(), fill)

    def _windows_over(self, table: "SignalTable", fill: float | None) -> Windows:
        length = self.row_shape[0]
        return self._filled(Windows(table.readings(), length, self._manifest.step_seconds), fill)

    def _filled(self, windows: Windows, fill: float | None) -> Windows:
        if not self.spec.fits(windows.shape):
            raise InputError(
                f"the windows have the shape {list(windows.shape)}, and this model takes "
                f"{self.spec.describe_shape()}"
            )
        self.windows.report_short(int(windows.steps.max()) + 1)
        self.windows.report_coarse(windows.readings)
        return windows.with_values(self.windows.checked(windows.values, fill))

    def _as_table(self, source: Any, fill: float | None) -> "SignalTable":
        from upriver.app.inference.tables import read_signals  # slow to import, and rarely needed

        return read_signals(self._manifest, source, None, fill)

    def _require_window(self) -> None:
        if not self.is_windowed:
            raise InputError(
                "this model was trained without a `window`, and takes one signal for each answer"
            )


def _are_rows_over_time(given: Any) -> bool:
    """As in training. A list is no table: its signals have nothing to do with each other."""
    if isinstance(given, Mapping):
        return any(np.ndim(column) for column in given.values())
    return is_table(given) or (isinstance(given, np.ndarray) and given.ndim > 1)

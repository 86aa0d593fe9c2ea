"""One window as a caller gives it, by name or in rows, as `Readings`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from upriver.app.inference.forms import Window, is_named, is_table
from upriver.app.inference.screening import precision, series_name
from upriver.app.inference.times import read_times
from upriver.models.arrays import as_floats, is_collection
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.readings import UNNAMED, Readings, as_readings, find_measurement
from upriver.models.data.statistics import Series
from upriver.models.errors import InputError

SizeCheck = Callable[[int, int], None]
"""Takes the number of windows and of values in each, and raises if that is too much."""


class WindowParser:
    """Its `Readings` have the model's measurements, and the nodes' names as they were written.

    Args:
        held: how many windows the caller holds at once, for `check_size`.
    """

    def __init__(
        self, manifest: Manifest, check_size: SizeCheck | None = None, held: int = 1
    ) -> None:
        self._manifest, self._check_size, self._held = manifest, check_size, held
        self._dtype = precision(manifest)

    def parse(self, window: Window, times: Any = None) -> Readings:
        if is_table(window):
            raise InputError("a table cannot be one of several `windows`: give it as `window`")
        if is_named(window):
            values, names = self._named(dict(window))
        else:
            values, names = self._rows(window), self._manifest.nodes
        moments = None if times is None else read_times(times)
        if moments is not None and len(moments) != len(values):
            raise InputError(f"it has {len(values)} rows, and {len(moments)} `times`")
        return as_readings(values, names, self._manifest.measurements, moments)

    def require_room(self, rows: int, names: int) -> None:
        if self._check_size:
            self._check_size(self._held, rows * names * len(self._manifest.measurements))

    def _rows(self, window: Window) -> Series:
        """A single row may leave out the axis of time, and a single measurement its own."""
        if isinstance(window, list | tuple) and any(map(is_named, window)):
            raise InputError('its rows must be lists in node order, or else give {"node": [...]}')
        given = as_floats(window, self._dtype)
        nodes, measurements = len(self._manifest.nodes), len(self._manifest.measurements)
        values = np.atleast_2d(given)
        if values.ndim == 2 and measurements == 1:
            values = values[:, :, None]
        if values.shape[1:] != (nodes, measurements) or not len(values):
            shape = f"{nodes}" if measurements == 1 else f"{nodes}, {measurements}"
            raise InputError(f"it needs the shape [time, {shape}], not {list(given.shape)}")
        return values

    def _named(self, window: Mapping[Any, Any]) -> tuple[Series, tuple[str, ...]]:
        names, count = tuple(map(str, window)), len(self._manifest.measurements)
        series = self._series_by_place(window, names)
        rows = self._common_length(series, names)
        self.require_room(rows, len(names))
        values = np.full((rows, len(names) * count), np.nan, self._dtype)
        if series:
            given = as_floats(list(series.values()), self._dtype)
            if given.ndim != 2:
                raise InputError("each series must be one list of numbers")
            values[:, list(series)] = given.T
        return values.reshape(rows, len(names), count), names

    def _series_by_place(self, window: Mapping[Any, Any], names: tuple[str, ...]) -> dict[int, Any]:
        """By place in a flattened `[names, measurements]`. A single number is a series of one."""
        count = len(self._manifest.measurements)
        measurements: dict[Any, int] = {}
        series: dict[int, Any] = {}
        for node, given in enumerate(window.values()):
            for name, values in given.items() if isinstance(given, Mapping) else [(None, given)]:
                if name not in measurements:
                    measurements[name] = measurement_position(name, self._manifest)
                place = node * count + measurements[name]
                if place in series:
                    raise InputError(f"{self._name(place, names)} is given twice")
                if not is_collection(values):
                    values = [] if values is None else [values]
                if len(values):
                    series[place] = values
        return series

    def _common_length(self, series: dict[int, Any], names: tuple[str, ...]) -> int:
        """A window with no series is one row of gaps."""
        place_by_length = dict(zip(map(len, series.values()), series, strict=True))
        if len(place_by_length) > 1:
            (one, first), (other, second), *_ = place_by_length.items()
            raise InputError(
                f"{self._name(second, names)} has {other} values, and {self._name(first, names)} "
                f"has {one}. Give every series the same steps, with null for a gap"
            )
        return next(iter(place_by_length), 1)

    def _name(self, place: int, names: tuple[str, ...]) -> str:
        return series_name(names, self._manifest.measurements, place)


def measurement_position(measurement: Any, manifest: Manifest) -> int:
    """Its position. Readings that name none are of the one that the model predicts."""
    known = manifest.measurements
    if known == (UNNAMED,) or (measurement is None and len(known) == 1):
        return 0
    name = manifest.measurement if measurement is None else str(measurement)
    if name is None:
        raise InputError(
            "this model takes several measurements: give a `window` that names each, as in "
            '{"node": {"name": [...]}}'
        )
    return find_measurement(name, known)


def window_label(number: int, count: int) -> str:
    """For a message about one of `count` windows."""
    return f"window {number + 1}" if count > 1 else "`window`"

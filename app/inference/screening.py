"""What every reading passes before a network sees it, whichever way it came."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upriver.models.arrays import (
    LARGEST_FLOAT32,
    Doubles,
    Floats,
    Indices,
    Mask,
    Precision,
    all_true,
    any_true,
)
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.codes import CODES, code_limit, is_code
from upriver.models.errors import InputError, cut_short, quoted
from upriver.models.notices import NoticeLog, current_counts

log = NoticeLog(__name__)

NO_READINGS = "No usable reading"
TOO_LARGE = "infinity, or a value too large for float32"

# How many times its training range a reading may lie outside that range. An incident is meant to.
_SPANS_OUTSIDE = 3
_SPANS_OUTSIDE_FOR_SOURCES = 30
# Too large a unit puts a positive reading near zero, which is seldom many spans away.
_TIMES_TOO_SMALL = 10
# No incident gives such a reading, and float64 bytes that are read as float32 often do.
_ABSURD = 1e15
_HIGHEST_CODE = float(CODES.max())
_MOST_NAMED = 5
_NAMES_KEPT = 64


class Screen:
    """For rows `[batch, ..., series]` in the user's units. A series is a measurement of a node.

    Args:
        measurement: the rows hold only this one.
        centre: give what the network takes. A client leaves that to the service.
    """

    def __init__(self, manifest: Manifest, measurement: int | None, centre: bool) -> None:
        self._nodes, self._measurements = manifest.nodes, manifest.measurements
        series = np.arange(len(self._nodes) * len(self._measurements))
        if measurement is not None:
            series = series[measurement :: len(self._measurements)]
        self._series = series
        ignored = set(manifest.ignored)
        read = np.array([node not in ignored for node in self._nodes])
        self.used: Mask = read[series // len(self._measurements)]
        self._used_count = int(self.used.sum())
        self._levels = np.array(manifest.levels)[series] if manifest.levels else None
        self._centre, self._expects_incidents = centre, manifest.task == "source"
        self._for_empty_rows = "its answer is a guess from earlier rows or from training alone"
        if manifest.task == "source":
            self._for_empty_rows = "no source can be told from it"
        self.dtype = precision(manifest)
        # A faulty sensor is named in request after request.
        self.name = lru_cache(_NAMES_KEPT)(partial(_name_among, manifest, series))

        bounds = np.full((2, len(series)), np.nan)
        if manifest.ranges:
            bounds = np.array([manifest.ranges.low, manifest.ranges.high], np.float64)[:, series]
        self._low, self._high = low, high = np.where(self.used, bounds, np.nan)
        spans = _SPANS_OUTSIDE_FOR_SOURCES if manifest.task == "source" else _SPANS_OUTSIDE
        least = low - spans * (high - low)
        if manifest.task != "source":  # for sources, a drop to zero is an incident
            least = np.where(low > 0, np.maximum(least, low / _TIMES_TOO_SMALL), least)
        self._least = _within_float32(least, -LARGEST_FLOAT32)
        self._most = _within_float32(high + spans * (high - low), LARGEST_FLOAT32)
        # A simulated model takes any unit, so it has no ranges: a request's other values stand in.
        self._takes_any_unit = manifest.process not in (None, "arrivals")
        may_be_code = self._takes_any_unit | (code_limit(low, high) > CODES.min())
        above_codes = np.where(may_be_code, _HIGHEST_CODE + 1, -LARGEST_FLOAT32)
        # In the shape of one row, which NumPy compares in half the time.
        self._plain_least = np.maximum(self._least, above_codes).astype(self.dtype)[None]
        self._plain_most = self._most.astype(self.dtype)[None]

    def is_plain(self, rows: NDArray[Any]) -> bool:
        """Whether there is certainly no gap, code, infinity or far value. It is quick.

        All readings come here first, so this is where they are counted.
        """
        if counts := current_counts():
            counts.readings += rows.size // len(self._series) * self._used_count
        return all_true(rows >= self._plain_least) and all_true(rows <= self._plain_most)

    def cleaned(self, rows: NDArray[Any], what: str = "row") -> NDArray[Any]:
        """With gaps in place of codes. Infinity is refused, and far values are reported."""
        far_values = 0
        # Most rows that are not plain only have gaps.
        if any_true(rows < self._plain_least) or any_true(rows > self._plain_most):
            self._refuse_infinity(rows, what)
            rows = self._without_codes(rows)
            far = (rows < self._least) | (rows > self._most)
            if far_values := int(np.count_nonzero(far)):
                self._report_far(rows, far)
        if counts := current_counts():
            counts.missing += int(np.count_nonzero(np.isnan(rows) & self.used))
            counts.out_of_range += far_values
        return rows

    def require_readings(self, rows: NDArray[Any], what: str) -> None:
        """Refuse rows that are all empty, and report empty ones among others."""
        observed = ~np.isnan(rows) & self.used
        if len(rows) == 1 and any_true(observed):
            return
        empty = np.flatnonzero(~observed.reshape(len(rows), -1).any(axis=1))
        if len(empty) == len(rows):
            cause = "every node is left out, null, NaN or a code for a gap"
            if (unused := self._any(~np.isnan(rows))).any():
                cause = f"the model does not read {self.names(unused)}"
            raise InputError(
                f"there is no usable reading: {cause}. Give a value for a node that it reads, such "
                f"as {self.names(self.used, 1, counted=False)}, or set `fill`"
            )
        if len(empty):
            numbers = [str(row + 1) for row in empty[:_MOST_NAMED].tolist()]
            where = f"{what} {cut_short(numbers, len(empty))}"
            log.warning("%s in %s: %s.", NO_READINGS, where, self._for_empty_rows)

    def centred(self, rows: NDArray[Any]) -> Floats:
        if self._levels is None:
            return rows if rows.dtype == np.float32 else rows.astype(np.float32)
        if rows.dtype == np.float32:
            log.warning(
                "These readings came as float32, which cannot hold small changes at this model's "
                "large levels. Give them as float64, JSON or CSV."
            )
        return (rows - self._levels).astype(np.float32) if self._centre else rows.astype(np.float64)

    def names(self, chosen: Mask, most: int = _MOST_NAMED, counted: bool = True) -> str:
        (places,) = chosen.nonzero()
        names = [self.name(place) for place in places[:most].tolist()]
        return cut_short(names, len(places) if counted else len(names))

    def _refuse_infinity(self, rows: NDArray[Any], what: str) -> None:
        if any_true(infinite := overflowing(rows)):
            row = int(infinite.reshape(len(rows), -1).any(axis=1).argmax())
            where = f" in {what} {row + 1}" if len(rows) > 1 else ""
            raise InputError(f"{TOO_LARGE}, for {self.names(self._any(infinite[row]))}{where}")

    def _without_codes(self, rows: NDArray[Any]) -> NDArray[Any]:
        if not any_true(rows <= _HIGHEST_CODE):
            return rows
        low, high = self._low, self._high
        if self._takes_any_unit:
            others = np.where(np.isin(rows.astype(np.float32), CODES), np.nan, rows)
            low, high = np.fmin.reduce(others, axis=None), np.fmax.reduce(others, axis=None)
        codes = is_code(rows, low, high)
        if not codes.any():
            return rows
        found = ", ".join(f"{code:g}" for code in np.unique(rows[codes]).tolist()[:_MOST_NAMED])
        log.warning("Took the code %s as a gap, for %s.", found, self.names(self._any(codes)))
        return np.where(codes, np.nan, rows)

    def _report_far(self, rows: NDArray[Any], far: Mask) -> None:
        if self._expects_incidents and self._may_be_incident(rows, far):
            return
        first = int(far.argmax())
        place = first % len(self._series)
        log.warning(
            "Far outside the range of the training rows: %s. For example, %s has %.7g where "
            "training had %.15g to %.15g. If that is no real event, check the units%s.",
            self.names(self._any(far)),
            self.name(place),
            rows.item(first),
            self._low.item(place),
            self._high.item(place),
            ", and that raw bytes are float32" if np.abs(rows[far]).max() > _ABSURD else "",
        )

    def _may_be_incident(self, rows: NDArray[Any], far: Mask) -> bool:
        """An incident throws a few series far. Wrong units throw most of a measurement's."""
        heard = self._any(~np.isnan(rows)) & ~np.isnan(self._low)
        measurements = self._series % len(self._measurements)
        are_most = 2 * np.bincount(measurements, self._any(far)) > np.bincount(measurements, heard)
        return not (are_most.any() or np.abs(rows[far]).max() > _ABSURD)

    def _any(self, cells: Mask) -> Mask:
        """For each series."""
        rows = cells.reshape(-1, len(self._series))
        return np.asarray(rows[0] if len(rows) == 1 else rows.any(axis=0))


def precision(manifest: Manifest) -> Precision:
    """In which readings keep the digits that the model needs."""
    return np.float64 if manifest.levels else np.float32


def overflowing(values: NDArray[Any]) -> Mask:
    """Infinite, or so in float32."""
    beyond: Mask = np.abs(values) > LARGEST_FLOAT32
    return beyond


def series_name(nodes: Sequence[str], measurements: Sequence[str], place: int) -> str:
    """For a message about this place in a flattened `[nodes, measurements]`."""
    node, measurement = divmod(place, len(measurements))
    name = f"node {quoted(nodes[node])}"
    return name if len(measurements) == 1 else f"{quoted(measurements[measurement])} of {name}"


def _name_among(manifest: Manifest, series: Indices, index: int) -> str:
    return series_name(manifest.nodes, manifest.measurements, int(series[index]))


def _within_float32(bounds: Doubles, unknown: float) -> Doubles:
    return np.nan_to_num(bounds, nan=unknown).clip(-LARGEST_FLOAT32, LARGEST_FLOAT32)

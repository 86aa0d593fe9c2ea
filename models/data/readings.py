"""The one type that holds readings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from upriver.models.arrays import Doubles, Floats
from upriver.models.errors import InputError, listing, quoted, suggestion

UNNAMED = "value"
"""The measurement of a table that has only one, and does not name it."""

Moments = NDArray[Any]
"""A time for each row: `datetime64`, or numbers in any unit."""


@dataclass(frozen=True, eq=False)
class Readings:
    """Rows need not be in order, evenly spaced or complete."""

    values: Floats
    """`[time, nodes, measurements]`, with NaN for a gap."""
    nodes: Sequence[str]
    measurements: tuple[str, ...] = (UNNAMED,)
    times: Moments | None = None
    """None where nothing says when the rows were observed. They then count as in order."""
    exact: Doubles | None = None
    """`values` in float64, kept where a large level would cost them digits."""

    def in_full(self) -> Self:
        """With float64 `values`, where those were kept."""
        exact: Any = self.exact
        return self if exact is None else replace(self, values=exact, exact=None)

    def centred(self, levels: Doubles | None) -> Self:
        """Less the `[nodes, measurements]` of `levels`, which are subtracted before narrowing."""
        if levels is None:
            return self
        exact = precise(self) - levels
        return replace(self, values=exact.astype(np.float32), exact=None)

    def measurement_index(self, name: str) -> int:
        """The position of a measurement, however a user spells it."""
        return find_measurement(name, self.measurements)


def precise(readings: Readings) -> NDArray[Any]:
    """The values, with all the digits that were read."""
    return readings.values if readings.exact is None else readings.exact


def as_readings(
    values: NDArray[Any], nodes: Sequence[str], measurements: Sequence[str], times: Moments | None
) -> Readings:
    """The inverse of `precise`."""
    exact = values if values.dtype == np.float64 else None
    return Readings(values.astype(np.float32, copy=False), nodes, tuple(measurements), times, exact)


def find_measurement(name: str, measurements: Sequence[str]) -> int:
    if name in measurements:
        return measurements.index(name)
    from upriver.models.io.names import NodeFinder  # Polars is slow to import

    (position,) = NodeFinder(measurements).find([name])
    if position >= 0:
        return position
    if tuple(measurements) == (UNNAMED,):
        raise InputError(f"unknown measurement {quoted(name)}: there is only one, with no name")
    containing = [one for one in measurements if name.casefold() in one.casefold()]
    hint = f" (did you mean {listing(containing, 4)}?)" if containing else ""
    hint = hint or suggestion(name, measurements) or f"; there are {listing(measurements)}"
    raise InputError(f"unknown measurement {quoted(name)}{hint}")

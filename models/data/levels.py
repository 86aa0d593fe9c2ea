"""Readings whose level is so large, beside their changes, that float32 would lose the changes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from upriver.models.arrays import Doubles

# Float32 has seven digits. Beyond this ratio of level to change, fewer than two are left.
_LARGE_RATIO = 1e5
LARGEST_EXACT_INTEGER = 2**24
_SAMPLED_ROWS = 256
# A few of float64's last bits, by which 0.1 + 0.2 differs from 0.3.
_ROUNDING = 1e-15


def large_levels(values: NDArray[Any]) -> Doubles | None:
    """What to subtract from each series of `[rows, ...]`: 0 for most. None if it is 0 for all.

    A level is rounded, so that it is not one of the readings.

    >>> large_levels(np.array([[1e10 + 3, 5], [1e10 - 20, 7], [1e10 + 11, 6]])).tolist()
    [10000000000.0, 0.0]
    >>> large_levels(np.array([[3.0], [3.0], [3.0000004]])) is None
    True
    >>> large_levels(np.array([[0.3], [0.1 + 0.2], [0.7 - 0.4]])) is None
    True
    """
    sample = values[:: max(1, len(values) // _SAMPLED_ROWS)].astype(np.float64)
    level = _middle(sample)
    deviations = np.abs(sample - level)
    deviations[deviations <= _ROUNDING * np.abs(level)] = 0
    spread = _middle(np.where(deviations > 0, deviations, np.nan))
    # A series that mostly repeats one value strays by rounding, which centring would magnify.
    steady = _middle(deviations) == 0
    large = np.abs(level) > np.where(steady, LARGEST_EXACT_INTEGER, _LARGE_RATIO * spread)
    if not large.any():
        return None
    unit = 10 ** np.ceil(np.log10(np.where(spread > 0, spread, 1)))
    rounded = np.round(level / unit) * unit
    # Were all readings above it, models would take it for a zero that they cannot fall below.
    too_low = ~(sample < rounded).any(axis=0) & ~steady
    return np.where(large, rounded + unit * too_low, 0)


def _middle(values: Doubles) -> Doubles:
    """The lower median of each series, and 0 for one of only gaps."""
    if not len(values):
        return np.zeros(values.shape[1:])
    place = np.maximum(np.count_nonzero(~np.isnan(values), axis=0) - 1, 0) // 2
    middle: Doubles = np.take_along_axis(np.sort(values, axis=0), place[None], axis=0)[0]
    return np.where(np.isfinite(middle), middle, 0)

"""The array types that cross module boundaries, and the way into them."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upriver.models.errors import InputError

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Precision = type[np.float32] | type[np.float64]

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def as_floats(values: Any, dtype: Precision = np.float32) -> Floats:
    """With NaN for None, pandas' NA, and what a masked array hides. An overflow is infinity.

    >>> as_floats(np.ma.masked_equal([7, -999], -999)).tolist()
    [7.0, nan]
    """
    try:
        with np.errstate(over="ignore"):
            return _converted(values, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        if uneven := _uneven_lengths(values):
            raise InputError(f"the rows must have one length, but have {uneven}") from error
        raise InputError(f"a signal must hold only numbers: {error}") from error


def _uneven_lengths(values: Any) -> str | None:
    """Of the outermost rows that differ, among nested lists."""
    rows = values if isinstance(values, list | tuple) else []
    while len(rows):
        nested = [is_collection(row) for row in rows]
        if not any(nested):
            return None
        lengths = {len(row) for row, is_row in zip(rows, nested, strict=True) if is_row}
        if not all(nested):
            return f"{max(lengths)} value(s) in one, and a bare value in place of another"
        if len(lengths) > 1:
            return f"from {min(lengths)} to {max(lengths)} values"
        rows = [cell for row in rows for cell in row]
    return None


def _converted(values: Any, dtype: Precision) -> NDArray[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind != "O" and not hasattr(values, "mask"):
        return np.asarray(values, dtype)
    try:
        if isinstance(values, list | tuple):
            return _from_lists(values, dtype)
        return np.asarray(np.ma.filled(np.ma.asarray(values, dtype), np.nan))
    except TypeError:
        cells: NDArray[Any] = np.ma.array(values, object, copy=True)
        # NA refuses to be compared, and is known by its text so that pandas need not be imported.
        cells[cells.astype(str) == "<NA>"] = None
        return np.asarray(np.ma.filled(cells.astype(dtype), np.nan))


def _from_lists(values: Sequence[Any], dtype: Precision) -> NDArray[Any]:
    """Even lists are flattened first: a call for each short row would cost more than its values."""
    shape, rows = [len(values)], [values]
    while shape[-1] and is_collection(rows[0][0]):
        inner = list(chain.from_iterable(rows))
        if set(map(type, inner)) != {list} or len(set(map(len, inner))) > 1:
            # Given these whole, NumPy would drop their masks.
            cells = np.asarray([_converted(row, dtype) for row in inner], dtype)
            return cells.reshape(*shape, *cells.shape[1:])
        shape.append(len(inner[0]))
        rows = inner
    return np.fromiter(chain.from_iterable(rows), dtype, math.prod(shape)).reshape(shape)


def is_collection(value: object) -> bool:
    """Whether it holds several values. Text and NumPy's scalars do not."""
    if not hasattr(value, "__len__") or isinstance(value, (str, bytes)):
        return False
    return getattr(value, "shape", None) != ()


def all_true(mask: Mask) -> bool:
    """`mask.all()`, in a third of the time on a short one."""
    return b"\0" not in mask.tobytes()


def any_true(mask: Mask) -> bool:
    """`mask.any()`, in a third of the time on a short one."""
    return b"\1" in mask.tobytes()

"""Writing CSV in which text stays text."""

from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.models.io.names import FORMULA


def write_csv(columns: Mapping[str, Sequence[str] | NDArray[Any]], stream: BinaryIO) -> None:
    """Text that a spreadsheet would run gets an apostrophe, which our readers take off again."""
    titles = _guarded(pl.Series(list(columns), dtype=pl.String))
    pl.DataFrame(dict(zip(titles, map(_cells, columns.values()), strict=True))).write_csv(stream)


def _cells(column: Sequence[str] | NDArray[Any]) -> pl.Series:
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return pl.Series(column, nan_to_null=True)
    return _guarded(pl.Series(list(column), dtype=pl.String)).replace("", None)


def _guarded(text: pl.Series) -> pl.Series:
    is_number = text.str.contains(r"^[+-][0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?$")
    return text.zip_with(is_number, text.str.replace(f"^({FORMULA})", "'$1"))

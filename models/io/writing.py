"""Writing CSV."""

from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import polars as pl
from numpy.typing import NDArray


def write_csv(columns: Mapping[str, Sequence[str] | NDArray[Any]], stream: BinaryIO) -> None:
    pl.DataFrame(dict(columns)).write_csv(stream)

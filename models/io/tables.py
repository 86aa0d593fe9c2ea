"""Reading a table of signals."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from upriver.models.arrays import Floats, Indices, Mask
from upriver.models.errors import InputError, listing
from upriver.models.io.options import TableOptions

TableSource: TypeAlias = str | Path | bytes | Any


@dataclass(frozen=True, eq=False)
class SignalTable:
    name: str
    nodes: Sequence[str]
    values: Floats
    present: Mask
    extras: dict[str, list[str]]
    time_order: Indices | None = None

    def require(self, names: Sequence[str]) -> None:
        have = {node for node, there in zip(self.nodes, self.present, strict=True) if there}
        if missing := [name for name in names if name not in have]:
            raise InputError(f"{self.name} has no column for {listing(missing)}")

    def labels(self, column: str) -> Mask:
        return np.array([np.isin(self.nodes, cell.split(";")) for cell in self.extras[column]])


def read_table(
    source: TableSource, nodes: Sequence[str], options: TableOptions | None = None
) -> SignalTable:
    frame = pl.read_csv(source, infer_schema=False)
    present = np.isin(nodes, frame.columns)
    values = np.full((len(frame), len(nodes)), np.nan, np.float32)
    known = [node for node in nodes if node in frame.columns]
    values[:, present] = frame.select(known).cast(pl.Float32, strict=False).to_numpy()
    extras = frame.drop(known).fill_null("").to_dict(as_series=False)
    name = "the request" if isinstance(source, bytes) else str(source)
    return SignalTable(name, nodes, values, present, extras)


def pair_tables(inputs: SignalTable, outputs: SignalTable) -> tuple[SignalTable, SignalTable]:
    return inputs, outputs

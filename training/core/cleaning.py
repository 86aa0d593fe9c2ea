"""Looking for wild cells in a table of any width, and telling the user of them."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from upriver.models.arrays import Floats, Indices, Mask
from upriver.models.errors import quoted
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_NODES_AT_ONCE = 64
_MOST_NAMED = 5


def node_blocks(nodes: int) -> list[Indices]:
    """The cells of a row are compared a block at a time, which keeps the work linear."""
    return np.array_split(np.arange(nodes), math.ceil(nodes / _NODES_AT_ONCE))


def name_cells(values: Floats, wild: Mask, rows: pl.Series, nodes: Sequence[str]) -> list[str]:
    """The first `wild` cells of `[rows, nodes, ...]`. `rows` are times as text, or numbers."""
    named = []
    for cell in np.argwhere(wild)[:_MOST_NAMED]:
        row = rows[int(cell[0])]
        where = f"the row of {quoted(row)}" if isinstance(row, str) else f"row {row}"
        named.append(f"{values[tuple(cell)]:.6g} at {quoted(nodes[cell[1]])} in {where}")
    return named


def report_wild_cells(count: int, named: Sequence[str]) -> None:
    log.warning(
        "Left out %s reading(s), each far from its node's others and from the rest of its row: %s.",
        f"{count:,}",
        "; ".join(named[:_MOST_NAMED]),
    )

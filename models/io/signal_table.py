"""Readings on nodes, with a row for each observation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import polars as pl

from upriver.models.arrays import Floats, Indices, Mask
from upriver.models.errors import InputError, listing, quoted, suggestion
from upriver.models.io.grid import Grid, fetcher
from upriver.models.io.names import NodeFinder, cleaned
from upriver.models.io.times import Times, find_times


@dataclass(frozen=True, eq=False)
class SignalTable:
    name: str
    """For messages."""
    finder: NodeFinder
    values: Floats
    """`[rows, nodes]`, with NaN for a gap and for a node that has no column."""
    present: Mask
    """The nodes that have a column."""
    row_numbers: Indices
    others: Mapping[str, pl.Series] = field(default_factory=dict)
    """The columns that are not nodes, as text."""
    time_column: str | None = None
    date_format: str | None = None

    @staticmethod
    def check_size(name: str, rows: int, nodes: int, max_cells: int) -> None:
        if rows * nodes > max_cells:
            raise InputError(
                f"{name} has {rows:,} rows for {nodes:,} nodes, and the limit is {max_cells:,} "
                "readings. Use fewer rows at a time"
            )

    @property
    def nodes(self) -> Sequence[str]:
        return self.finder.nodes

    @cached_property
    def extras(self) -> dict[str, list[str]]:
        """The columns that are not nodes, as they were written."""
        return {title: cells.to_list() for title, cells in self.others.items()}

    @cached_property
    def times(self) -> Times | None:
        return find_times(self.name, self.others, self.time_column, self.date_format)

    @property
    def time_order(self) -> Indices | None:
        """The rows from earliest to latest, where a column tells."""
        return self.times.order() if self.times else None

    def require(self, names: Sequence[str]) -> None:
        """Refuse the table unless each of these nodes has a column."""
        absent = set(compress(self.nodes, ~self.present))
        if missing := [name for name in names if name in absent]:
            raise InputError(
                f"{self.name} has no column for node {listing(missing)}"
                f"{suggestion(missing[0], self.others)}. "
                "For a node that was not observed, add an empty column"
            )

    def labels(self, column: str) -> Mask:
        """`[rows, nodes]`: the nodes that each row names in this column, separated by `;`."""
        frame = pl.DataFrame(dict(self.others))
        grid = Grid(self.name, frame.columns, fetcher(frame), self.row_numbers)
        position = grid.column(column)
        cells = cleaned(grid.text(position))
        mask = np.zeros(self.values.shape, np.bool_)
        for (label,), group in (
            cells.to_frame("label").with_row_index().group_by("label", maintain_order=True)
        ):
            rows = group["index"].to_numpy()
            mask[rows[:, None], self._named_in(str(label), grid, rows[0], position)] = True
        return mask

    def take(self, rows: Indices) -> Self:
        others = {title: cells.gather(rows) for title, cells in self.others.items()}
        values, numbers = self.values[rows], self.row_numbers[rows]
        return replace(self, values=values, row_numbers=numbers, others=others)

    def _named_in(self, label: str, grid: Grid, row: int, column: int) -> list[int]:
        whole = self.finder.find([label])
        if whole[0] >= 0:  # a node's own name may hold a semicolon
            return whole
        names = [name.strip() for name in label.split(";") if name.strip()]
        found = self.finder.find(names)
        if -1 in found:
            name = names[found.index(-1)]
            hint = suggestion(name, self.nodes) or "; leave the cell empty if the source is unknown"
            raise grid.error(row, column, f"{quoted(name)} is not a node{hint}")
        return found

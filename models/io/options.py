"""How to read graphs and tables. Each field is a command-line option too; its note is the help."""

import re
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from upriver.models.errors import InputError, listing

Period = Literal["minute", "hour", "day", "week", "month"]

MAX_CELLS = 2_000_000_000
"""The most readings that are taken from one table."""
NO_WEIGHTS = "none"
"""As `weight_column`, it passes over the weights that a file has."""

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")


class NeedsOptionError(InputError):
    """The way out is an option, which not every caller can give."""

    def __init__(self, cause: object, advice: str, without_options: str | None = None) -> None:
        super().__init__(f"{cause}. {advice}")
        self.cause = cause
        self.without_options = without_options
        """The advice for a caller that has none, where a plain table is not all that it needs."""


@dataclass(frozen=True)
class GraphOptions:
    reverse: Annotated[bool, "Turn every edge of the file round."] = False
    undirected: Annotated[bool, "Let effects spread both ways along each edge."] = False
    merge_cycles: Annotated[bool, "Merge each cycle into one node."] = False
    nodes: Annotated[
        Path | None, "A list of nodes. It adds isolated ones, or names the rows of a bare matrix."
    ] = None
    source_column: Annotated[str | None, "The column where edges start: a name or number."] = None
    target_column: Annotated[str | None, "The column where edges end: a name or number."] = None
    weight_column: Annotated[str | None, "The column or attribute of weights, or 'none'."] = None
    as_written: Annotated[bool, "Keep a list of calls from caller to callee."] = False
    no_node_mark: Annotated[
        str | None, "What an edge list writes for no node, as in 0 or 0,NA. 'none' for nothing."
    ] = None

    def __post_init__(self) -> None:
        if self.as_written and self.reverse:
            raise InputError("give `as_written` or `reverse`, and not both")


@dataclass(frozen=True)
class TableOptions:
    names: Annotated[
        Path | None,
        "A list of nodes, beside the names that the signals use for them. For a .npy file, the "
        "nodes in the order of its columns.",
    ] = None
    value_column: Annotated[str | None, "The only column of readings, or measurement, to read."] = (
        None
    )
    node_column: Annotated[str | None, "A long table's column of node names."] = None
    time_column: Annotated[str | None, "The column that says when a row was observed."] = None
    period: Annotated[
        Period | None,
        "Average a long table's readings into one row for each such period.",
    ] = None
    date_format: Annotated[str | None, "How dates are written, such as %d/%m/%Y."] = None
    sheet: Annotated[str | None, "The sheet to read, in a workbook with several."] = None
    measurement_column: Annotated[str | None, "A long table's column of measurement names."] = None
    missing: Annotated[
        list[str] | None, "Other words or numbers that stand for a gap, such as Ice,Eqp,9999."
    ] = None
    transpose: Annotated[bool, "The table has a row for each node, and not a column."] = False

    def __post_init__(self) -> None:
        if self.period not in (None, *get_args(Period)):
            raise InputError(f"`period` must be one of {listing(get_args(Period))}")

    def missing_words(self) -> list[str]:
        return [mark for mark in self._missing() if not _NUMBER.fullmatch(mark)]

    def missing_numbers(self) -> list[float]:
        return [float(mark) for mark in self._missing() if _NUMBER.fullmatch(mark)]

    def _missing(self) -> list[str]:
        """In Python, one word or number needs no list."""
        given: Any = [] if self.missing is None else self.missing
        listed = [given] if isinstance(given, str | Real) else given
        return [mark.strip().lower() for entry in listed for mark in str(entry).split(",")]

"""Long tables, with one reading to a row: a time, a node and a value."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from upriver.models.arrays import Doubles, Indices
from upriver.models.errors import InputError, listing, quoted
from upriver.models.io.grid import Grid, fetcher
from upriver.models.io.matching import refuse_misspellings
from upriver.models.io.names import NodeFinder, cleaned, folded, words
from upriver.models.io.numbers import are_numbers, read_numbers
from upriver.models.io.options import TableOptions
from upriver.models.io.pairing import is_identifier
from upriver.models.io.signal_table import SignalTable
from upriver.models.io.times import find_times

log = logging.getLogger(__name__)

_VALUE_TITLES = {"value", "reading", "measurement", "signal", "result"}
_PERIODS = {"minute": "1m", "hour": "1h", "day": "1d", "week": "1w", "month": "1mo"}


def long_header_score(row: list[str], options: TableOptions) -> int:
    """Enough to outscore the rows below it, each of which names a node."""
    titles = {options.value_column.strip().lower()} if options.value_column else _VALUE_TITLES
    return 3 * (not titles.isdisjoint(cell.strip().lower() for cell in row))


def is_long(grid: Grid, finder: NodeFinder, options: TableOptions) -> bool:
    """Without options, a table is long if no column is named after a node, and one is of nodes."""
    if options.value_column or options.node_column:
        return True
    if finder.count(grid.header):
        if options.period:
            raise InputError(f"--period is for long tables; {grid.name} has a column for each node")
        return False
    return _node_column(grid, finder, range(min(len(grid.header), 200))) is not None


def widened(
    grid: Grid, finder: NodeFinder, options: TableOptions, max_cells: int
) -> tuple[Grid, TableOptions]:
    """The same readings with a column for each node, and the options that now apply."""
    node, value = _node_and_value(grid, finder, options)
    rest = [column for column in range(len(grid.header)) if column not in (node, value)]
    others = dict(zip([grid.header[column] for column in rest], grid.texts(rest), strict=True))
    title, keys, is_time = _observations(grid, others, options)
    _, firsts, rows = np.unique(keys.rank("dense"), return_index=True, return_inverse=True)
    titles, columns = _series_of_rows(grid, finder, node)
    SignalTable.check_size(grid.name, len(firsts), max(len(titles), len(finder.nodes)), max_cells)
    known = grid.rows(columns >= 0)
    cells = (columns * len(firsts) + rows)[columns >= 0]
    readings = read_numbers(known, [value], np.float64)[:, 0]
    means = _means(cells, readings, len(titles) * len(firsts))
    clashes = ~np.isclose(means[cells], readings, rtol=1e-12, atol=0) & ~np.isnan(readings)
    if clashes.any() and not options.period:
        raise known.error(
            np.flatnonzero(cells == cells[clashes.argmax()])[1],
            value,
            f"this node already has a reading for this {quoted(title)}. Remove one, name a finer "
            "--time-column, or average them with --period",
        )
    if not options.period and is_time and np.isnan(means).mean() > 0.2:
        log.warning(
            "%s: %.0f%% of the readings are missing. If nodes are sampled at different times, "
            "--period brings them into the same rows.",
            *(grid.name, 100 * np.isnan(means).mean()),
        )
    shared = {title: keys.gather(firsts).cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")}
    for other, text in others.items():  # such as a label, which all rows of an observation share
        if other != title and (text != "").any() and text.gather(firsts[rows]).equals(text):
            shared[other] = text.gather(firsts)
    frame = pl.from_numpy(means.reshape(len(titles), -1), orient="col")
    frame = frame.hstack([cells.alias(f"other_{i}") for i, cells in enumerate(shared.values())])
    wide = Grid(grid.name, [*titles, *shared], fetcher(frame), grid.row_numbers[firsts])
    return wide, replace(options, time_column=title if is_time else None, date_format=None)


def _node_column(grid: Grid, finder: NodeFinder, columns: range | list[int]) -> int | None:
    """The column with the greatest share of node names, counting both nodes and other names."""
    shares = {}
    for column, cells in zip(columns, grid.texts(columns), strict=True):
        names = cells.unique().head(2 * len(finder.nodes) + 100).to_list()
        if count := finder.count(names):
            shares[column] = ("node" in words(grid.header[column]), count * count / len(names))
    best = [column for column, share in shares.items() if share == max(shares.values())]
    if len(best) > 1 and are_numbers(grid.text(best[0])):
        titles = listing([grid.header[column] for column in best])
        raise InputError(f"{grid.name}: any of {titles} may hold the nodes; give --node-column")
    return best[0] if best else None


def _node_and_value(grid: Grid, finder: NodeFinder, options: TableOptions) -> tuple[int, int]:
    titled = folded(grid.header).is_in(_VALUE_TITLES).arg_true().to_list()
    values = [grid.column(options.value_column)] if options.value_column else titled
    taken = [*values, *([grid.column(options.time_column)] if options.time_column else [])]
    free = [column for column in range(len(grid.header)) if column not in taken]
    node = (
        grid.column(options.node_column)
        if options.node_column
        else _node_column(grid, finder, free)
    )
    if node is None:
        raise InputError(
            f"no column of {grid.name} holds node names, such as {listing(finder.nodes, 3)}. "
            "If it has other names for them, map those with --names"
        )
    values = values or [c for c in free if c != node and not is_identifier(grid.header[c])]
    if len(values) != 1:
        raise InputError(
            f"no column of {grid.name} is named after a node, and column "
            f"{quoted(grid.header[node])} holds node names. If it has one reading to a row, say "
            f"with --value-column which to use: {listing([grid.header[c] for c in values], 50)}"
        )
    return node, values[0]


def _observations(
    grid: Grid, others: dict[str, pl.Series], options: TableOptions
) -> tuple[str, pl.Series, bool]:
    """The column that tells observations apart, its keys, and whether they are times."""
    chosen = options.time_column and grid.header[grid.column(options.time_column)]
    if chosen and chosen not in others:
        raise InputError(f"{grid.name}: the time, node and value need three different columns")
    times = find_times(grid.name, others, chosen, options.date_format)
    if options.period:
        if not times or not times.moments().dtype.is_temporal():
            raise InputError(f"--period needs a column of dates, and {grid.name} has none")
        return times.title, times.moments().dt.truncate(_PERIODS[options.period]), True
    if times:
        return times.title, times.moments(), True
    identifiers = [title for title in others if is_identifier(title)] or list(others)
    if len(identifiers) != 1:
        raise InputError(f"{grid.name}: say with --time-column which readings belong together")
    cells = cleaned(others[identifiers[0]])
    return identifiers[0], cells.cast(pl.Enum(cells.unique(maintain_order=True))), False


def _series_of_rows(grid: Grid, finder: NodeFinder, column: int) -> tuple[list[str], Indices]:
    """The names of the series, and the series of each row: -1 where it names no node."""
    cells = cleaned(grid.text(column))
    if (cells == "").any():
        raise grid.error((cells == "").arg_true()[0], column, "the node's name is missing")
    names = cells.unique(maintain_order=True).to_list()
    series = {
        name: name if name in finder.merged else finder.nodes[node]
        for name, node in zip(names, finder.find(names), strict=True)
        if node >= 0
    }
    titles = list(dict.fromkeys(series.values()))
    if strays := [name for name in names if name not in series]:
        present = np.isin(np.arange(len(finder.nodes)), finder.find(titles))
        refuse_misspellings(grid.name, finder.nodes, present, [], strays)
        log.warning("%s: left out the rows of %s, not in the graph.", grid.name, listing(strays))
    position = {title: index for index, title in enumerate(titles)}
    mapping = {name: position[series[name]] if name in series else -1 for name in names}
    return titles, cells.replace_strict(mapping, return_dtype=pl.Int64).to_numpy()


def _means(cells: Indices, readings: Doubles, size: int) -> Doubles:
    seen = ~np.isnan(readings)
    counts = np.bincount(cells[seen], minlength=size)
    return np.bincount(cells[seen], readings[seen], size) / np.where(counts, counts, np.nan)

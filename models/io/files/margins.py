"""Rows at a table's edges that are no observations: units below the header, totals at the end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from upriver.models.arrays import Mask
from upriver.models.io.columns.kinds import GAPS, are_numbers, holds_numbers, holds_text, is_number
from upriver.models.io.columns.titles import SUMMARIES, TOTALS, is_identifier
from upriver.models.io.names import NodeFinder, folded
from upriver.models.io.raw_table import LOOKED_AT, RawTable, as_text
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_COLUMNS, _ROWS = 8, 20  # as many as are looked at
_MOST_HEADINGS = 3
_STATISTICS = (*SUMMARIES, "median", "std", "min", "max", "count")


def without_margins(raw: RawTable, finder: NodeFinder) -> RawTable:
    """For a table of readings, whose nodes show which rows are observations."""
    if len(raw) < 2:
        return raw
    cells = raw.fetch(range(min(len(raw.header), _COLUMNS)))
    if pl.String not in cells.dtypes and all(cell is not None for cell in cells.row(0)):
        return raw
    kept = np.ones(len(raw), np.bool_)
    if count := _count_summaries(cells.tail(_ROWS), raw.header, finder):
        log.info("%s: left out the summary in row %d.", raw.name, raw.row_numbers[-count])
        kept[-count:] = False
    top = cells.head(min(_ROWS, int(kept.sum())))
    count = _count_headings(top, raw.header, finder)
    for row in range(count):
        first, *rest = (cell or "" for cell in top.row(row))
        if first and not any(rest):  # pandas names its index in a row of its own
            raw = replace(raw, header=[str(first).strip(), *raw.header[1:]])
        else:
            log.info("%s: left out row %d, which has no readings.", raw.name, raw.row_numbers[row])
    kept[:count] = False
    if set(cells.dtypes) == {pl.String} and not all(map(is_number, raw.header[:_COLUMNS])):
        kept &= ~repeats_titles(raw, range(cells.width))
    return raw.where(kept)


def repeats_titles(raw: RawTable, columns: Sequence[int]) -> Mask:
    """The rows that are the header again, as where files were joined together."""
    same = np.ones(len(raw), np.bool_)
    for cells, title in zip(raw.texts(columns), raw.titles(columns), strict=True):
        if same.any():  # the first column mostly settles it
            same &= (cells.str.strip_chars() == title).to_numpy()
    return same


def without_plain_margins(raw: RawTable) -> RawTable:
    """For a table whose names are not known beforehand. Its margins must hold no name at all:
    units have a blank first cell and stand above numbers, and a total has only numbers after it."""
    if len(raw) < 3:
        return raw
    frame = raw.fetch(range(min(len(raw.header), LOOKED_AT)))
    top = [as_text(cells) for cells in frame.head(_ROWS)]
    label, *sums = (as_text(cells)[0].strip() for cells in frame.tail(1))
    kept = np.ones(len(raw), np.bool_)
    if not top[0][0] and (units := [cells for cells in top if cells[0]]):
        kept[0] = not all(_is_unit(cells[0]) and holds_numbers(cells[1:]) for cells in units)
    if label.lower().rstrip(":") in TOTALS and all(map(is_number, filter(None, sums))):
        kept[-1] = label in raw.header or pl.concat(map(as_text, frame)).eq(label).sum() > 1
    for row in raw.row_numbers[~kept]:
        log.info("%s: left out row %d, which holds units or totals.", raw.name, row)
    return raw.where(kept)


def _is_unit(cell: str) -> bool:
    return cell == "-" or holds_text(pl.Series([cell]))


def _count_summaries(cells: pl.DataFrame, header: list[str], finder: NodeFinder) -> int:
    """The last rows, and no others, begin with words such as "Total" that are no nodes' names."""
    for title, column in zip(header, cells.iter_columns(), strict=False):
        if column.dtype == pl.String and (column[-1] or "").strip():
            labels = folded(as_text(column)).str.strip_chars_end(": ").to_list()
            found = [label for label in labels if label in _STATISTICS]
            are_last = found == labels[-len(found) :] and len(set(found)) == len(found)
            is_summary = are_last and found != labels and not finder.known([title, *found])
            return len(found) if is_summary else 0
    return 0


def _count_headings(top: pl.DataFrame, header: list[str], finder: NodeFinder) -> int:
    """How many rows go on with the header. They hold no number, and no time, id or node."""
    count = 0
    while count < min(_MOST_HEADINGS, len(top) - 1) and _lacks_numbers(top.row(count)):
        count += 1
    if not count:
        return 0
    columns = [as_text(cells).str.strip_chars() for cells in top]
    nodes = finder.known(header[:_COLUMNS])
    keys = [pair for pair in zip(header, columns, strict=False) if pair[0] not in nodes]
    for row in range(count):
        cells = [column[row] for column in columns]
        marked = any(cell.lower() not in GAPS or cell.startswith("-") for cell in cells)
        fits = set()
        for title, column in keys if marked else ():
            if fit := _is_key(title, column[row], column[count:], finder):
                return row
            fits.add(fit)
        if False not in fits:
            return row
    return count


def _lacks_numbers(row: tuple[object, ...]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not is_number(cell)) for cell in row)


def _is_key(title: str, cell: str, below: pl.Series, finder: NodeFinder) -> bool | None:
    """Whether a cell is a time, id or node like those below it. None if they are none of these."""
    if finder.known([cell]) or are_numbers(pl.Series([cell])):
        return True
    below = below.filter(below != "")
    if not len(below):
        return None
    if finder.known(below.to_list()) and not are_numbers(below):
        return False
    identifies = not title or is_identifier(title)
    if below.str.contains(r"\d").all() and (identifies or not are_numbers(below)):
        return any(map(str.isdigit, cell))
    return (bool(cell.strip("- ")) and not is_identifier(cell)) if identifies else None

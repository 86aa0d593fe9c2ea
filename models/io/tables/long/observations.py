"""Which rows of a long table were observed together."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from upriver.models.arrays import Indices
from upriver.models.errors import InputError
from upriver.models.io.columns.kinds import are_numbers
from upriver.models.io.columns.titles import (
    is_episode_title,
    is_identifier,
    is_time_title,
    is_unit_title,
)
from upriver.models.io.names import cleaned, words
from upriver.models.io.options import NeedsOptionError, Period, TableOptions
from upriver.models.io.raw_table import RawTable
from upriver.models.io.tables.request import TableRequest
from upriver.models.io.times.find import find_times
from upriver.models.io.times.times import Times

_PERIODS = {"minute": "1m", "hour": "1h", "day": "1d", "week": "1w", "month": "1mo"}


@dataclass(frozen=True)
class Observations:
    of_rows: Indices
    """The observation of each row. They are numbered by incident, and then by time."""
    firsts: Indices
    """The first row of each."""
    keys: dict[int, pl.Series]
    """The columns that tell them apart, with times cut to their `period`."""
    times: Times | None
    period: Period | None
    as_written: bool
    """Whether the times are passed on as the table has them, as Unix times are."""

    def share(self, cells: pl.Series) -> bool:
        """Whether all the rows of each observation have the same cell in this column."""
        return cells.gather(self.firsts[self.of_rows]).equals(cells)

    def shared_columns(self, raw: RawTable, columns: list[int]) -> RawTable:
        """A row for each observation: its keys, and what all its rows share, such as a label."""
        shared = {}
        for column, keys in self.keys.items():
            cells = keys.gather(self.firsts).cast(pl.String)
            if self.times and column == self.times.column:
                cells = cells.str.replace(r"( 00:00:00)?\.0+$", "")
                cells = raw.text(column).gather(self.firsts) if self.as_written else cells
            shared[raw.header[column]] = cells
        columns = [column for column in columns if column not in self.keys]
        for column, text in zip(columns, raw.texts(columns), strict=True):
            if (text != "").any() and self.share(text):
                shared.setdefault(raw.header[column], text.gather(self.firsts))
        titled = {title or "column_1": cells for title, cells in shared.items()}
        return RawTable.of_frame(
            raw.name, pl.DataFrame(titled), titled, raw.row_numbers[self.firsts]
        )

    def options(self, given: TableOptions) -> TableOptions:
        """The options that apply to `shared_columns`."""
        if self.times and self.as_written and len(self.times.columns) > 1:
            return replace(given, time_column=None)
        time = (self.times.title or "column_1") if self.times else None
        return replace(given, time_column=time, date_format=None)


def find_observations(
    raw: RawTable, node: int, columns: list[int], request: TableRequest
) -> Observations:
    """Rows belong together if they have the same time, and the same incident or other id."""
    times = find_times(raw, columns, request.options, long=True)
    if times and _is_mere_stamp(raw, node, columns, times, request):
        times = None
    if times and times.days and _are_visits(raw, node, times):
        times = times.days
    dated = times and times.are_dates
    period = request.options.period or (request.default_period if dated else None)
    if period and not dated:
        raise InputError(f"`period` needs a column of dates, and {raw.name} has none")
    episodes = raw.titled(is_episode_title, columns)
    if times:
        moments = times.moments()
        episodes = [c for c in episodes if _groups_rows(raw, c, node, moments)]
        keys = {column: _ids(raw, column) for column in episodes}
        keys[times.column] = moments.dt.truncate(_PERIODS[period]) if period else moments
    else:
        keys = {column: _ids(raw, column) for column in _identifiers(raw, columns, episodes)}
    ranks = pl.DataFrame({str(column): cells.to_physical() for column, cells in keys.items()})
    firsts, of_rows = _groups(ranks if keys else pl.DataFrame({"all": np.zeros(len(raw))}))
    as_written = bool(times and not period and _is_respelled(times, request))
    return Observations(of_rows, firsts, keys, times, period, as_written)


def _groups(keys: pl.DataFrame) -> tuple[Indices, Indices]:
    """In the order of their keys: the first row of each group, and the group of each row."""
    titles, rows = keys.columns, keys.with_row_index("first")
    firsts = rows.unique(titles, keep="first").sort(titles).with_row_index("group")
    groups = keys.join(firsts, titles, how="left", maintain_order="left")["group"]
    return firsts["first"].to_numpy().astype(np.int64), groups.to_numpy().astype(np.int64)


def _is_mere_stamp(
    raw: RawTable, node: int, columns: list[int], times: Times, request: TableRequest
) -> bool:
    """Numbers under `created_at` must not part the rows that an id such as `run` holds together."""
    asked = request.options.time_column or request.options.period
    if asked or len(times.columns) > 1 or is_time_title(times.title):
        return False
    ids = raw.texts([c for c in columns if c != times.column and is_identifier(raw.header[c])])
    return are_numbers(times.cells.head(1)) and any(
        cells.is_duplicated().any()
        and pl.DataFrame({"id": cells, "node": raw.text(node)}).is_unique().all()
        for cells in ids
    )


def _are_visits(raw: RawTable, node: int, times: Times) -> bool:
    """Whether each node is read once a day, at a time of its own. A day is then one row."""
    assert times.days
    rows = pl.DataFrame(
        {"node": raw.text(node), "day": times.days.readings[0], "at": times.readings[0]}
    )
    once = rows.n_unique(["node", "day"]) == rows.n_unique(["node", "at"])
    return once and rows["at"].n_unique() > rows["day"].n_unique()


def _is_respelled(times: Times, request: TableRequest) -> bool:
    """Whether the moments look unlike their cells: Unix times, clocks, or several columns."""
    are_numbered = are_numbers(times.cells.head(1)) and not request.options.date_format
    if not times.are_dates:
        return not are_numbered and len(times.columns) == 1
    return are_numbered or len(times.columns) > 1


def _groups_rows(raw: RawTable, column: int, node: int, moments: pl.Series) -> bool:
    """An id for each sample, or a note on a few rows, does not tell incidents apart."""
    if "incident" in words(raw.header[column]):
        return True
    cells = cleaned(raw.text(column))
    samples = pl.DataFrame({"id": cells, "node": raw.text(node), "time": moments}).n_unique()
    return (cells != "").all() and cells.n_unique() < samples


def _identifiers(raw: RawTable, columns: list[int], episodes: list[int]) -> list[int]:
    """The ids of a table that has no times. Nodes and values alone are one observation."""
    others = [c for c in columns if c not in episodes and not is_unit_title(raw.header[c])]
    others = [column for column in others if (raw.text(column) != "").any()]
    identifiers = raw.titled(is_identifier, others) or ([] if episodes else others)
    if len(identifiers) > 1:
        cause = f"{raw.name} does not show which readings belong together"
        raise NeedsOptionError(cause, "Say so with `time_column`")
    return [*episodes, *identifiers]


def _ids(raw: RawTable, column: int) -> pl.Series:
    """They sort in the order in which they first appear."""
    cells = cleaned(raw.text(column))
    return cells.cast(pl.Enum(cells.unique(maintain_order=True)))

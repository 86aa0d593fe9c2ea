"""Finding the columns that say when a row was observed.

The fullest kind of time wins: dates in one column, dates in parts, numbers under a title such as
`step`, Unix times under one such as `created_at`, and last of all times without a date.
"""

from collections.abc import Sequence

import polars as pl

from upriver.models.io.columns.titles import (
    is_episode_title,
    is_index_title,
    is_time_title,
    may_hold_dates,
    spelled_out,
    time_words,
)
from upriver.models.io.options import TableOptions
from upriver.models.io.raw_table import LOOKED_AT, RawTable, as_text
from upriver.models.io.times.clocks import are_clocks, are_dateless, clock_order, elapsed_seconds
from upriver.models.io.times.dates import MONTHS, dates_of_numbers, written_dates
from upriver.models.io.times.one_column import best_column
from upriver.models.io.times.parts import from_parts, with_clock
from upriver.models.io.times.times import Times

_CYCLES = {"month": 12, "week": 53, "hour": 24}


def find_times(
    raw: RawTable, columns: Sequence[int], options: TableOptions, *, long: bool = False
) -> Times | None:
    """The column that the user chose, or else those of these that tell the most rows apart.

    In a `long` table, many rows have each time.
    """
    chosen = None
    if options.time_column is not None:
        chosen = raw.column(options.time_column)
        if not are_dateless(raw.text(chosen)) or options.date_format:
            return best_column(raw, {chosen: raw.header[chosen]}, options, chosen=True)
    titles = _titles(raw, columns)
    parts = {" ".join(time_words(title)): c for c, title in reversed(titles.items())}
    times = best_column(raw, titles, options, chosen=False)
    if not (times and times.are_dates):
        times = from_parts(raw, parts) or times
    if not times:
        return _numbered(raw, titles, long=long) or _dateless(raw, titles, chosen)
    _refuse_new_cycle(times, titles[times.column])
    # Whatever its title, a column of clocks after the dates tells the rows of one day apart.
    after = times.columns[-1] + 1
    has_clocks = after in titles and "hour" not in parts and are_clocks(raw.text(after))
    if has_clocks and times.readings[0].is_duplicated().any():
        parts.setdefault("time", after)
    return with_clock(times, parts)


def fits_some_cell(raw: RawTable, date_format: str) -> bool:
    """Whether any of the first titles or cells is a date in this format."""
    columns = raw.likely(is_time_title)
    cells = [as_text(own.head(LOOKED_AT)) for own in raw.fetch(columns)]
    text = pl.concat([pl.Series(raw.titles(columns)), *cells]).str.strip_chars()
    return written_dates(text, date_format)[0].count() > 0


def _titles(raw: RawTable, columns: Sequence[int]) -> dict[int, str]:
    """The names of months are a `month`, in the first column or under any title of a time."""
    header = spelled_out(raw.header)
    titles = {column: header[column] for column in columns}
    for column in {*columns[:1], *raw.titled(is_time_title, columns)}:
        cells = as_text(raw.cells(column).head(_CYCLES["month"]))
        if cells.str.to_lowercase().is_in(list(MONTHS)).all():
            titles[column] = "month"
    return titles


def _refuse_new_cycle(times: Times, title: str) -> None:
    """Weeks 52, 1, 2 may be one winter, or rows that are out of order.

    The sign is a leap of more than half the cycle: the only one, or one that sorting leaves.
    """
    numbers, cycle = times.readings[0], _CYCLES.get(" ".join(time_words(title)))
    if times.are_dates or not cycle or (numbers > cycle).any():
        return
    leaps = numbers.diff().abs() > cycle / 2
    if leaps.sum() == 1 or (numbers.sort().diff() > cycle / 2).any():
        advice = "Add the dates or years, or, if the lowest is first, name it as `time_column`"
        raise times.error(leaps, "may begin a new year or day", advice)


def _numbered(raw: RawTable, titles: dict[int, str], *, long: bool) -> Times | None:
    """Dates as numbers, under a title such as `created_at`. One that repeats is not the row's."""
    for column, title in titles.items():
        dates = dates_of_numbers(raw.text(column)) if may_hold_dates(title) else None
        if dates is not None and (dates.is_unique().all() or (long and dates.n_unique() > 1)):
            return Times(raw, (column,), [dates])
    return None


def _dateless(raw: RawTable, titles: dict[int, str], chosen: int | None) -> Times | None:
    """Elapsed times or times of day. They give no order if they repeat, or beside days or runs."""
    timed = [column for column, title in titles.items() if is_time_title(title)]
    timed = timed or [column for column, title in titles.items() if is_index_title(title)]
    if chosen is None and (len(timed) != 1 or any(map(is_episode_title, titles.values()))):
        return None
    column = timed[0] if chosen is None else chosen
    cells = raw.text(column).str.strip_chars()
    seconds = elapsed_seconds(cells) if are_dateless(cells) and cells.is_unique().all() else None
    if seconds is None:
        return None
    ordered = seconds if cells.str.contains("day").any() else clock_order(seconds)
    times = Times(raw, (column,), [pl.Series(seconds if ordered is None else ordered)])
    if ordered is None and chosen is None:
        raise times.error(
            times.moments().diff() < 0,
            "is earlier than the row above, and may be on the same day or the next",
            "Add the dates, or, if all rows are of one day, name this column as `time_column`",
        )
    return times

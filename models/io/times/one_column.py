"""Times that have a column to themselves. One that is plainly so must be read whole."""

import polars as pl

from upriver.models.errors import quoted
from upriver.models.io.columns.kinds import as_numbers
from upriver.models.io.columns.titles import (
    CYCLIC_WORDS,
    DATE_WORDS,
    DOUBTFUL_TIMES,
    STAMP_WORDS,
    YEAR_PARTS,
    time_words,
)
from upriver.models.io.names import positions
from upriver.models.io.options import TableOptions
from upriver.models.io.raw_table import RawTable
from upriver.models.io.times.clocks import are_dateless
from upriver.models.io.times.dates import MONTHS, look_like_dates, numbered_dates, written_dates
from upriver.models.io.times.times import Times

_SAMPLED_ROWS = 20
_MISLEADING_NUMBERS = {
    r"^\d[.,]\d{1,5}E\+\d\d$": "was rounded by a spreadsheet. Export the times with all digits",
    r"^[0-3]?\d[0-3]\d(19|20)\d\d$": 'ends in a year. Say how, as in `date_format="%d%m%Y"`',
}
_MONTH = f"(?i:{'|'.join(MONTHS)})"
_LABEL = r"^(?<before>\p{L}*)[ _]?(?<number>\d+(?:\.\d+)?) ?(?<after>\p{L}*)$"


def best_column(
    raw: RawTable, titles: dict[int, str], options: TableOptions, *, chosen: bool
) -> Times | None:
    """Of the columns that can be read, the one that tells the most rows apart.

    Rather than leave rows out of order, it refuses a column of times that it cannot read.
    """
    found, unread = [], []
    for (column, title), text in zip(titles.items(), raw.texts(list(titles)), strict=True):
        spellings = text.unique(maintain_order=True)  # a long table repeats each for every node
        cells, named = spellings.str.strip_chars(), time_words(title)
        if chosen:
            named = (named & DATE_WORDS) | {"time"}
        for pattern, cause in (
            _MISLEADING_NUMBERS.items() if named & STAMP_WORDS and len(text) > 1 else ()
        ):
            if not options.date_format and cells.str.contains(pattern).all():
                raise raw.error(0, column, f"{quoted(cells[0])} {cause}")
        tried = _readings(named, cells, options, repeats=len(cells) < len(text))
        if tried and len(cells) < len(text):
            places = positions(text, spellings)
            tried = [reading.gather(places) for reading in tried]
        if whole := [reading for reading in tried if not reading.has_nulls()]:
            others = [other for other in whole[1:] if not other.equals(whole[0])]
            found.append(Times(raw, (column,), [whole[0], *others]))
            continue
        nearest = min([*tried, cells.clear(len(text))], key=pl.Series.null_count)
        is_mostly_read = named and nearest.null_count() <= len(text) / 2
        if chosen or is_mostly_read or _are_plainly_times(named, cells, first=column == 0):
            unread.append(Times(raw, (column,), [nearest]))
    dated = [one.readings for one in found if time_words(one.title) and one.are_dates]
    found = [one for one in found if one.are_dates or all(_runs_with(one, d) for d in dated)]
    best = max(found, key=lambda times: times.readings[0].n_unique(), default=None)
    for times in unread:
        is_dated = time_words(times.title) & DATE_WORDS
        if not best or (is_dated and times.cells.n_unique() > best.readings[0].n_unique() + 1):
            raise times.error(
                times.moments().is_null(),
                "is not a date or time that can be read",
                "Give every row its own date or number, say how dates are written, as in "
                '`date_format="%d/%m/%Y"`, or name another `time_column`',
            )
    return best


def _runs_with(numbers: Times, readings: list[pl.Series]) -> bool:
    """Whether numbers rise with the dates, as a count of steps does, and the hour does not."""
    rows = (pl.DataFrame({"number": numbers.readings[0], "date": dates}) for dates in readings)
    return any(one.sort("number", "date")["date"].is_sorted() for one in rows)


def _readings(
    named: set[str], cells: pl.Series, options: TableOptions, *, repeats: bool
) -> list[pl.Series]:
    """Each way in which distinct cells could be read as times, given their title's `time_words`."""
    numbers = as_numbers(cells)
    if named and not numbers.count() and _counted(cells[:1]).count() and not are_dateless(cells):
        numbers = _counted(cells)
    if numbers.null_count() > len(cells) / 2 or (options.date_format and named):
        expected = named or options.date_format or look_like_dates(cells.head(_SAMPLED_ROWS)).any()
        return written_dates(cells, options.date_format) if expected else []
    if named <= YEAR_PARTS or (named & CYCLIC_WORDS and (repeats or not numbers.is_unique().all())):
        return []
    return [numbered_dates(numbers, spreadsheet=bool(named & DATE_WORDS))]


def _counted(cells: pl.Series) -> pl.Series:
    """The numbers of months, or of labels that differ in nothing else. Null for anything else.

    >>> [_counted(pl.Series(cells)).to_list() for cells in (["May"], ["Day 10"], ["30min", "1h"])]
    [[5], [10], [None, None]]
    """
    labels = cells.str.extract_groups(_LABEL).struct.unnest()
    if labels.n_unique(["before", "after"]) == 1 and labels["number"].count():
        return as_numbers(labels["number"])
    return cells.str.to_lowercase().replace_strict(MONTHS, default=None)


def _are_plainly_times(named: set[str], cells: pl.Series, *, first: bool) -> bool:
    """By the title, or by a year and another number in each cell of the first column."""
    cells = cells.filter(cells != "").head(_SAMPLED_ROWS)
    if not len(cells) or are_dateless(cells) or cells.cast(pl.Float64, strict=False).count():
        return False
    year = r"(19|20)\d\d"
    if named:
        dated = rf"{year}|(\d+\D+){{2}}\d|{_MONTH}\W*\d|\d\W*{_MONTH}\b"
        return cells.str.contains(r"\d" if named & (STAMP_WORDS - DOUBTFUL_TIMES) else dated).all()
    year_first = rf"^{year}(\D\d\d?\D\d\d?\D?$|\d{{4}}T\d{{4}})"
    dated = rf"{year_first}|^\d\d?\W+\w+\W+{year}\b|\b{year}\b.*\d:\d\d|\d:\d\d.* {year}$"
    return first and cells.str.contains(dated).all()

"""From cells to dates, however they are spelled. A cell that does not fit becomes null.

Polars parses them, under formats that we choose. Left to infer one, libraries choose between day
first and month first in silence, where we need both readings.
"""

import calendar
from functools import reduce

import polars as pl

from upriver.models.errors import InputError, quoted
from upriver.models.io.columns.kinds import as_numbers
from upriver.models.io.names import positions

MONTHS = {
    names[number].lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number in range(1, 13)
}
_DATE_START = (
    r"^([A-Za-z]{3,9},? )?(\d{1,4}[-/. ]+(\d{1,2}|[A-Za-z]{3,9})[-/., ]+\d{2}"
    r"|[A-Za-z]{3,9}[-. ]+\d|\d{4}-(W?\d\d|[A-Za-z]{3})$|\d{4}[- ]?Q\d$|Q\d[- /]\d{4}$)"
)

# With hyphens for any separator. Two-digit years come first, since %Y would take 24 for a year.
_DAYS = ("%d-%m-%y", "%m-%d-%y", "%d-%B-%y", "%d-%m-%Y", "%m-%d-%Y", "%d-%B-%Y", "%B-%d-%Y")
_YEAR_FIRST_DAYS = ("%Y-%m-%d", "%Y-%B-%d", "%G-W%V-%u")
_CLOCKS = (
    "",
    "-%H:%M",
    "-%H:%M:%S%.f",
    "-%I:%M-%p",
    "-%I:%M:%S-%p",
    "-%H:%M:%S%.f%#z",
    "-%H:%M%#z",
)
_RESPELLINGS = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"(\d)(st|nd|rd|th)\b", "$1"),
    (r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$", "$1"),  # as pandas writes a week
    (r"([+-]\d{4}) \([A-Za-z ]+\)$", "$1"),  # the name of a zone, after its offset
    (r"^(\d{4})(?:-|-?M)(\d\d)$|^(\d{4})-([A-Za-z]{3,9})$", "$1$3-$2$4-01"),
    (r"^(\d\d?)[-/.](\d{4})$", "$2-$1-1"),
    (r"^(Q\d)[- /](\d{4})$", "$2$1"),
    (r"^(\d{4})[- ]?(W\d\d)$", "$1-$2-1"),
    (r"^([A-Za-z]{3,9})[- ](\d{4})$", "1-$1-$2"),
    *((rf"^(\d{{4}})[- ]?Q{quarter + 1}$", f"$1-{3 * quarter + 1}-1") for quarter in range(4)),
    (r"^(\w+)[-/., ]+(\w+)[-/., ]+(\d+)", "$1-$2-$3"),
    (r"[T,@ ]+(\d\d?:)", "-$1"),
    (r"(-\d{4}):(\d\d:)", "$1-$2"),  # as in a web server's log
    (r"(?i) ?([ap]m)$", "-$1"),
    (r" ?(Z|UTC|GMT)$", "+00:00"),
    (r" (GMT|UTC)?([+-]\d\d:?\d\d)$", "$2"),
)
# Each call into Polars has a fixed cost, so the steps are one expression.
_RESPELLED = reduce(lambda cells, step: cells.str.replace(*step), _RESPELLINGS, pl.first())

_RUN_TOGETHER = {8: "000000", 10: "0000", 12: "00", 14: ""}  # digits, and the clock that they lack
_UNIX_SECONDS = (3e8, 4.2e9)  # 1979 to 2103
_SPREADSHEET_DAYS = (20_000, 55_000)  # 1954 to 2050
_SPREADSHEET_DAY_OF_1970 = 25_569
_MICROSECONDS = pl.Datetime("us")


def look_like_dates(cells: pl.Series) -> pl.Series:
    """Whether each begins like one, and has a year or two numbers, as `day 3` has not."""
    return cells.str.contains(_DATE_START) & cells.str.contains(r"\d\D+\d|\d{4}")


def written_dates(cells: pl.Series, date_format: str | None = None) -> list[pl.Series]:
    """The cells under each format that may fit them. Dates with a time zone become UTC."""
    if date_format:
        try:
            return [_parsed(cells, date_format)]
        except pl.exceptions.PolarsError as error:
            raise InputError(f"`date_format` {quoted(date_format)} is not valid") from error
    spellings = cells.unique(maintain_order=True)
    plain = spellings.to_frame().select(_RESPELLED).to_series()
    year_first = plain.str.contains(r"^\d{4}-").any()
    short_years = plain.str.contains(r"^\w+-\w+-\d\d(-|$)").any()
    days = [day for day in _DAYS if ("%y" in day) == short_years]
    clocks = _CLOCKS if plain.str.contains(":").any() else [""]
    readings = []
    for day in _YEAR_FIRST_DAYS if year_first else days:
        dates = _parsed(plain, day + clocks[0])
        for clock in clocks[1:]:
            if dates.has_nulls():
                dates = dates.fill_null(_parsed(plain, day + clock))
        readings.append(dates)
        if year_first and not dates.has_nulls():  # no two of those formats fit one cell
            break
    if len(spellings) == len(cells):
        return readings
    places = positions(cells, spellings)
    return [dates.gather(places) for dates in readings]


def numbered_dates(numbers: pl.Series, *, spreadsheet: bool = False) -> pl.Series:
    """Dates, if all the numbers are such as 20240513, or Unix times in one unit. Else the numbers.

    A spreadsheet's count of days is too like any other count to be told without its title.

    >>> [str(numbered_dates(pl.Series([number]))[0]) for number in (20240513, 1715594400000, 7)]
    ['2024-05-13 00:00:00', '2024-05-13 10:00:00', '7']
    """
    if numbers.has_nulls() or not len(numbers):
        return numbers
    clock = _RUN_TOGETHER.get(len(str(numbers[0])))
    if numbers.dtype.is_integer() and clock is not None:
        text = numbers.cast(pl.String) + clock
        if text.str.contains(r"^(1[89]|20)\d{12}$").all():
            dates = _parsed(text, "%Y%m%d%H%M%S")
            if not dates.has_nulls():
                return dates
    if spreadsheet and numbers.is_between(*_SPREADSHEET_DAYS).all():
        seconds = ((numbers - _SPREADSHEET_DAY_OF_1970) * 86_400).round()
        return (seconds * 1_000_000).cast(pl.Int64).cast(_MICROSECONDS)
    for per_second in (1, 1_000, 1_000_000, 1_000_000_000):
        if (numbers / per_second).is_between(*_UNIX_SECONDS).all():
            micro = numbers // 1_000 if per_second > 1e6 else numbers * (1_000_000 // per_second)
            dates = micro.round().cast(pl.Int64).cast(_MICROSECONDS)
            return dates if dates.n_unique() == numbers.n_unique() else numbers
    return numbers


def dates_of_numbers(cells: pl.Series) -> pl.Series | None:
    """The same for a column of text. None unless each cell is such a number."""
    dates = numbered_dates(as_numbers(cells))
    return dates if dates.dtype.is_temporal() else None


def _parsed(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.str.to_datetime(pattern, time_unit="us", strict=False).dt.replace_time_zone(None)

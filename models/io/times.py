"""Finding the column that says when, and reading its dates however they are spelled."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from upriver.models.arrays import Indices
from upriver.models.errors import InputError, quoted
from upriver.models.io.names import words

log = logging.getLogger(__name__)

_STAMPS = {"time", "timestamp", "datetime", "date", "epoch", "ts", "t"}
_CYCLIC = {"year", "month", "week", "day", "hour", "minute", "second", "step", "period"}
_QUALIFIERS = {"s", "ms", "sec", "seconds", "utc", "unix", "stamp", "sample", "sampling", "index"}
_DATE = r"^(\d{1,4}[-/. ]+(\d{1,2}|[A-Za-z]{3,9})[-/., ]+\d{2}|[A-Za-z]{3,9}[-. ]+\d|\d{4}-W?\d\d$)"
# With hyphens for any separator. Two-digit years come first, since %Y would take 24 for a year.
_DAYS = ("%d-%m-%y", "%m-%d-%y", "%d-%B-%y", "%d-%m-%Y", "%m-%d-%Y", "%d-%B-%Y", "%B-%d-%Y")
_CLOCKS = ("", "-%H:%M", "-%H:%M:%S%.f", "-%I:%M-%p", "-%I:%M:%S-%p", "-%H:%M:%S%.f%#z")


@dataclass(frozen=True)
class Times:
    """The moments of a table's rows. Dates such as 01/02/2024 have two `readings`."""

    title: str
    where: str
    cells: pl.Series
    readings: list[pl.Series]

    def moments(self) -> pl.Series:
        if len(self.readings) > 1:
            example = self.cells.filter(self.readings[0] != self.readings[1])[0]
            raise InputError(
                f"{self.where}: {quoted(example)} may have the day or the month first. "
                "Say which with --date-format, such as %d/%m/%Y"
            )
        return self.readings[0]

    def order(self) -> Indices:
        """Rows from first to last. It needs no choice where every reading gives the same."""
        first, *others = (np.argsort(one.to_numpy(), kind="stable") for one in self.readings)
        if not all(np.array_equal(first, other) for other in others):
            self.moments()
        return first


def is_time_title(title: str) -> bool:
    named = set(words(title)) - _QUALIFIERS
    return bool(named) and named <= _STAMPS | _CYCLIC


def find_times(
    name: str, columns: Mapping[str, pl.Series], chosen: str | None, date_format: str | None
) -> Times | None:
    """The `chosen` column, or else the column of dates or times that tells the most rows apart."""
    found = []
    for title in columns if chosen is None else [chosen]:
        cells, where = columns[title].str.strip_chars(), f"{name}, column {quoted(title)}"
        named = is_time_title(title)
        stamp = chosen is not None or (named and _CYCLIC.isdisjoint(words(title)))
        numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)
        if not numbers.has_nulls() and not (date_format and stamp):
            if stamp or (named and numbers.is_unique().all()):
                found.append(Times(title, where, cells, [numbers]))
        elif stamp or cells.head(20).str.contains(_DATE).any():
            tried = _dates(cells, date_format)
            if readings := _distinct([one for one in tried if not one.has_nulls()]):
                found.append(Times(title, where, cells, readings))
            elif (best := min(tried, key=pl.Series.null_count)).null_count() < len(best) or chosen:
                problem = f"{where}: {quoted(cells.filter(best.is_null())[0])} is not a date"
                if chosen:
                    raise InputError(f"{problem}; correct it, or give --date-format")
                log.warning("%s, so that column is not used to order the rows.", problem)
    return max(found, key=lambda times: times.readings[0].n_unique(), default=None)


def _dates(cells: pl.Series, date_format: str | None) -> list[pl.Series]:
    """The column under each format that fits it, with null where a cell does not."""
    if date_format:
        try:
            return [_parsed(cells, date_format)]
        except pl.exceptions.PolarsError as error:
            raise InputError(f"--date-format {quoted(date_format)} is not valid") from error
    spellings = cells.unique(maintain_order=True)
    plain = (
        spellings.str.replace(r"^(\d{4}-\d\d)$", "$1-01")
        .str.replace(r"^(\w+)[-/., ]+(\w+)[-/., ]+(\d+)", "$1-$2-$3")
        .str.replace(r"[T, ]+(\d\d?:)", "-$1")
        .str.replace(r"(?i) ?([ap]m)$", "-$1")
        .str.replace(r" ?(Z|UTC)$", "+00:00")
    )
    year_first = plain.str.contains(r"^\d{4}-").any()
    short_years = plain.str.contains(r"^\w+-\w+-\d\d(-|$)").any()
    days = [day for day in _DAYS if ("%y" in day) == short_years]
    clocks = _CLOCKS if plain.str.contains(":").any() else [""]
    readings = []
    for day in ["%Y-%m-%d"] if year_first else days:
        dates = pl.select(pl.coalesce(_parsed(plain, day + clock) for clock in clocks)).to_series()
        readings.append(cells.replace_strict(spellings, dates, return_dtype=dates.dtype))
    return readings


def _parsed(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.str.to_datetime(pattern, time_unit="us", strict=False).dt.replace_time_zone(None)


def _distinct(readings: list[pl.Series]) -> list[pl.Series]:
    return readings[:1] + [other for other in readings[1:] if not other.equals(readings[0])]

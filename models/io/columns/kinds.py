"""Whether cells are numbers, gaps, text or a mere count of the rows, before any is read."""

import re

import numpy as np
import polars as pl

from upriver.models.arrays import Indices
from upriver.models.io.columns.titles import INDEX_TITLES
from upriver.models.io.raw_table import RawTable, as_text

# A workbook's reader gives these as empty cells, and its CSV must read the same.
FAILED_FORMULAS = ("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
GAPS = (
    *("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "undefined", "-", "--", "?"),
    *("<null>", "\\n", *FAILED_FORMULAS),  # as ArcGIS and PostgreSQL write them
)
ANY_GAP = f"^(?i:{'|'.join(map(pl.escape_regex, GAPS))})$"
WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, **dict.fromkeys(GAPS, np.nan)}

_NUMBER = r"^[<+-]?([1-9]\d{{0,2}}([{thousands} ']\d{{3}})+|\d*)([{decimal}]\d*)?(e[+-]?\d+)?$"
WITH_POINT = _NUMBER.format(decimal=".", thousands=",")
WITH_COMMA = _NUMBER.format(decimal=",", thousands=".")
NUMBER = f"{WITH_POINT}|{WITH_COMMA}"
WITH_UNIT = r"^[<>~(\p{Sc}]?\s*[+-]?\d[\d.,]*\s*[%)\p{Sc}\p{L}°/]{0,6}$"
_ANY_DIGITS = re.compile(r"\s*[<+-]?\.?\d[\d.,]*(e[+-]?\d+)?\s*", re.IGNORECASE)
_DOTTED_DATE = r"^\d+\.\d\d?\.\d+$"
_SAMPLED_CELLS = 5_000


def tidy(cells: pl.Series) -> pl.Series:
    """In the plain spelling that the patterns and words above expect."""
    plain = cells.fill_null("").str.replace("\N{MINUS SIGN}", "-", literal=True)
    spaced = plain.str.replace_all(r"\s+", " ").str.strip_chars()
    return spaced.str.to_lowercase().str.replace("< ", "<", literal=True)


def is_numeric(dtype: pl.DataType) -> bool:
    return dtype.is_float() or dtype.is_integer()


def is_number(cell: str) -> bool:
    return bool(_ANY_DIGITS.fullmatch(cell))


def are_numbers(cells: pl.Series) -> bool:
    """Whether a column of text holds numbers, and otherwise only gaps."""
    cells = cells.str.strip_chars().str.to_lowercase()
    cells = cells.filter(~cells.is_in(GAPS))
    return len(cells) > 0 and cells.str.contains(NUMBER).all()


def holds_numbers(cells: pl.Series) -> bool:
    """Whether most of a column's cells that are not gaps are numbers, well written or not."""
    return _numeric_share(cells) >= 0.5


def holds_text(cells: pl.Series) -> bool:
    """The opposite, except that a column of gaps holds neither."""
    return not is_numeric(cells.dtype) and _numeric_share(cells) < 0.5


def worded_groups(cells: pl.Series, groups: Indices) -> Indices:
    """The groups of a column's cells that hold text, provided that another group holds numbers."""
    if is_numeric(cells.dtype):
        return groups[:0]
    numeric = _look_numeric(as_text(cells))
    numbers, words = (np.bincount(groups, numeric.eq_missing(one)) for one in (True, False))
    return np.flatnonzero((words > numbers) & (numbers > words).any())


def _numeric_share(cells: pl.Series) -> float:
    if is_numeric(cells.dtype):
        return np.nan if np.isnan(cells.to_numpy()).all() else 1.0
    text = as_text(cells.drop_nulls())
    sample = text.gather_every(1 + len(text) // _SAMPLED_CELLS)
    if len(sample) and np.isfinite(sample.cast(pl.Float64, strict=False).to_numpy()).all():
        return 1.0  # most columns of numbers need none of the slow patterns
    numeric = _look_numeric(sample).drop_nulls()
    return int(numeric.sum()) / len(numeric) if len(numeric) else np.nan


def _look_numeric(cells: pl.Series) -> pl.Series:
    """Whether each cell is meant as a number. Null for a gap."""
    text = tidy(cells)
    numeric = text.str.contains(f"{NUMBER}|{WITH_UNIT}|^-?inf$") | text.is_in(list(WORDS))
    return (numeric & ~text.str.contains(_DOTTED_DATE)).set(text.is_in(GAPS), None)


def as_numbers(cells: pl.Series) -> pl.Series:
    """For a look at a column of text: null where a cell is no plain number. Whole ones stay so."""
    cells = cells.str.strip_chars()
    whole = cells.cast(pl.Int64, strict=False)  # nanoseconds are too fine for a float
    if not whole.has_nulls():
        return whole
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)


def counts_rows(cells: pl.Series) -> bool:
    """Whether they run 0, 1, 2, ... or 1, 2, 3, ..."""
    numbers = (cells if cells.dtype.is_numeric() else cells.cast(pl.Int64, strict=False)).to_numpy()
    return any(np.array_equal(numbers, np.arange(len(cells)) + first) for first in (0, 1))


def has_row_numbers(raw: RawTable) -> bool:
    """Whether the first column is pandas' index or R's row names. A filtered table's have gaps."""
    if len(raw.header) < 2 or raw.header[0] not in INDEX_TITLES:
        return False
    return raw.text(0).is_unique().all() and raw.text(0).str.contains(r"^\d+$").all()

"""From cells to numbers: gaps, True and False, `<0.1`, and decimal commas."""

import logging
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.models.arrays import Doubles, Mask
from upriver.models.errors import InputError, listing, quoted
from upriver.models.io.grid import Grid, as_text

log = logging.getLogger(__name__)

Float = TypeVar("Float", np.float32, np.float64)

_PIECE_CELLS = 64_000_000
_GAPS = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "-", "--", "?")
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, **dict.fromkeys(_GAPS, np.nan)}
_WRITTEN_WITH = r"^[<+-]?([1-9]\d{{0,2}}([{1} ']\d{{3}})+|\d*)([{0}]\d*)?(e[+-]?\d+)?$"
_POINT, _COMMA = _WRITTEN_WITH.format(".", ","), _WRITTEN_WITH.format(",", ".")
_WITH_UNIT = r"^[<>~(\p{Sc}]?\s*[+-]?\d[\d.,]*\s*[%)\p{Sc}\p{L}°/]{0,6}$"


def read_numbers(
    grid: Grid, columns: Sequence[int], dtype: type[Float], *, allow_text: bool = False
) -> NDArray[Float]:
    """`[rows, columns]`, with NaN for gaps. With `allow_text`, a column of words is all gaps."""
    values = np.empty((len(grid), len(columns)), dtype)
    text: dict[int, pl.Series] = {}
    step = max(1, _PIECE_CELLS // max(1, len(grid)))
    with np.errstate(over="ignore"):  # it gives infinity, which is reported below
        for start in range(0, len(columns), step):
            piece = grid.fetch(columns[start : start + step])
            if all(map(_is_number, set(piece.dtypes))):
                numbers = piece.to_numpy(order="c", writable=True)
                if numbers.shape == values.shape:
                    values = numbers.astype(dtype, copy=False)
                else:
                    values[:, start : start + step] = numbers
                continue
            for index, cells in enumerate(piece.iter_columns(), start):
                if _is_number(cells.dtype):
                    values[:, index] = cells.to_numpy()
                else:
                    text[index] = cells if cells.dtype == pl.String else as_text(cells)
        if text:
            block = _TextCells(grid, [columns[index] for index in text], list(text.values()))
            only_text = len(text) == len(columns)
            values[:, slice(None) if only_text else list(text)] = block.numbers(
                allow_text=allow_text, need_numbers=only_text
            )
    if cell := first_infinite(values):
        raise grid.error(cell[0], columns[cell[1]], "the value is infinite, or too large")
    return values


def first_infinite(values: NDArray[Any]) -> tuple[int, int] | None:
    infinite = np.isinf(values)
    return divmod(int(infinite.argmax()), values.shape[1]) if infinite.any() else None


def are_numbers(cells: pl.Series) -> bool:
    """Whether a column of text holds numbers, and otherwise only gaps."""
    cells = cells.str.strip_chars().str.to_lowercase()
    cells = cells.filter(~cells.is_in(_GAPS))
    return len(cells) > 0 and cells.str.contains(f"{_POINT}|{_COMMA}").all()


def _is_number(dtype: pl.DataType) -> bool:
    return dtype.is_float() or dtype.is_integer()


class _TextCells:
    """Columns of text, end to end, so that each step is one call however many there are."""

    def __init__(self, grid: Grid, columns: list[int], cells: list[pl.Series]) -> None:
        self._grid, self._columns = grid, columns
        self._cells = pl.concat(cells, rechunk=True)

    def numbers(self, *, allow_text: bool, need_numbers: bool) -> Doubles:
        plain = self._cells.cast(pl.Float64, strict=False)
        values = plain.to_numpy(writable=True)
        odd = (plain.is_null() & self._cells.is_not_null()).arg_true().to_numpy()
        cells = _tidy(self._cells.gather(odd))
        if (cells.str.contains(r"[, ']") & cells.str.contains(f"{_POINT}|{_COMMA}")).any():
            odd, cells = np.arange(len(values)), self._with_decimal_points(_tidy(self._cells))
        below = cells.str.starts_with("<")
        parsed = cells.str.strip_prefix("<").cast(pl.Float64, strict=False) / (below.cast(int) + 1)
        if count := (below & parsed.is_not_null()).sum():
            example = cells.filter(below & parsed.is_not_null())[0]
            log.info(
                "%s: read %d cell(s) such as %s as half the limit.", self._grid.name, count, example
            )
        parsed = parsed.fill_null(cells.replace_strict(_WORDS, default=None))
        values[odd] = parsed.to_numpy()
        table = values.reshape(len(self._columns), -1)
        if parsed.has_nulls():
            bad = np.zeros(table.shape, np.bool_)
            bad.flat[odd[parsed.is_null().to_numpy()]] = True
            if allow_text and not (need_numbers and np.isnan(table).all()):
                self._blank_text_columns(table, bad)
            if bad.any():
                raise self._error(
                    int(bad.argmax()), "is not a number; correct it or leave it empty"
                )
        return table.T

    def _with_decimal_points(self, cells: pl.Series) -> pl.Series:
        """A table has one decimal mark. Any cell that can be read only one way shows which."""
        point, comma = cells.str.contains(_POINT), cells.str.contains(_COMMA)
        only_point, only_comma = point & ~comma, comma & ~point
        if only_point.any() and only_comma.any():
            rarer = only_comma if only_comma.sum() <= only_point.sum() else only_point
            raise self._error(rarer.arg_true()[0], "has another decimal mark than other cells")
        unclear = point & cells.str.contains(",")
        if not (only_point | only_comma).any() and self._grid.separator != ";" and unclear.any():
            raise self._error(
                unclear.arg_true()[0],
                "may have a decimal comma or a thousands separator; write it without the comma",
            )
        if only_point.any():
            return cells.str.replace_all("[, ']", "").zip_with(point, cells)
        return cells.str.replace_all("[. ']", "").str.replace(",", ".").zip_with(comma, cells)

    def _blank_text_columns(self, table: Doubles, bad: Mask) -> None:
        """A column is text if most of its cells are words, and none is a number with a unit."""
        wordy = bad.sum(axis=1) > (~np.isnan(table)).sum(axis=1)
        suspects = np.flatnonzero(bad & wordy[:, None])
        with_unit = _tidy(self._cells.gather(suspects)).str.contains(_WITH_UNIT).to_numpy()
        wordy[suspects[with_unit] // table.shape[1]] = False
        if wordy.any():
            titles = [self._grid.header[self._columns[index]] for index in np.flatnonzero(wordy)]
            log.warning(
                "%s: text, not numbers, in %s, taken as unobserved.",
                self._grid.name,
                listing(titles),
            )
            table[wordy], bad[wordy] = np.nan, False

    def _error(self, cell: int, cause: str) -> InputError:
        column, row = divmod(cell, len(self._grid))
        return self._grid.error(row, self._columns[column], f"{quoted(self._cells[cell])} {cause}")


def _tidy(cells: pl.Series) -> pl.Series:
    plain = cells.fill_null("").str.replace("\N{MINUS SIGN}", "-", literal=True)
    spaced = plain.str.replace_all(r"\s+", " ").str.strip_chars()
    return spaced.str.to_lowercase().str.replace("< ", "<", literal=True)

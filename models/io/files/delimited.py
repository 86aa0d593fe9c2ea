"""Delimited text as people save it: any usual separator, a title on top, comments, empty rows."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from upriver.models.arrays import Indices, Mask
from upriver.models.data.levels import large_levels
from upriver.models.errors import InputError
from upriver.models.io.files.foreign import refuse_markup
from upriver.models.io.files.header import TextHints, find_header
from upriver.models.io.files.input_file import parsing
from upriver.models.io.files.separators import (
    COMMENT_MARKS,
    RULE,
    find_separator,
    is_comment,
    records,
)
from upriver.models.io.raw_table import RawTable, fetcher
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_FOOTNOTE = re.compile(rb'\n(?="?(---|\(\d+ rows|(Sources?|Notes?): ))')
# Polars misses a quote that follows a space, the line ends of old Macs, and a rule.
_UNTIDY = rf'[,;|\s] "|\r(?!\n)|\n({RULE})\r?\n'
_HEAD_LINES, _HEAD_BYTES, _FOOT_BYTES = 40, 200_000, 10_000
_SMALL_BYTES, _SAMPLED_ROWS = 4_000_000, 50


def read_delimited(name: str, data: bytes, hints: TextHints) -> RawTable:
    refuse_markup(name, data)
    with parsing(name, "a table"):
        head = _head(data)
        separator, width = find_separator(head, spaces=hints.spaces_separate)
        if separator == " ":
            data = data.replace(b"\t", b" ")
            if data.startswith(b'"'):  # R quotes text, but not a date with its time
                data = re.sub(rb"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d)", b"T", data)
                head = _head(data)
                separator, width = find_separator(head, spaces=True)
        if width > 1:
            data = _without_footnotes(data, separator)
        found = find_header(head, separator, width, hints)
        if found is None:
            raise InputError(f"{name} is empty")
        if re.search(rb'[,;|\s]"[^"]*\Z', data[-1_000:]) and data.count(b'"') % 2:
            raise InputError(f"{name} ends inside a quoted cell. Was it cut short?")
        header, top = found.cells, found.number
        # Beside semicolons, a point may group thousands, which only the whole table can show.
        unclear = separator == ";" and re.search(rb"\.\d{3}(?!\d)", data)
        numeric = set() if unclear else set(hints.numeric(header))
        body = _Body(name, data, separator, len(header), top, hints.exact)
        frame = body.read(numeric, untidy=bool(re.search(_UNTIDY, "".join(head[top - 1 :]))))
        numbers = np.arange(top + 1, top + 1 + len(frame))
        blank = _blank_rows(frame).to_numpy()
        keeps_last = hints.keeps_last_row and len(set(hints.numeric(header))) == len(header)
        empty = body.empty_rows(numbers, blank, keeps_last) if hints.keeps_empty_rows else ()
    raw = RawTable(name, header, fetcher(frame), numbers, separator, top, empty)
    return raw.where(~blank | np.isin(numbers, empty))


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _head(data: bytes) -> list[str]:
    """The first lines: enough of them to get past any comments and titles."""
    head, filled, size = [], 0, 0
    for line in _lines(data):
        head.append(line)
        size += len(line)
        filled += bool(line.strip()) and not line.startswith(COMMENT_MARKS)
        if filled >= _HEAD_LINES or (size > _HEAD_BYTES and filled > 1):
            break
    if "\0" in "".join(head):
        raise UnicodeError
    return head


def _without_footnotes(data: bytes, separator: str) -> bytes:
    """They begin with a rule, a count of the rows or a word such as `Source:`, and are no rows."""
    for start in _FOOTNOTE.finditer(data, max(0, len(data) - _FOOT_BYTES)):
        rows = records(_lines(data[start.end() :]), separator)
        if not any("".join(row[1:]).strip() for row in rows):
            log.info("Skipped the notes below the table.")
            return data[: start.end()]
    return data


@dataclass(frozen=True)
class _Body:
    """The rows below the header. Polars reads them, once any untidy ones are put right."""

    name: str
    data: bytes
    separator: str
    width: int
    top: int
    exact: bool

    def read(self, numeric: set[int], *, untidy: bool) -> pl.DataFrame:
        above = "".join(islice(_lines(self.data), self.top))
        if not untidy:
            with suppress(pl.exceptions.PolarsError):
                frame = self._parse(self.data, self.top, numeric)
                if self._is_complete(frame, above):
                    return frame
        return self._parse(self._tidied(), 0, numeric)

    def empty_rows(self, numbers: Indices, blank: Mask, keeps_last: bool) -> tuple[int, ...]:
        """Those of the blank rows that have cells, as `,,` has, and are not at the table's end.

        With `keeps_last`, one at the end counts too. Several there are a spreadsheet's padding.
        """
        last_filled = numbers[~blank].max(initial=0)
        wanted = set(numbers[blank if keeps_last else blank & (numbers < last_filled)].tolist())
        if not wanted or not last_filled:
            return ()
        lines = islice(_lines(self.data), self.top, None)
        rows = enumerate(records(lines, self.separator), start=self.top + 1)
        empty = tuple(
            number
            for number, row in islice(rows, max(wanted) - self.top)
            if number in wanted and len(row) == self.width and not "".join(row).strip()
        )
        inner = tuple(number for number in empty if number < last_filled)
        return empty if len(empty) == len(inner) + 1 else inner

    def _parse(self, data: bytes, skipped: int, numeric: set[int]) -> pl.DataFrame:
        def parsed(text: bytes, number: type[pl.DataType]) -> pl.DataFrame:
            return pl.read_csv(
                text,
                has_header=False,
                separator=self.separator,
                skip_lines=skipped,
                schema={str(i): number if i in numeric else pl.String for i in range(self.width)},
                null_values=dict.fromkeys(map(str, numeric), "NA") or None,  # as R writes gaps
                decimal_comma=self.separator == ";",
                missing_columns="insert",
                raise_if_empty=False,
            )

        try:
            exact = self.exact or not numeric or len(data) <= _SMALL_BYTES
            if not exact:  # float32 is quicker, if the first rows show that it is enough
                top = b"".join(islice(io.BytesIO(data), skipped + _SAMPLED_ROWS))
                exact = (
                    large_levels(parsed(top, pl.Float64)[:, sorted(numeric)].to_numpy()) is not None
                )
            frame = parsed(data, pl.Float64 if exact else pl.Float32)
        except pl.exceptions.ComputeError:
            if not numeric:
                raise
            return self._parse(data, skipped, set())
        if numeric and _blank_rows(frame).any() and b"NA" in data:  # a row of NA is not blank
            return self._parse(data, skipped, set())
        return frame

    def _is_complete(self, frame: pl.DataFrame, above: str) -> bool:
        """Polars pads a short row in silence, so count the separators wherever it may have."""
        if self.separator == " " and frame.null_count().sum_horizontal().item():
            return False
        if not frame.to_series(-1).has_nulls():
            return True
        found = _occurrences(self.separator, self.data) - above.count(self.separator)
        filled = len(frame) - _blank_rows(frame).sum()
        return found in (len(frame) * (self.width - 1), filled * (self.width - 1))

    def _tidied(self) -> bytes:
        tidy = io.StringIO()
        write = csv.writer(tidy, delimiter=self.separator, lineterminator="\n").writerow
        rows = records(islice(_lines(self.data), self.top, None), self.separator)
        for number, row in enumerate(rows, start=self.top + 1):
            if not "".join(row).strip() or is_comment(row, self.separator, self.width):
                row = [""] * self.width
            elif len(row) < self.width or "".join(row[self.width :]).strip():
                raise InputError(
                    f"{self.name}, row {number}: it has {len(row)} cell(s), but row {self.top} "
                    f"has {self.width}. Look for a missing cell, a stray quote, or an unquoted "
                    f"{self.separator!r} in a name or number"
                )
            write(row[: self.width])
        return tidy.getvalue().encode()


def _occurrences(character: str, data: bytes) -> int:
    """Several times quicker than `bytes.count`, in pieces that stay in the processor's cache."""
    pieces = np.array_split(np.frombuffer(data, np.uint8), 1 + (len(data) >> 18))
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)


def _blank_rows(frame: pl.DataFrame) -> pl.Series:
    blank = pl.repeat(True, len(frame), eager=True)
    for column in range(frame.width):  # the first mostly settles it, so each is taken in turn
        cells = frame.to_series(column)
        if cells.dtype == pl.String:
            blank &= cells.str.strip_chars().fill_null("") == ""
        else:
            blank &= cells.is_null()
        if not blank.any():
            break
    return blank

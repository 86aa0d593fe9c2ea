"""How lines of text split into cells, and which are comments."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

_SEPARATORS = "\t;,|"
RULE = r"[|+: ]*-{3,}[-|+: ]*\|[-|+: ]*|\+?-{4,}[-+,;\t ]*"  # as in Markdown, or from a database
COMMENT_MARKS = ("#", "%", "```")


def records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (re.sub(r"\s#.*", "", line).strip().replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_separator(head: list[str], *, spaces: bool) -> tuple[str, int]:
    """The separator that splits the most lines into equally many cells, and how many that is."""
    lines = [line for line in head if line.strip() and not line.startswith(COMMENT_MARKS)]
    best, most = (",", 1), len(lines) / 10
    for separator in _SEPARATORS:
        width, count = _usual_width(lines, separator)
        if count > most:
            best, most = (separator, width), count
    if not spaces:
        return best
    # Names and titles hold spaces too, so they count for half, unless they are mixed with tabs.
    width, count = _usual_width(lines, " ")
    votes = count if best[0] == "\t" and count == len(lines) else count / 2
    is_telling = count > 1 or len(lines) == 1 or all(line.startswith('"') for line in lines)
    return (" ", width) if is_telling and votes > most else best


def _usual_width(lines: list[str], separator: str) -> tuple[int, int]:
    """The commonest number of cells above one, and how many lines have it."""
    widths = Counter[int]()
    if separator != " " and not any(separator in line for line in lines):
        return 1, 0
    with suppress(csv.Error):
        widths.update(len(row) for row in records(lines, separator) if len(row) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def is_comment(row: list[str], separator: str, width: int) -> bool:
    """Or a rule. A row that fits, and starts with such as `#news`, is data."""
    if row and re.fullmatch(RULE, separator.join(row)):
        return True
    if not row or not row[0].startswith(COMMENT_MARKS):
        return False
    return separator == " " or len(row) != width or row[0].startswith("# ")

"""Telling the layouts of a table apart, by where the nodes' names are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from upriver.models.data.readings import UNNAMED
from upriver.models.io.columns.kinds import are_numbers, is_number
from upriver.models.io.columns.titles import is_identifier, is_label_title
from upriver.models.io.files.header import TextHints
from upriver.models.io.names import NodeFinder
from upriver.models.io.raw_table import RawTable
from upriver.models.io.tables.long.columns import long_header_score, node_column
from upriver.models.io.tables.long.read import read_long
from upriver.models.io.tables.request import TableRequest
from upriver.models.io.tables.signal_table import SignalTable
from upriver.models.io.tables.transposed import transposed
from upriver.models.io.tables.wide.compound import CompoundTitles, compound_titles, unambiguous
from upriver.models.io.tables.wide.read import read_wide


def read_layout(raw: RawTable, request: TableRequest) -> SignalTable:
    filled = raw.without_empty_rows()
    if turned := transposed(filled, request):
        options = replace(request.options, node_column=None, transpose=False)
        raw, filled, request = turned, turned, replace(request, options=options)
    plain = request.finder.count(raw.header)
    titles = _compound_layout(filled, request, plain)
    if not titles and _is_long(filled, request, plain):
        return read_long(filled, request)
    return read_wide(raw, request, titles)


def text_hints(request: TableRequest) -> TextHints:
    """A header is the row that names nodes, in any layout's way."""
    finder = request.finder

    @cache
    def compound_columns(row: tuple[str, ...], plain: int) -> list[int]:
        numbers = sum(map(is_number, row))  # rows of readings are scored too
        ways = compound_titles(row, finder) if _has_room(row, max(plain, numbers)) else []
        return list(ways[0].columns) if ways and len(ways[0].columns) > plain else []

    def header_score(row: list[str]) -> int:
        plain = finder.count(row)
        return (
            plain
            + len(compound_columns(tuple(row), plain))
            + long_header_score(row, request.options)
        )

    def node_columns(header: list[str]) -> list[int]:
        plain = [column for column, node in enumerate(finder.find(header)) if node >= 0]
        return plain or compound_columns(tuple(header), 0)

    return TextHints(
        header_score,
        node_columns,
        keeps_empty_rows=True,
        keeps_last_row=request.every_row,
        exact=request.exact,
    )


def _compound_layout(raw: RawTable, request: TableRequest, plain: int) -> CompoundTitles | None:
    """How the titles name nodes and measurements, if that is the table's layout.

    `plain` is the number of nodes that have a column under their own name.
    """
    finder, options = request.finder, request.options
    if options.node_column or options.measurement_column or not _has_room(raw.header, plain):
        return None
    if options.value_column and raw.has_column(options.value_column):
        return None
    if not (ways := compound_titles(raw.header, finder)):
        return None
    names, measurements = zip(*ways[0].columns.values(), strict=True)
    covered = finder.count(names)
    asked = [options.value_column] if options.value_column else request.measurements
    is_asked = NodeFinder([one for one in asked if one != UNNAMED]).known(measurements)
    if covered <= plain and not is_asked:  # as in `a,b,a_flag,b_flag`
        return None
    # A long table's measurement may mention a node, as `db_calls` does.
    rest = [column for column in raw.likely(is_identifier) if column not in ways[0].columns]
    rest = [column for column in rest if not is_label_title(raw.header[column])]
    if 2 * covered <= len(finder.nodes):
        column = node_column(raw, finder, [c for c in rest if not is_identifier(raw.header[c])])
        if column is not None:
            return None
    return unambiguous(raw.name, raw.header, ways)


def _is_long(raw: RawTable, request: TableRequest, plain: int) -> bool:
    """Without options, a table is long if a column holds node names and none holds a node's own."""
    finder, options = request.finder, request.options
    if options.value_column or options.node_column or options.measurement_column:
        return True
    if plain > 2:  # a node may happen to be called "site" or "node"
        return False
    named = [column for column, node in enumerate(finder.find(raw.header)) if node >= 0]
    if named and not long_header_score(raw.header, options):
        return False
    if any(are_numbers(cells) for cells in raw.texts(named)):
        return False
    return node_column(raw, finder, raw.likely(is_identifier)) is not None


def _has_room(header: Sequence[str], plain: int) -> bool:
    """Whether enough columns are left, beside the `plain` ones that are named after nodes."""
    return 2 * plain <= len(header)

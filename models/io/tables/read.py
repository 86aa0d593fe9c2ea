"""Reading signals from a file, a request body or a Python object."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import orjson

from upriver.models.arrays import Mask
from upriver.models.data.readings import Readings
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph
from upriver.models.idle_options import changed, report_idle
from upriver.models.io.columns.written_numbers import NotANumberError
from upriver.models.io.files.input_file import InputFile, open_array, open_file, parsing
from upriver.models.io.files.margins import without_margins
from upriver.models.io.names import NodeFinder
from upriver.models.io.options import MAX_CELLS, NeedsOptionError, Period, TableOptions
from upriver.models.io.raw_table import RawTable
from upriver.models.io.tables.aliases import with_aliases
from upriver.models.io.tables.arrays import read_array, read_readings
from upriver.models.io.tables.gaps import without_missing_words
from upriver.models.io.tables.layout import read_layout, text_hints
from upriver.models.io.tables.prometheus import is_prometheus, legends_as_titles, prometheus_rows
from upriver.models.io.tables.request import TableRequest
from upriver.models.io.tables.signal_table import SignalTable
from upriver.models.io.times.find import fits_some_cell
from upriver.models.io.traces.read import open_readings

if TYPE_CHECKING:
    from upriver.models.io.graphs import GraphSource

TableSource: TypeAlias = str | Path | bytes | Any
"""A path, CSV as bytes, a data frame, a mapping of columns, `Readings`, a table that was read
before, or an array in node order."""

Prepare: TypeAlias = Callable[[RawTable, TableRequest], tuple[RawTable, TableRequest]]
"""Rewrites a table once it is open, before its layout is found."""

_FOR_TITLED_TABLES = (
    *("node_column", "time_column", "measurement_column", "period", "date_format", "sheet"),
    "transpose",
)
_PLAIN_ADVICE = "Send a header of node names, and a row for each observation"
_ONE_LINE_ADVICE = "It is all one line: curl drops line breaks, except with its option data-binary"


def read_table(
    source: TableSource,
    nodes: "Sequence[Hashable] | GraphSource",
    options: TableOptions | None = None,
    *,
    measurements: Sequence[str] | None = None,
    ignored: Collection[str] | None = None,
    default_period: Period | None = None,
    max_cells: int = MAX_CELLS,
    prepare: Prepare | None = None,
    exact: bool = False,
    trained: Mask | None = None,
    code_limits: Mapping[str, float] | None = None,
    every_row: bool = False,
    other_columns: Sequence[str] = (),
    **fields: Any,
) -> SignalTable:
    """Readings for `nodes`, a graph or a list, in that order. At most `max_cells` are taken.

    Every measurement is read, or else those of `measurements`, in that order. The fields of
    `options` may also be given by name, as in `period="week"`.

    A node whose column holds words counts as unobserved. A trained model knows better: given the
    nodes that it has `ignored`, their columns are not read, and every other must hold numbers.
    Its `default_period` stands in for `period`, where the table is long and has dates. `trained`
    marks the `[nodes, measurements]` that it has seen, and `exact` keeps float64 readings too.
    With `every_row`, a row of empty cells is an observation even beside rows with times or ids.
    `other_columns` hold numbers that belong to no node, and that the caller reads from `extras`.
    For the nodes in `code_limits`, a number such as -999 is a code only below that limit.
    """
    options = replace(options or TableOptions(), **fields) if fields else options
    finder = NodeFinder(_names(nodes, source))
    expected = (measurements,) if isinstance(measurements, str) else tuple(measurements or ())
    request = TableRequest(
        finder,
        options or TableOptions(),
        ignored=ignored,
        measurements=expected,
        default_period=default_period,
        max_cells=max_cells,
        exact=exact,
        trained=trained,
        every_row=every_row,
        other_columns=tuple(other_columns),
        code_limits=code_limits or {},
    )
    if isinstance(source, np.ndarray):
        return read_array("the array", source, request, saved=False)
    source = open_file(source) if isinstance(source, str | Path) else source
    if isinstance(source, InputFile) and source.suffix == ".npy":
        reason = f"on {source}, which holds only numbers"
        report_idle(changed(request.options), dict.fromkeys(_FOR_TITLED_TABLES, reason))
        return read_array(str(source), open_array(source), request, saved=True)
    if request.options.names:
        request = replace(request, finder=with_aliases(finder, request.options.names))
    if isinstance(source, Readings | SignalTable):
        return read_readings(source, request)
    try:
        return _read_named(source, request, prepare)
    except NeedsOptionError as error:
        if options or not isinstance(source, bytes):
            raise
        advice = error.without_options or _PLAIN_ADVICE
        raise InputError(f"{error.cause}. {advice}") from None


def _names(nodes: Any, source: TableSource) -> Sequence[str]:
    if isinstance(nodes, Graph):
        return nodes.nodes
    is_matrix = len(getattr(nodes, "shape", ())) == 2
    if isinstance(nodes, str | Path) or hasattr(nodes, "is_directed") or is_matrix:
        from upriver.models.io.graphs import read_graph  # reading tables alone needs no SciPy

        return read_graph(nodes, beside=[source]).nodes
    names = tuple(nodes)
    if not names:
        raise InputError("`nodes` is empty")
    return names if set(map(type, names)) == {str} else tuple(map(str, names))


def _read_named(source: TableSource, request: TableRequest, prepare: Prepare | None) -> SignalTable:
    opened, options = _opened(source, request)
    raw = replace(opened, header=legends_as_titles(opened.header, request.finder))
    request = replace(request, options=options, finder=request.finder.with_r_names(raw.header))
    if not len(raw):
        is_one_line = isinstance(source, bytes) and b"\n" not in source
        advice = _ONE_LINE_ADVICE if is_one_line else "Its first row is taken for the titles"
        raise InputError(f"{raw.name} has no rows of readings. {advice}")
    try:
        raw = without_missing_words(raw, request)
        if prepare:
            raw, request = prepare(raw, request)
        table = read_layout(without_margins(raw, request.finder), request)
    except NotANumberError as error:
        named = f'`missing="{error.cell}"`' if error.cell.isalnum() else "it as `missing`"
        advice = "Correct it or leave it empty"
        with_option = f"{advice}, or if it marks a gap, give {named}"
        raise NeedsOptionError(error.where, with_option, advice) from None
    if options.date_format and not fits_some_cell(opened, options.date_format):
        reason = f"on {raw.name}, which has no date that is written so"
        report_idle(["date_format"], {"date_format": reason})
    return table


def _opened(source: TableSource, request: TableRequest) -> tuple[RawTable, TableOptions]:
    """The table, and the options that apply to it."""
    options = request.options
    if isinstance(source, InputFile) and is_prometheus(source.head()):
        with parsing(source, "JSON"):
            answer = orjson.loads(source.read_bytes().decode())
        rows = prometheus_rows(
            answer,
            request.finder,
            name=str(source),
            node_label=options.node_column,
            measurement_label=options.measurement_column,
        )
        options = replace(options, node_column="node", measurement_column="measurement")
        return RawTable.of_frame(str(source), rows), options
    return open_readings(source, text_hints(request), options, request.finder)

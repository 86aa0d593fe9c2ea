"""Reading a long table: each cell is given its observation, its node and its measurement."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.models.arrays import Doubles, Mask
from upriver.models.data.readings import Readings
from upriver.models.io.columns.numbers import read_columns, refuse_infinite
from upriver.models.io.raw_table import RawTable
from upriver.models.io.tables.gaps import remove_codes
from upriver.models.io.tables.long.columns import LongColumns, long_columns, unclear_values
from upriver.models.io.tables.long.means import cell_means, refuse_mixed_measurements
from upriver.models.io.tables.long.observations import Observations, find_observations
from upriver.models.io.tables.long.series import CellSeries, find_series
from upriver.models.io.tables.placing import by_node, readings_of
from upriver.models.io.tables.request import TableRequest
from upriver.models.io.tables.signal_table import SignalTable
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_NOTES_ALLOWED = 0.01
"""The share of a column that may be notes such as "no sample", where a survey has many columns."""
_MANY_MISSING = 0.2


def read_long(raw: RawTable, request: TableRequest) -> SignalTable:
    finder = request.finder
    columns = long_columns(raw, request)
    observations = find_observations(raw, columns.node, columns.rest, request)
    columns = _without_labels(raw, request, columns, observations)
    if len(columns.values) > 1 and not observations.keys and not request.measurements:
        raise unclear_values(raw, columns.node, columns.values)
    series = find_series(raw, request, columns, observations.of_rows)
    request.check_size(raw.name, len(observations.firsts), len(series.measurements))

    nodes = np.array(finder.find(series.names))[series.of_rows]
    wanted = (series.of_rows >= 0) & (series.places >= 0).all(axis=1)
    present = np.isin(np.arange(len(finder.nodes)), nodes[wanted])
    read = wanted & ~request.unused()[nodes]
    readings = _readings(raw, read, request, columns, observations, series)
    if not observations.period and observations.times:
        _report_missing(raw.name, readings)
    others = observations.shared_columns(raw, columns.rest)
    options = observations.options(request.options)
    return SignalTable(readings, finder, present, np.zeros_like(present), others, options)


def _readings(
    raw: RawTable,
    read: Mask,
    request: TableRequest,
    columns: LongColumns,
    observations: Observations,
    series: CellSeries,
) -> Readings:
    """The rows to be `read` are spread out as a wide table's, with a column for each series."""
    count, finder = len(series.measurements), request.finder
    names = [name for name in series.names for _ in range(count)]
    nodes, places = np.array(finder.find(names)), np.arange(len(names)) % count
    rows = observations.of_rows[read]
    of_cells = series.of_rows[read, None] * count + series.places[read]
    cells = rows * len(names) + of_cells[:, 0]
    if observations.period:
        refuse_mixed_measurements(raw, columns, observations, read, cells)
    raw = raw.where(read)
    numbers = _numbers(raw, series.columns, notes=_NOTES_ALLOWED if count > 1 else 0)
    remove_codes(raw.name, numbers, of_cells, names, nodes, request)
    numbers[_below_limit(raw, columns, observations)] /= 2
    firsts, means = cell_means(raw, series.columns, numbers, cells, observations.period)

    def spread(dtype: Any) -> NDArray[Any]:
        wide = np.full((len(observations.firsts), len(names)), np.nan, dtype)
        wide[rows[firsts, None], of_cells[firsts]] = means
        return by_node(wide, nodes, places, len(finder.nodes), count)

    return readings_of(spread, series.measurements, request)


def _below_limit(raw: RawTable, columns: LongColumns, observations: Observations) -> Mask:
    """The rows whose `<` has a column of its own, as in the Environment Agency's files."""
    below = np.zeros(len(raw), np.bool_)
    others = [column for column in columns.rest if column not in observations.keys]
    for cells in raw.fetch(others if len(columns.values) == 1 else []):
        if cells.dtype == pl.String and (marked := cells.str.strip_chars().eq_missing("<")).any():
            marked &= ~raw.text(columns.values[0]).str.contains("<")  # these are halved already
            log.info("%s: read %d row(s) marked < as half the limit.", raw.name, marked.sum())
            below |= marked.to_numpy()
    return below


def _without_labels(
    raw: RawTable, request: TableRequest, columns: LongColumns, observations: Observations
) -> LongColumns:
    """Where nodes are numbered, a column that names one for each observation is no measurement."""
    if len(columns.values) == 1 or len(observations.firsts) == len(raw):
        return columns
    labels = []
    for column in columns.values:
        cells = raw.cells(column)
        if raw.header[column] not in request.measurements and observations.share(cells):
            names = raw.text(column).unique()
            if (names != "").sum() > 1 and request.finder.knows_all(names):
                labels.append(column)
    values = [column for column in columns.values if column not in labels]
    return replace(columns, values=values, rest=columns.rest + labels) if values else columns


def _report_missing(name: str, readings: Readings) -> None:
    """Only rows between a node's first and last readings count, since pods come and go."""
    seen = np.isfinite(readings.values).sum(axis=2) > 0
    seen = seen[:, seen.any(axis=0)]
    if not seen.size:
        return
    spans = len(seen) - seen.argmax(axis=0) - seen[::-1].argmax(axis=0)
    if (missing := 1 - seen.sum() / spans.sum()) > _MANY_MISSING:
        log.warning(
            "%s: %.0f%% of the readings are missing. If nodes are sampled at different times, "
            "`period` brings them into the same rows.",
            *(name, 100 * missing),
        )


def _numbers(raw: RawTable, columns: list[int], notes: float) -> Doubles:
    """In double precision, for the means, but within the range of single precision."""
    readings, _ = read_columns(raw, columns, np.float64, allow_words=False, notes=notes)
    with np.errstate(over="ignore"):
        refuse_infinite(raw, columns, readings.astype(np.float32))
    return readings

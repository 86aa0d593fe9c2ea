"""Reading the tables that a model is asked about."""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from upriver.models.bundle.manifest import Manifest
from upriver.models.data.codes import CODES, code_limit
from upriver.models.errors import listing
from upriver.models.io.options import MAX_CELLS, TableOptions
from upriver.models.io.tables import SignalTable, TableSource
from upriver.models.io.tables.arrivals import for_process
from upriver.models.io.tables.merged import read_merged
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)


def read_model_table(
    manifest: Manifest,
    source: TableSource,
    options: TableOptions | None = None,
    max_cells: int = MAX_CELLS,
    every_row: bool = False,
) -> SignalTable:
    """The model's nodes and measurements in its order, averaged over its period as in training.

    For a model with large levels, the values are float64. Shared drivers are left in `extras`.
    """
    shared = manifest.forecast.shared_drivers if manifest.forecast else ()
    measurements = tuple(name for name in manifest.measurements if name not in shared)
    trained = None
    if manifest.ranges:
        seen = [low is not None for low in manifest.ranges.low]
        trained = np.reshape(seen, (len(manifest.nodes), -1))[:, : len(measurements)]
    table = read_merged(
        source,
        manifest.nodes,
        options,
        manifest.members,
        measurements=measurements,
        other_columns=shared,
        ignored=manifest.ignored,
        max_cells=max_cells,
        default_period=manifest.period,
        exact=bool(manifest.levels),
        trained=trained,
        code_limits=code_limits(manifest),
        every_row=every_row and (manifest.window is None or manifest.task == "source"),
        prepare=partial(for_process, manifest.process) if manifest.process else None,
    )
    return replace(table, untimed=table.untimed.in_full()) if manifest.levels else table


def code_limits(manifest: Manifest) -> dict[str, float]:
    """Where codes begin, for the nodes whose training rows show that -99 may be a reading."""
    if not manifest.ranges:
        return {}
    low, high = np.array([manifest.ranges.low, manifest.ranges.high], np.float64)
    limits = code_limit(low, high).reshape(len(manifest.nodes), -1)
    lowest = np.fmin.reduce(limits, axis=1)
    return {manifest.nodes[node]: lowest[node] for node in np.flatnonzero(lowest <= CODES.max())}


def read_signals(
    manifest: Manifest,
    source: TableSource,
    options: TableOptions | None,
    fill: float | None,
    max_cells: int = MAX_CELLS,
) -> SignalTable:
    """A node needs a column, unless the model can do without it. Then its absence is reported."""
    table = read_model_table(manifest, source, options, max_cells, every_row=True)
    ignored = set(manifest.ignored)
    absent = [node for node in compress(manifest.nodes, ~table.present) if node not in ignored]
    if fill is None and not manifest.accepts_gaps:
        table.require(absent)
    if absent:
        are_times = manifest.process == "arrivals"
        what, filled = ("time", "not reached yet") if are_times else ("column", fill)
        taken = "unobserved" if fill is None else filled
        log.warning("%s has no %s for %s: taken as %s.", table.name, what, listing(absent), taken)
    return table


def over_model_period(
    manifest: Manifest, source: TableSource | None, options: TableOptions | None
) -> TableSource | None:
    """For readers that know no model: a table whose periods, cycles and dates are dealt with."""
    if source is not None and manifest.process:
        return read_model_table(manifest, source, options)
    if source is None or (manifest.period is None and manifest.members is None):
        return source
    known = {"default_period": manifest.period, "code_limits": code_limits(manifest)}
    return read_merged(source, manifest.nodes, options, manifest.members, **known)

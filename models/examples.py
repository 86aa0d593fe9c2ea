"""Readings with their true answers, as training and evaluation both take them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from upriver.models.arrays import Floats, Indices, Mask
from upriver.models.data.readings import UNNAMED, find_measurement
from upriver.models.data.windows import WindowLayout, Windows
from upriver.models.errors import InputError, listing, quoted
from upriver.models.graph.graph import Graph
from upriver.models.incidents.incident import Incident, stacked
from upriver.models.io.names import NodeFinder
from upriver.models.io.options import TableOptions
from upriver.models.io.tables import SignalTable, TableSource, read_table
from upriver.models.io.tables.pairing import pair_tables

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examples:
    inputs: Floats
    """`[rows, nodes]`, NaN where a node was not observed."""
    answers: Floats
    """The true outputs, NaN where there is none; or 1 at each source and 0 elsewhere."""
    time_order: Indices | None = None
    baseline: Floats | None = None
    """The readings from just before each incident, where they are known."""
    windows: Windows | None = None
    """One for each row. `inputs` is then the newest step of the predicted measurement."""
    measurement: int = 0
    """The position of that measurement in the windows."""
    incidents: Sequence[Incident] | None = None
    """One for each row. `inputs` and `baseline` are then `[rows, time, nodes, measurements]`."""
    row_names: pl.Series | None = None
    """For messages: the time, or else the number, of each row of `inputs`.

    With `windows`, they name the rows of its readings.
    """


def diffusion_examples(
    graph: Graph,
    *,
    inputs: TableSource | None = None,
    outputs: TableSource | None = None,
    signals: TableSource | None = None,
    targets: Sequence[str | int] = (),
    table_options: TableOptions | None = None,
    optional: Sequence[str] = (),
    layout: WindowLayout | None = None,
    code_limits: Mapping[str, float] | None = None,
) -> Examples:
    """From `inputs` and `outputs`, or from `signals` whose `targets` are hidden from the inputs.

    `optional` nodes need no input column. With a `layout`, each example has a window.
    `code_limits` are a trained model's, as in `read_table`.
    """
    needed = _all_but(graph, optional)
    read = partial(_read_in_full, nodes=graph.nodes, options=table_options)
    measurements = layout.measurements if layout else None
    known: dict[str, Any] = {"measurements": measurements, "code_limits": code_limits}
    if inputs is not None and outputs is not None and signals is None and not targets:
        before, after = pair_tables(read(inputs, **known), read(outputs))
        before.require(needed)
        predicted = _predicted_measurement(before, layout)
        examples = _examples(
            before, before.values, predicted, _outputs(after, before, predicted), layout
        )
        return _answered(examples, after, "no output")
    if signals is not None and targets and inputs is None and outputs is None:
        hidden = node_mask(graph, targets)
        if hidden.all():
            raise InputError("`targets` names every node, which leaves none to predict them from")
        table = read(signals, **known)
        table.require([*node_names(graph, targets), *needed])
        predicted, gap = _predicted_measurement(table, layout), np.float32(np.nan)
        shown = np.where(hidden[:, None], gap, table.values)
        answers = np.where(hidden, table.values[:, :, predicted], gap)
        examples = _examples(table, shown, predicted, answers, layout)
        return _answered(examples, table, "no reading of a target")
    raise InputError("give `inputs` and `outputs`, or else `signals` and `targets`")


def _predicted_measurement(table: SignalTable, layout: WindowLayout | None) -> int:
    if layout and layout.measurement is not None:
        return find_measurement(layout.measurement, table.measurements)
    if len(table.measurements) > 1:
        raise InputError(
            f"{table.name} has several measurements: {listing(table.measurements, most=50)}. "
            "Read only one with `value_column`, or train a model that takes them all, and name "
            "the one that it predicts with `measurement`"
        )
    return 0


def _outputs(after: SignalTable, before: SignalTable, predicted: int) -> Floats:
    """A table of outputs need not name its measurement where that can be only one."""
    one_each = len(before.measurements) == len(after.measurements) == 1
    if one_each or (UNNAMED,) in (before.measurements, after.measurements):
        return after.snapshots()
    return after.values[:, :, find_measurement(before.measurements[predicted], after.measurements)]


def _examples(
    table: SignalTable, shown: Floats, predicted: int, answers: Floats, layout: WindowLayout | None
) -> Examples:
    inputs = shown[:, :, predicted]
    examples = Examples(inputs, answers, table.time_order, row_names=row_names(table))
    if layout is None:
        return examples
    readings = replace(table.readings(), values=shown)
    windows = Windows(readings, layout.length, layout.step_seconds)
    return replace(examples, windows=windows, measurement=predicted)


def row_names(table: SignalTable) -> pl.Series:
    """Each row's time as it was written, or else its number."""
    return table.times.cells if table.times else pl.Series(table.others.row_numbers)


def source_examples(
    graph: Graph,
    signals: TableSource,
    label_column: str,
    table_options: TableOptions | None = None,
    optional: Sequence[str] = (),
    baseline: TableSource | None = None,
    keep_normal: bool = False,
    code_limits: Mapping[str, float] | None = None,
) -> Examples:
    """From readings whose `label_column` names their sources. `optional` nodes need no column.

    Rows with an empty label are left out, or with `keep_normal` kept as having no source.
    """
    table = _read_in_full(signals, graph.nodes, table_options, code_limits=code_limits)
    labels = table.labels(label_column)
    table.require(_all_but(graph, optional))
    kept = labels.any() if keep_normal else labels.any(axis=1, keepdims=True)
    answers = np.where(kept, labels, np.float32(np.nan))
    before = (
        None
        if baseline is None
        else read_baseline(table, baseline, table_options, code_limits=code_limits)
    )
    return _answered(
        Examples(table.snapshots(), answers, table.time_order, before), table, "no label"
    )


def incident_examples(
    nodes: Sequence[str], incidents: Sequence[Incident], label_column: str
) -> Examples:
    """From those incidents whose sources are known."""
    labelled = require_labels(incidents, label_column)
    if unlabelled := len(incidents) - len(labelled):
        log.info("Left out %d incident(s) with no label.", unlabelled)
    shape = len(nodes), len(labelled[0].during.measurements)
    during = stacked([incident.during for incident in labelled], shape)
    before = stacked([incident.before for incident in labelled], shape)
    answers = np.array([np.isin(nodes, incident.sources) for incident in labelled], np.float32)
    return Examples(during, answers, baseline=before, incidents=labelled)


def require_labels(incidents: Sequence[Incident], label_column: str) -> list[Incident]:
    if labelled := [incident for incident in incidents if incident.sources]:
        return labelled
    raise InputError(
        f"no incident has a source: give a column {quoted(label_column)} in `during` or in "
        "`incidents`, or name another with `label_column`"
    )


def read_baseline(
    signals: SignalTable,
    source: TableSource,
    options: TableOptions | None,
    ignored: Sequence[str] | None = None,
    any_rows: bool = False,
    code_limits: Mapping[str, float] | None = None,
) -> Floats:
    """A row for each of the signals, in their order. A single row serves them all.

    With `any_rows`, the rows are a window and are not paired with the signals.
    """
    baseline = _read_in_full(
        source, signals.nodes, options, ignored=ignored, code_limits=code_limits
    )
    if any_rows:
        return baseline.snapshots()
    if len(baseline.values) == 1:
        return np.broadcast_to(baseline.snapshots(), signals.snapshots().shape)
    return pair_tables(signals, baseline)[1].snapshots()


def _read_in_full(
    source: TableSource, nodes: Sequence[str], options: TableOptions | None, **more: Any
) -> SignalTable:
    """As float64 where a level is large. Training then centres such examples."""
    table = read_table(source, nodes, options, **more)
    return replace(table, untimed=table.untimed.in_full())


def node_mask(graph: Graph, names: Sequence[str | int]) -> Mask:
    mask = np.zeros(len(graph), dtype=np.bool_)
    mask[[graph.position(name) for name in node_names(graph, names)]] = True
    return mask


def node_names(graph: Graph, typed: Sequence[str | int]) -> list[str]:
    """The graph's own spelling of names that a user typed."""
    return NodeFinder(graph.nodes).spellings(typed)


def _all_but(graph: Graph, names: Sequence[str]) -> list[str]:
    return list(compress(graph.nodes, ~node_mask(graph, names)))


def _answered(examples: Examples, table: SignalTable, lack: str) -> Examples:
    """Leave out the rows that have nothing to learn from or to score."""
    kept = np.isfinite(examples.answers).sum(axis=1) > 0
    if not kept.any():
        raise InputError(f"every row of {table.name} has {lack}")
    if kept.all():
        return examples
    log.info("Left out %d row(s) of %s with %s.", (~kept).sum(), table.name, lack)
    order, baseline, windows = examples.time_order, examples.baseline, examples.windows
    names = examples.row_names
    return replace(
        examples,
        inputs=examples.inputs[kept],
        answers=examples.answers[kept],
        time_order=None if order is None else (kept.cumsum() - 1)[order[kept[order]]],
        baseline=None if baseline is None else baseline[kept],
        windows=None if windows is None else windows.take(kept),
        row_names=names if names is None or windows is not None else names.filter(kept),
    )

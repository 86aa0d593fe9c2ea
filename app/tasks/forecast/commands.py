"""Forecasts in `upriver predict` and `upriver evaluate`.

The service imports this module too, so the table readers, which are slow to import, load late.
"""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from upriver.app.inference.inputs import InputReader
from upriver.app.tasks.columns import Columns, unused_title
from upriver.app.tasks.forecast.inputs import ForecastReader
from upriver.app.tasks.options import EvaluateOptions, PredictOptions
from upriver.models.bundle.bundle import Bundle
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.forecasts import Outcomes, carried_forward, steps_after
from upriver.models.data.timeline import as_text
from upriver.models.data.windows import Windows
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph
from upriver.models.metrics import coverage

if TYPE_CHECKING:
    from upriver.app.client import ServedModel
    from upriver.app.inference.predictor import Predictor
    from upriver.app.tasks.forecast.tables import ForecastTable
    from upriver.models.examples import Examples


def columns(model: "Predictor | ServedModel", options: PredictOptions) -> Columns:
    table: Any = _table(model.manifest, options).table
    answer = model.forecast(
        table,
        start=options.start,
        known_drivers=options.known_drivers,
        fill=options.fill,
        interval=options.interval,
    )
    origins, horizon, nodes = answer.forecast.shape
    moments = as_text(np.column_stack([answer.origins, answer.times]))
    if table.times and re.match(r"\d{4}-\d\d-\d\d \d", table.times.cells[0]):
        moments = np.char.replace(moments, "T", " ")  # as the table has it, so that they join
    answers: Columns = {
        "origin": np.repeat(moments[:, 0], horizon),
        "time": moments[:, 1:].ravel(),
        "step": np.tile(np.arange(1, horizon + 1), origins),
    }
    for suffix, values in (
        ("", answer.forecast),
        ("_lower", answer.lower),
        ("_upper", answer.upper),
    ):
        if values is not None:
            for node, column in zip(model.manifest.nodes, values.reshape(-1, nodes).T, strict=True):
                answers[unused_title(node + suffix, answers)] = column
    return answers


def examples(bundle: Bundle, options: EvaluateOptions) -> "Examples":
    """The `inputs` are the last reading at each origin, and the `answers` what followed it."""
    from upriver.models.examples import Examples

    manifest = bundle.manifest
    windows = _table(manifest, options).inputs(_start(options)).windows
    assert isinstance(windows, Windows)
    measurement = manifest.predicted_position
    series = windows.values[:, :, measurement]
    latest = np.empty_like(series)
    latest[windows.order] = carried_forward(series[windows.order])
    actual = steps_after(windows, manifest.horizon, series)
    if np.isnan(actual).all():
        raise InputError("no reading follows these origins, so there is nothing to score")
    return Examples(latest[windows.rows], actual, windows=windows, measurement=measurement)


def scores(model: "Predictor", known: "Examples", options: EvaluateOptions) -> dict[str, float]:
    assert model.manifest.forecast is not None
    assert known.windows is not None
    table: Any = _table(model.manifest, options).table
    answer = model.forecast(
        table,
        start=_start(options),
        known_drivers=options.known_drivers,
        fill=options.fill,
        interval=True,
    )
    assert answer.lower is not None
    assert answer.upper is not None
    changes = np.array(model.manifest.forecast.mean_changes)
    outcomes = Outcomes(known.answers, known.inputs, np.where(changes > 0, changes, np.nan))
    by_step = enumerate(outcomes.by_step(answer.forecast).tolist(), start=1)
    return {
        "relative error": outcomes.relative_error(answer.forecast),
        "relative error of persistence": 1.0,
        **{f"at step {step}": error for step, error in by_step},
        "interval coverage": coverage(answer.lower, answer.upper, known.answers),
    }


def _start(options: EvaluateOptions) -> object:
    from upriver.app.tasks.forecast.tables import EVERY_ROW

    return EVERY_ROW if options.start is None else options.start


def _table(manifest: Manifest, options: PredictOptions | EvaluateOptions) -> "ForecastTable":
    from upriver.app.tasks.forecast.tables import ForecastTable

    if options.signals is None:
        raise InputError("a forecast model needs `signals`: a table of readings over time")
    reader = InputReader(manifest, Graph.from_edges([], nodes=manifest.nodes), centre=False)
    return ForecastTable.read(ForecastReader(manifest, reader), options.signals, options.table)

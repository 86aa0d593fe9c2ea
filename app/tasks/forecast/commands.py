"""Forecasts in `upriver predict` and `upriver evaluate`.

The service imports this module too, so the table readers, which are slow to import, load late.
"""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from upriver.app.inference.inputs import Batch, InputReader
from upriver.app.tasks.columns import Columns, unused_title
from upriver.app.tasks.forecast.inputs import ForecastReader
from upriver.app.tasks.options import EvaluateOptions, Evaluation, PredictOptions
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.forecasts import Outcomes, carried_forward, steps_after
from upriver.models.data.readings import Moments
from upriver.models.data.timeline import as_text
from upriver.models.data.windows import Windows
from upriver.models.errors import InputError
from upriver.models.metrics import coverage
from upriver.models.notices import NoticeLog

if TYPE_CHECKING:
    from upriver.app.client import ServedModel
    from upriver.app.inference.predictor import Predictor
    from upriver.app.tasks.forecast.tables import ForecastTable

log = NoticeLog(__name__)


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


def evaluate(model: "Predictor", options: EvaluateOptions) -> Evaluation:
    from upriver.app.tasks.forecast.tables import EVERY_ROW

    manifest, table = model.manifest, _table(model.manifest, options)
    start = EVERY_ROW if options.start is None else options.start
    outcomes = _outcomes(manifest, table.inputs(start).windows)
    readings: Any = table.table
    answer = model.forecast(
        readings, start=start, known_drivers=options.known_drivers, fill=options.fill, interval=True
    )
    assert answer.lower is not None
    assert answer.upper is not None
    _report_learned_origins(manifest, answer.origins)
    by_step = enumerate(outcomes.by_step(answer.forecast).tolist(), start=1)
    scores = {
        "relative error": outcomes.relative_error(answer.forecast),
        "relative error of persistence": 1.0,
        **{f"at step {step}": error for step, error in by_step},
        "interval coverage": coverage(answer.lower, answer.upper, outcomes.actual),
    }
    return Evaluation(len(answer.forecast), scores)


def _report_learned_origins(manifest: Manifest, origins: Moments) -> None:
    """Only dates tell: plain numbers may count the steps of another run."""
    facts = manifest.forecast
    if facts is None or facts.timeline.kind != "dates" or not facts.timeline.places(origins):
        return
    clock = facts.timeline.clock(origins)
    if learned := int(((clock >= 0) & (clock < facts.last_clock)).sum()):
        log.warning(
            "The model learned from what followed %s of these %s origins, which flatters its "
            "score. For a fair one, give later rows, and their first time as `start`.",
            f"{learned:,}",
            f"{len(origins):,}",
        )


def _outcomes(manifest: Manifest, windows: Batch) -> Outcomes:
    """What followed each origin, and the last reading at it."""
    assert manifest.forecast is not None
    assert isinstance(windows, Windows)
    series = windows.values[:, :, manifest.predicted_position]
    latest = np.empty_like(series)
    latest[windows.order] = carried_forward(series[windows.order])
    actual = steps_after(windows, manifest.horizon, series)
    if np.isnan(actual).all():
        raise InputError("no reading follows these origins, so there is nothing to score")
    changes = np.array(manifest.forecast.mean_changes)
    return Outcomes(actual, latest[windows.rows], np.where(changes > 0, changes, np.nan))


def _table(manifest: Manifest, options: PredictOptions | EvaluateOptions) -> "ForecastTable":
    from upriver.app.tasks.forecast.tables import ForecastTable

    if options.signals is None:
        raise InputError("a forecast model needs `signals`: a table of readings over time")
    reader = InputReader.uncentred(manifest)
    return ForecastTable.read(ForecastReader(manifest, reader), options.signals, options.table)

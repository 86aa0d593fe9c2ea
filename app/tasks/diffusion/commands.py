"""Diffusion in `upriver predict` and `upriver evaluate`.

The service imports this module too, so the table readers, which are slow to import, load late.
"""

from typing import TYPE_CHECKING

import numpy as np

from upriver.app.tasks.columns import Columns, passed_through, unused_title
from upriver.app.tasks.options import EvaluateOptions, Evaluation, PredictOptions
from upriver.models.bundle.bundle import Bundle
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.windows import WindowLayout
from upriver.models.errors import InputError
from upriver.models.metrics import coverage, nmse, rmse

if TYPE_CHECKING:
    from upriver.app.client import ServedModel
    from upriver.app.inference.predictor import Predictor
    from upriver.models.examples import Examples


def columns(model: "Predictor | ServedModel", options: PredictOptions) -> Columns:
    from upriver.app.inference.tables import read_signals

    nodes = model.manifest.nodes
    table = read_signals(model.manifest, options.signals, options.table, options.fill)
    rows = table.snapshots() if model.manifest.window is None else table.readings()
    answer = model.diffusion(rows, fill=options.fill, interval=options.interval)
    answers: Columns = dict(zip(nodes, answer.signal.T, strict=True))
    for side, bounds in (("lower", answer.lower), ("upper", answer.upper)):
        if bounds is not None:
            for node, values in zip(nodes, bounds.T, strict=True):
                answers[unused_title(f"{node}_{side}", answers)] = values
    return passed_through(table.extras, answers)


def _examples(bundle: Bundle, options: EvaluateOptions) -> "Examples":
    from upriver.app.inference.tables import code_limits, over_model_period
    from upriver.models.examples import diffusion_examples

    manifest = bundle.manifest
    return diffusion_examples(
        bundle.graph,
        inputs=over_model_period(manifest, options.inputs, options.table),
        outputs=over_model_period(manifest, options.outputs, options.table),
        signals=over_model_period(manifest, options.signals, options.table),
        targets=options.targets or manifest.targets,
        table_options=options.table,
        optional=manifest.ignored,
        layout=_window_layout(manifest),
        code_limits=code_limits(manifest),
    )


def _window_layout(manifest: Manifest) -> WindowLayout | None:
    if not isinstance(manifest.window, int):
        return None
    return WindowLayout(
        manifest.window, manifest.measurement, manifest.measurements, manifest.step_seconds
    )


def evaluate(model: "Predictor", options: EvaluateOptions) -> Evaluation:
    known = options.examples or _examples(model.bundle, options)
    if model.manifest.window is None:
        spread = model.diffusion(known.inputs, fill=options.fill, interval=True)
    elif known.windows is None:
        raise InputError(
            "this model takes windows: give `evaluate` the tables, in place of examples"
        )
    else:
        spread = model.diffusion(windows=known.windows, fill=options.fill, interval=True)
    assert spread.lower is not None
    assert spread.upper is not None
    actual = known.answers
    counts = np.isfinite(actual).sum(axis=0)
    means = np.nansum(actual, axis=0, dtype=np.float64) / np.maximum(counts, 1)
    scores = {
        "rmse": rmse(spread.signal, actual),
        "rmse of mean": rmse(means, actual),
        "nmse": nmse(spread.signal, actual),
        "interval coverage": coverage(spread.lower, spread.upper, actual),
    }
    return Evaluation(len(actual), scores)

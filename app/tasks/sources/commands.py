"""Sources in `upriver predict` and `upriver evaluate`.

The service imports this module too, so the table readers, which are slow to import, load late.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from upriver.app.tasks.columns import Columns, passed_through
from upriver.app.tasks.options import EvaluateOptions, Evaluation, PredictOptions
from upriver.app.tasks.sources.answer import Sources
from upriver.app.tasks.sources.columns import answer_columns
from upriver.app.tasks.sources.findings import movement
from upriver.app.tasks.sources.incidents import IncidentReader, takes_only_windows
from upriver.models.bundle.bundle import Bundle
from upriver.models.bundle.manifest import Manifest
from upriver.models.errors import InputError
from upriver.models.incidents.incident import Incident
from upriver.models.metrics import accuracy, mean_average_precision

if TYPE_CHECKING:
    from upriver.app.client import ServedModel
    from upriver.app.inference.predictor import Predictor
    from upriver.models.examples import Examples
    from upriver.models.io.tables import TableSource


def columns(model: "Predictor | ServedModel", options: PredictOptions) -> Columns:
    from upriver.app.inference.tables import code_limits, over_model_period, read_signals
    from upriver.models.examples import read_baseline

    manifest = model.manifest
    ask = partial(
        model.sources,
        top_k=options.top_k,
        alerted=options.alerted or None,
        alerted_measurement=options.alerted_measurement or None,
        fill=options.fill,
        source_set=options.source_set,
        explain=options.explain,
    )
    if during := _during(manifest, options):
        reader = IncidentReader(manifest, options.table)
        incidents = reader.from_tables(during, options.baseline, options.incidents)
        answer = ask(windows=incidents)
        if "evidence" not in manifest.outputs and not any(answer.findings or ()):
            answer.findings = None  # such a model mostly names nodes that have no sensor
        return {"incident": answer.incidents or ["1"]} | answer_columns(answer)
    table = read_signals(manifest, options.signals, options.table, options.fill)
    baseline = over_model_period(manifest, _only(options.baseline), options.table)
    if baseline is not None:
        any_rows = manifest.window is not None and len(table.values) == 1
        baseline = read_baseline(
            table, baseline, options.table, manifest.ignored, any_rows, code_limits(manifest)
        )
    return passed_through(table.extras, answer_columns(ask(table.snapshots(), baseline=baseline)))


def _examples(bundle: Bundle, options: EvaluateOptions) -> "Examples":
    from upriver.app.inference.tables import code_limits, over_model_period
    from upriver.models.examples import incident_examples, source_examples

    manifest, label = bundle.manifest, options.label_column
    if during := _during(manifest, options):
        reader = IncidentReader(manifest, options.table)
        incidents = reader.from_tables(during, options.baseline, options.incidents, label)
        return incident_examples(manifest.nodes, incidents, label)
    return source_examples(
        bundle.graph,
        over_model_period(manifest, options.signals, options.table),
        label,
        options.table,
        manifest.ignored,
        over_model_period(manifest, _only(options.baseline), options.table),
        code_limits=code_limits(manifest),
    )


def evaluate(model: "Predictor", options: EvaluateOptions) -> Evaluation:
    known = options.examples or _examples(model.bundle, options)
    found = model.sources(
        None if known.incidents else known.inputs,
        windows=known.incidents,
        top_k=1,
        baseline=None if known.incidents else known.baseline,
        alerted=options.alerted,
        alerted_measurement=options.alerted_measurement,
        fill=options.fill,
        source_set=True,
    )
    assert found.source_set is not None
    assert found.scores is not None
    truth = known.answers > 0
    if known.incidents:  # a true source may be a service that is new since training
        truth = np.array([np.isin(found.nodes, one.sources) for one in known.incidents])
    by_rank = -(-found.scores).argsort(kind="stable").argsort().astype(np.float32)
    if found.possible is not None:  # a row with no ranking is a miss
        blank = ~found.possible.any(axis=1)
        by_rank[blank] -= truth[blank] * len(found.nodes)
    scores = {
        "accuracy": accuracy(by_rank, truth),
        "top-3 accuracy": accuracy(by_rank, truth, top_k=3),
        "mean average precision": mean_average_precision(by_rank, truth),
        "set coverage": float(found.source_set[truth].mean()),
        "mean set size": float(found.source_set.sum(axis=1).mean()),
    }
    if known.incidents and all(one.before is not None for one in known.incidents):
        scores["accuracy of z-score"] = _z_score_accuracy(known.incidents, found)
    return Evaluation(len(truth), scores)


def _z_score_accuracy(incidents: Sequence[Incident], found: Sources) -> float:
    """Of blaming the node that moved furthest from its baseline, among those the model may name."""
    hits = []
    for row, one in enumerate(incidents):
        moved = movement(one, slice(None)).max(axis=1)
        if found.possible is not None:
            moved *= np.isin(one.during.nodes, np.compress(found.possible[row], found.nodes))
        hits.append(moved.any() and one.during.nodes[moved.argmax()] in one.sources)
    return float(np.mean(hits))


def _during(
    manifest: Manifest, options: PredictOptions | EvaluateOptions
) -> "Sequence[TableSource]":
    """The tables of incidents. Empty where there is a table of signals in their place."""
    if (options.signals is None) == (not options.during):
        raise InputError("this model finds sources: give either `signals` or `during`")
    if options.signals is not None and takes_only_windows(manifest):
        return [options.signals]
    if options.incidents is not None and not options.during:
        raise InputError("`incidents` goes with `during`")
    return options.during


def _only(baselines: "Sequence[TableSource]") -> "TableSource":
    if len(baselines) > 1:
        raise InputError("several tables for `baseline` go with `during`; `signals` takes one")
    return baselines[0] if baselines else None

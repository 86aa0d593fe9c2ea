"""`upriver evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upriver.app.cli.data_options import (
    Alerted,
    AlertedMeasurement,
    Baseline,
    During,
    Fill,
    Incidents,
    Inputs,
    KnownDrivers,
    LabelColumn,
    Outputs,
    Signals,
    Start,
    Targets,
    node_list,
)
from upriver.app.cli.given_options import check_for_task, given_options
from upriver.app.cli.help_sections import GRAPH_SECTION, TABLE_SECTION, with_sections
from upriver.app.cli.option_groups import option_groups
from upriver.app.cli.scores import evaluation_verdict, metric_name
from upriver.models.errors import InputError, quoted
from upriver.models.idle_options import every_option, report_idle
from upriver.models.io.options import GraphOptions, TableOptions
from upriver.models.notices import Notices
from upriver.training.garbage_collection import lasting_imports

if TYPE_CHECKING:
    from upriver.models.bundle.manifest import Manifest

EVALUATE_HELP = with_sections(
    {
        "The model and its readings": ["bundle", "signals", "fill", "as_json"],
        "For diffusion": ["inputs", "outputs", "targets"],
        "For a forecast": ["start", "known_drivers"],
        "For sources": [
            *("label_column", "during", "baseline", "incidents", "alerted", "alerted_measurement")
        ],
        **TABLE_SECTION,
        "Only checked, since the bundle holds them": ["window", "measurement", "graph"],
        **GRAPH_SECTION,
    }
)


@option_groups
def evaluate(
    *,
    context: typer.Context,
    bundle: Annotated[Path, Argument(help="The .upriver file.", exists=True, dir_okay=False)],
    inputs: Inputs = None,
    outputs: Outputs = None,
    signals: Signals = None,
    targets: Targets = "",
    window: Annotated[int | None, Option(help="The window of training.")] = None,
    measurement: Annotated[str | None, Option(help="The measurement of training.")] = None,
    label_column: LabelColumn = "source",
    during: During = None,
    baseline: Baseline = None,
    incidents: Incidents = None,
    alerted: Alerted = None,
    alerted_measurement: AlertedMeasurement = None,
    start: Start = None,
    known_drivers: KnownDrivers = False,
    fill: Fill = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    graph: Annotated[Path | None, Option(help="The graph of training.")] = None,
    graph_options: GraphOptions,
    table_options: TableOptions,
) -> None:
    """Score a model on data that is given as for `train`.

    \b
    Examples:
      upriver evaluate river.upriver --signals later.csv
      upriver evaluate shop.upriver --during events.csv --incidents causes.csv
    """
    with lasting_imports():
        from upriver.app.inference.predictor import Predictor
        from upriver.app.tasks.options import EvaluateOptions
        from upriver.app.tasks.table import TASKS

    model = Predictor.load(bundle)
    manifest = model.manifest
    given = given_options(context)
    check_for_task(given, manifest.task)
    _check_as_trained(manifest, window, measurement)
    if graph is None:
        report_idle(given, every_option(graph_options, "here: the bundle holds its graph"))
    else:
        _check_graph(manifest, graph, graph_options)
    options = EvaluateOptions(
        inputs=inputs,
        outputs=outputs,
        signals=signals,
        targets=node_list(targets),
        label_column=label_column,
        during=during or (),
        baseline=baseline or (),
        incidents=incidents,
        alerted=frozenset(filter(None, alerted or ())) or None,
        alerted_measurement=frozenset(alerted_measurement or ()) or None,
        fill=fill,
        table=table_options,
        start=start,
        known_drivers=known_drivers,
    )
    with Notices():  # each is shown once, though a table is checked at several steps
        evaluation = TASKS[manifest.task].evaluate(model, options)
    rows, scores = evaluation.rows, evaluation.scores
    if as_json:
        typer.echo(json.dumps({"rows": rows, **scores}))
        return
    case = "incident" if manifest.task == "source" else "row"
    typer.echo(f"On {rows:,} {case}{'' if rows == 1 else 's'}:")
    width = max(map(len, scores))
    for name, score in scores.items():
        typer.echo(f"  {metric_name(name):<{width}}  {score:.4g}")
    lacks_drivers = bool(manifest.forecast and manifest.forecast.drivers and not known_drivers)
    typer.echo(evaluation_verdict(scores, rows, None if lacks_drivers else manifest.metrics))
    if lacks_drivers:
        typer.echo(
            "The drivers' coming values were taken as unknown. To compare with the score in "
            "training, which knew them, add --known-drivers."
        )


def _check_graph(manifest: "Manifest", graph: Path, options: GraphOptions) -> None:
    from upriver.models.io.graphs import read_graph

    if set(read_graph(graph, options).nodes) != set(manifest.nodes):
        raise InputError(f"{graph} has other nodes than the graph that this model was trained on")


def _check_as_trained(manifest: "Manifest", window: int | None, measurement: str | None) -> None:
    from upriver.models.data.readings import find_measurement

    if window is not None and window != (manifest.window or 1):
        trained = f"`window={manifest.window}`" if isinstance(manifest.window, int) else "none"
        raise InputError(f"`window={window}` is not this model's: it was trained with {trained}")
    if measurement is not None:
        named = manifest.measurements[find_measurement(measurement, manifest.measurements)]
        if named != (predicted := manifest.measurements[manifest.predicted_position]):
            raise InputError(f"this model predicts {quoted(predicted)}, and not {quoted(named)}")

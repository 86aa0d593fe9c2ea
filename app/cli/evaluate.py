"""`upriver evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from upriver.app.cli.data_options import (
    Alerted,
    Baseline,
    Fill,
    Inputs,
    LabelColumn,
    Outputs,
    Signals,
    Targets,
    node_list,
)
from upriver.app.cli.option_groups import option_groups
from upriver.app.cli.scores import metric_name
from upriver.models.errors import InputError
from upriver.models.io.options import GraphOptions, TableOptions


@option_groups
def evaluate(
    *,
    bundle: Annotated[Path, Argument(help="The .upriver file.", exists=True, dir_okay=False)],
    inputs: Inputs = None,
    outputs: Outputs = None,
    signals: Signals = None,
    targets: Targets = "",
    label_column: LabelColumn = "source",
    baseline: Baseline = None,
    alerted: Alerted = None,
    fill: Fill = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    graph: Annotated[Path | None, Option(help="Not needed: the bundle holds its graph.")] = None,
    graph_options: GraphOptions,
    table_options: TableOptions,
) -> None:
    """Score a model on every row of the data, which is given as for `train`."""
    from upriver.app.inference import evaluation
    from upriver.app.inference.predictor import Predictor
    from upriver.models.examples import diffusion_examples, node_names, source_examples
    from upriver.models.io.graphs import read_graph

    model = Predictor.load(bundle)
    manifest, own_graph = model.manifest, model.bundle.graph
    if graph and set(read_graph(graph, graph_options).nodes) != set(manifest.nodes):
        raise InputError(f"{graph} has other nodes than the graph that this model was trained on")
    if manifest.task == "diffusion":
        examples = diffusion_examples(
            own_graph,
            inputs=inputs,
            outputs=outputs,
            signals=signals,
            targets=node_list(targets) or manifest.targets,
            table_options=table_options,
            optional=manifest.ignored,
        )
    elif signals is None:
        raise InputError("this model finds sources: give --signals and --label-column")
    else:
        examples = source_examples(
            own_graph, signals, label_column, table_options, manifest.ignored, baseline
        )

    alerted = alerted and node_names(own_graph, [alerted])[0]
    scores = evaluation.evaluate(model, examples, alerted=alerted, fill=fill)
    rows = len(examples.inputs)
    if as_json:
        typer.echo(json.dumps({"rows": rows, **scores}))
        return
    typer.echo(f"On {rows:,} rows:")
    for name, score in scores.items():
        typer.echo(f"  {metric_name(name):<24}{score:.4g}")

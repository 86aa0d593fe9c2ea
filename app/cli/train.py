"""`upriver train`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from upriver.app.cli.data_options import (
    Baseline,
    During,
    Incidents,
    Inputs,
    LabelColumn,
    Outputs,
    Signals,
    Targets,
    node_list,
)
from upriver.app.cli.destination import Destination
from upriver.app.cli.help_sections import GRAPH_SECTION, TABLE_SECTION, names_in, with_sections
from upriver.app.cli.option_groups import option_groups
from upriver.models.data.spreads import Process
from upriver.models.errors import InputError
from upriver.models.io.options import GraphOptions, TableOptions
from upriver.training.garbage_collection import lasting_imports
from upriver.training.options import TrainingOptions

train_commands = typer.Typer(help="Train a model and write its bundle.", no_args_is_help=True)

_GRAPH_HELP = "A file of edges, which point as effects spread."
PrometheusFile = Annotated[
    Path | None, Option(help="Fetch the history, and maybe the graph, as this YAML file says.")
]


_SHARED_SECTIONS = {
    "The result": names_in(Destination),
    "Training (the defaults suit most jobs)": names_in(TrainingOptions),
    **GRAPH_SECTION,
    **TABLE_SECTION,
}
_DIFFUSION_SECTIONS = {
    "The graph": ["graph"],
    "From readings before and after a spread": ["inputs", "outputs"],
    "From some nodes to others": ["signals", "targets"],
    "With time, or several measurements": ["window", "measurement"],
}
_SOURCE_SECTIONS = {
    "The graph": ["graph"],
    "From normal times": ["normal", "prometheus"],
    "From incidents with known sources": [
        *("signals", "during", "baseline", "incidents", "label_column")
    ],
    "From the graph alone": ["simulate", "observed"],
}
_FORECAST_SECTIONS = {
    "The graph and its history": ["graph", "signals", "prometheus"],
    "What to forecast": ["horizon", "measurement", "window", "drivers"],
}


@contextmanager
def _with_early_worker() -> Iterator[None]:
    from upriver.training.core.workers import early_worker  # needs the `train` extra

    with early_worker():
        yield


@train_commands.command(cls=with_sections(_DIFFUSION_SECTIONS | _SHARED_SECTIONS))
@option_groups
@_with_early_worker()
def diffusion(
    *,
    graph: Annotated[Path, Option(help=_GRAPH_HELP)],
    inputs: Inputs = None,
    outputs: Outputs = None,
    signals: Signals = None,
    targets: Targets = "",
    window: Annotated[
        int | None, Option(help="See this many time steps, ending with the one to predict.")
    ] = None,
    measurement: Annotated[
        str | None, Option(help="The measurement to predict. The others are inputs.")
    ] = None,
    destination: Destination,
    options: TrainingOptions,
    graph_options: GraphOptions,
    table_options: TableOptions,
) -> None:
    """Learn where things spread.

    \b
    Examples:
      upriver train diffusion --graph river.csv --signals flows.csv \\
          --targets mill,town --out river.upriver
      upriver train diffusion --graph grid.csv --inputs before.csv \\
          --outputs after.csv --out grid.upriver
    """
    with lasting_imports():
        from upriver.training.diffusion import train_diffusion

    model = train_diffusion(
        graph,
        inputs=inputs,
        outputs=outputs,
        signals=signals,
        targets=node_list(targets),
        window=window,
        measurement=measurement,
        options=options,
        graph_options=graph_options,
        table_options=table_options,
    )
    destination.deliver(model)


@train_commands.command(cls=with_sections(_SOURCE_SECTIONS | _SHARED_SECTIONS))
@option_groups
@_with_early_worker()
def source(
    *,
    graph: Annotated[Path | None, Option(help=f"{_GRAPH_HELP} Optional with --normal.")] = None,
    signals: Signals = None,
    during: During = None,
    incidents: Incidents = None,
    label_column: LabelColumn = "source",
    normal: Annotated[
        list[Path] | None, Option(metavar="<path>", help="Readings from normal times. Repeatable.")
    ] = None,
    prometheus: PrometheusFile = None,
    baseline: Baseline = None,
    simulate: Annotated[Process | None, Option(help="Learn from this process alone.")] = None,
    observed: Annotated[str, Option(help="With --simulate, the nodes with readings: A,B,C.")] = "",
    destination: Destination,
    options: TrainingOptions,
    graph_options: GraphOptions,
    table_options: TableOptions,
) -> None:
    """Learn where things start.

    \b
    Examples:
      upriver train source --graph calls.csv --normal week.csv --out shop.upriver
      upriver train source --graph river.csv --signals spills.csv \\
          --label-column source --out spills.upriver
      upriver train source --graph contacts.csv --simulate sir --out flu.upriver
    """
    with lasting_imports():
        from upriver.training.sources import train_source

    if prometheus and simulate:
        raise InputError("--simulate learns from no readings, and so takes no --prometheus")
    calls, history = _fetched(prometheus, graph)
    model = train_source(
        graph or calls,
        signals=signals,
        during=during or None,
        incidents=incidents,
        label_column=label_column,
        normal=[*history, *(normal or ())] or None,
        baseline=baseline or None,
        simulate=simulate,
        observed=node_list(observed),
        options=options,
        graph_options=graph_options,
        table_options=table_options,
    )
    destination.deliver(model)


@train_commands.command(cls=with_sections(_FORECAST_SECTIONS | _SHARED_SECTIONS))
@option_groups
@_with_early_worker()
def forecast(
    *,
    graph: Annotated[Path | None, Option(help=_GRAPH_HELP)] = None,
    signals: Annotated[Path | None, Option(help="The history: a row for each time.")] = None,
    prometheus: PrometheusFile = None,
    horizon: Annotated[int, Option(help="Forecast each step up to this many ahead.")],
    window: Annotated[
        int | None, Option(help="Look back this many steps.  [default: chosen from the history]")
    ] = None,
    measurement: Annotated[
        str | None, Option(help="The measurement to forecast. The others are inputs.")
    ] = None,
    drivers: Annotated[
        str, Option(help="Measurements or columns whose coming values may be known: rain,tide.")
    ] = "",
    destination: Destination,
    options: TrainingOptions,
    graph_options: GraphOptions,
    table_options: TableOptions,
) -> None:
    """Learn what happens next.

    \b
    Example:
      upriver train forecast --graph river.csv --signals flows.csv \\
          --horizon 3 --out flows.upriver
    """
    with lasting_imports():
        from upriver.training.forecast import train_forecast

    if (signals is None) == (prometheus is None):
        raise InputError("give the history as --signals or as --prometheus")
    calls, history = _fetched(prometheus, graph)
    if graph is None and calls is None:
        raise InputError("give a --graph, or a query for it in the file of --prometheus")
    model = train_forecast(
        graph or calls,
        signals=signals or history[0],
        horizon=horizon,
        window=window,
        measurement=measurement,
        drivers=node_list(drivers),
        options=options,
        graph_options=graph_options,
        table_options=table_options,
    )
    destination.deliver(model)


def _fetched(prometheus: Path | None, graph: Path | None) -> tuple[Any, list[Any]]:
    """Prometheus's graph, unless a file gives one, and its history as a list of tables."""
    if prometheus is None:
        return None, []
    from upriver.app.alerts.history import fetch_history

    calls, history = fetch_history(prometheus, with_graph=graph is None)
    return calls, [history]

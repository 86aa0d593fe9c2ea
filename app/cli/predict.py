"""`upriver predict`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from upriver.app.cli.data_options import (
    Alerted,
    AlertedMeasurement,
    Baseline,
    During,
    Fill,
    Incidents,
    KnownDrivers,
    Signals,
    Start,
)
from upriver.app.cli.given_options import check_for_task, given_options
from upriver.app.cli.help_sections import TABLE_SECTION, names_in, with_sections
from upriver.app.cli.option_groups import option_groups
from upriver.app.cli.service_options import ServiceOptions
from upriver.models.errors import InputError
from upriver.models.idle_options import every_option, report_idle
from upriver.models.io.options import TableOptions
from upriver.training.garbage_collection import lasting_imports

if TYPE_CHECKING:
    from upriver.app.client import ServedModel
    from upriver.app.inference.predictor import Predictor

ModelArgument = Annotated[
    str, Argument(help="A .upriver file, or a served model: NAME, NAME@ALIAS, NAME@3.")
]
PREDICT_HELP = with_sections(
    {
        "The model and its readings": ["model", "signals", "fill"],
        "For diffusion or a forecast": ["interval", "start", "known_drivers"],
        "For sources": [
            *("during", "baseline", "incidents", "alerted", "alerted_measurement"),
            *("top_k", "source_set", "explain"),
        ],
        "Where the model runs": ["device", *names_in(ServiceOptions)],
        **TABLE_SECTION,
    }
)


@option_groups
def predict(
    *,
    context: Context,
    model: ModelArgument,
    signals: Signals = None,
    during: During = None,
    baseline: Baseline = None,
    incidents: Incidents = None,
    alerted: Alerted = None,
    alerted_measurement: AlertedMeasurement = None,
    top_k: Annotated[int, Option(min=1, help="How many sources to name.")] = 3,
    start: Start = None,
    known_drivers: KnownDrivers = False,
    fill: Fill = None,
    interval: Annotated[bool, Option("--interval", help="Add each node's 90% interval.")] = False,
    source_set: Annotated[
        bool, Option("--source-set", help="Add the nodes that hold the source 90% of the time.")
    ] = False,
    explain: Annotated[
        bool, Option("--explain", help="Add each source's cause, and its path to --alerted.")
    ] = False,
    device: Annotated[str, Option(help="cpu or cuda.")] = "cpu",
    service: ServiceOptions,
    table_options: TableOptions,
) -> None:
    """Write a model's answers to standard output, as CSV.

    \b
    Examples:
      upriver predict river.upriver --signals today.csv --interval
      upriver predict shop.upriver --during now.csv --baseline before.csv \\
          --alerted web
    """
    with lasting_imports():
        from upriver.app.tasks.options import PredictOptions
        from upriver.app.tasks.table import TASKS
        from upriver.models.io.writing import write_csv

    if signals is None and not during:
        raise InputError("give `signals`, or `during` for the window of an incident")
    options = PredictOptions(
        signals=signals,
        table=table_options,
        fill=fill,
        interval=interval,
        top_k=top_k,
        during=during or (),
        baseline=baseline or (),
        incidents=incidents,
        alerted=frozenset(filter(None, alerted or ())),
        alerted_measurement=frozenset(alerted_measurement or ()),
        source_set=source_set,
        explain=explain,
        start=start,
        known_drivers=known_drivers,
    )
    given = given_options(context)
    predictor = _open(model, device, service, given)
    task = TASKS[predictor.manifest.task]
    check_for_task(given, task.name)
    columns = task.columns(predictor, options)
    with _ending_at_a_closed_pipe():
        write_csv(columns, sys.stdout.buffer)
        sys.stdout.flush()


@contextmanager
def _ending_at_a_closed_pipe() -> Iterator[None]:
    """`| head` ends the output, and is no error. A closed socket later must not end the process."""
    with ExitStack() as stack:
        if hasattr(signal, "SIGPIPE"):
            before = signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            stack.callback(signal.signal, signal.SIGPIPE, before)
        yield


def _open(
    model: str, device: str, service: ServiceOptions, given: set[str]
) -> "Predictor | ServedModel":
    path = Path(model)
    if path.is_file() or path.suffix == ".upriver" or path.name != model:
        from upriver.app.inference.predictor import Predictor

        report_idle(given, every_option(service, "with a bundle's file"))
        return Predictor.load(path, device)
    report_idle(given, {"device": "on a served model"})
    return service.connect().model(model)

"""Scoring a model on readings whose answers are known."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, runtime_checkable

from upriver.app.inference.predictor import Predictor
from upriver.app.tasks.options import EvaluateOptions
from upriver.app.tasks.sources.alerted import Alerted
from upriver.app.tasks.table import TASKS
from upriver.models.bundle.bundle import FilePath
from upriver.models.examples import Examples
from upriver.models.incidents.recordings import TableSources, each_table
from upriver.models.io.options import TableOptions
from upriver.models.io.tables import TableSource
from upriver.models.notices import Notices


@runtime_checkable
class Trained(Protocol):
    """What training returns. Serving does not import it."""

    def save(self, path: FilePath) -> None: ...


def evaluate(
    model: Predictor | FilePath | Trained,
    examples: Examples | None = None,
    *,
    inputs: TableSource = None,
    outputs: TableSource = None,
    signals: TableSource = None,
    targets: Sequence[str] = (),
    label_column: str = "source",
    during: TableSources = None,
    baseline: TableSources = None,
    incidents: TableSource = None,
    alerted: Alerted = None,
    alerted_measurement: Alerted = None,
    start: Any = None,
    known_drivers: bool = False,
    fill: float | None = None,
    table_options: TableOptions | None = None,
) -> dict[str, float]:
    """The model's scores by name, with how often its 90% intervals or sets held the truth.

    Give it tables as for training, or else `examples` that were read before.
    """
    options = EvaluateOptions(
        examples=examples,
        inputs=inputs,
        outputs=outputs,
        signals=signals,
        targets=targets,
        label_column=label_column,
        during=each_table(during),
        baseline=each_table(baseline),
        incidents=incidents,
        alerted=alerted,
        alerted_measurement=alerted_measurement,
        fill=fill,
        table=table_options,
        start=start,
        known_drivers=known_drivers,
    )
    predictor = _loaded(model)
    with Notices():  # each is logged once, though a table is checked at several steps
        return TASKS[predictor.manifest.task].evaluate(predictor, options).scores


def _loaded(model: Predictor | FilePath | Trained) -> Predictor:
    if isinstance(model, Trained):
        with TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.upriver"))
            return Predictor.load(path)
    return Predictor.load(model) if isinstance(model, str | PathLike) else model

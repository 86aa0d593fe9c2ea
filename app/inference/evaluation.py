"""Scoring a bundle on examples whose answers are known."""

from upriver.app.inference.predictor import Predictor
from upriver.app.tasks.options import EvaluateOptions
from upriver.app.tasks.sources.alerted import Alerted
from upriver.app.tasks.table import TASKS
from upriver.models.examples import Examples


def evaluate(
    model: Predictor, examples: Examples, *, alerted: Alerted = None, fill: float | None = None
) -> dict[str, float]:
    """The model's scores by name, with how often its 90% intervals or sets held the truth."""
    options = EvaluateOptions(alerted=alerted, fill=fill)
    return TASKS[model.manifest.task].scores(model, examples, options)

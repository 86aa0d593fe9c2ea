"""Scoring a bundle on examples whose answers are known."""

import numpy as np

from upriver.app.inference.predictor import Predictor
from upriver.app.inference.sources import Alerted
from upriver.models.examples import Examples
from upriver.models.metrics import accuracy, mean_average_precision, nmse


def evaluate(
    model: Predictor, examples: Examples, *, alerted: Alerted = None, fill: float | None = None
) -> dict[str, float]:
    """The model's scores by name, with how often its 90% intervals or sets held the truth."""
    if model.manifest.task == "diffusion":
        spread = model.diffusion(examples.inputs, fill=fill, interval=True)
        assert spread.lower is not None
        assert spread.upper is not None
        inside = (spread.lower <= examples.answers) & (examples.answers <= spread.upper)
        return {
            "nmse": nmse(spread.signal, examples.answers),
            "interval coverage": float(inside[~np.isnan(examples.answers)].mean()),
        }
    truth = examples.answers > 0
    found = model.sources(
        examples.inputs,
        top_k=truth.shape[1],
        baseline=examples.baseline,
        alerted=alerted,
        fill=fill,
        source_set=True,
    )
    assert found.source_set is not None
    by_rank = -found.top.argsort(axis=1).astype(np.float32)
    return {
        "accuracy": accuracy(by_rank, truth),
        "top-3 accuracy": accuracy(by_rank, truth, top_k=3),
        "mean average precision": mean_average_precision(by_rank, truth),
        "set coverage": float(found.source_set[truth].mean()),
    }

"""Scores in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from upriver.models.bundle.manifest import Manifest


def leaderboard_lines(manifest: "Manifest") -> Iterator[str]:
    if len(manifest.leaderboard) > 1 and manifest.metrics:
        yield f"Leaderboard, on validation rows (loss, {metric_name(manifest.metrics.metric)}):"
        for trial in manifest.leaderboard:
            yield f"  {trial.name:<28} {trial.loss:<12.4g}{trial.score:.4g}"


def score_lines(manifest: "Manifest") -> Iterator[str]:
    if (scores := manifest.metrics) is None:
        return
    better = "lower" if scores.metric == "nmse" else "higher"
    rows = f"{scores.rows:,} {'simulated rows' if scores.simulated else 'rows'}"
    yield f"Held-out {metric_name(scores.metric)} on {rows} ({better} is better):"
    yield f"  {manifest.architecture.name:<28} {scores.model:<12.4g}this model"
    for name, score in scores.baselines.items():
        yield f"  {name:<28} {score:<12.4g}baseline"
    if scores.simulated:
        yield "Real incidents may score differently: if you have some, try `upriver evaluate`."
    if winners := scores.beaten_by():
        yield f"This model loses to a simple baseline on these rows: {' and '.join(winners)}."


def metric_name(metric: str) -> str:
    return "NMSE" if metric == "nmse" else metric

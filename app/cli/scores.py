"""Scores in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from upriver.models.bundle.manifest import Manifest
    from upriver.models.scores import Scores

# Errors differ from one period to the next, so only this much more is worth a word.
_MUCH_WORSE = 1.5
_COLUMN = 15
_NARROWEST_NAMES = 28


def training_lines(manifest: "Manifest") -> list[str]:
    return [*_leaderboard_lines(manifest), *score_lines(manifest), *_forecast_lines(manifest)]


def _leaderboard_lines(manifest: "Manifest") -> Iterator[str]:
    if len(manifest.leaderboard) > 1 and manifest.metrics:
        yield f"Leaderboard, on validation rows (loss, {metric_name(manifest.metrics.metric)}):"
        width = _names_width(manifest)
        for trial in manifest.leaderboard:
            yield f"  {trial.name:<{width}} {trial.loss:<12.4g}{trial.score:.4g}"
        chosen, runner_up = manifest.leaderboard[:2]
        if manifest.task != "source" and runner_up.score < chosen.score:
            yield "The first was chosen: the others' lead on these rows alone may not last."


def score_lines(manifest: "Manifest") -> Iterator[str]:
    if (scores := manifest.metrics) is None:
        return
    name, better = metric_name(scores.metric), "lower" if scores.lower_is_better else "higher"
    rows = f"{scores.rows:,} {'simulated ' if scores.simulated else ''}{scores.case}s"
    kind = "Validation" if manifest.forecast else "Held-out"
    yield f"{kind} {name} on {rows} ({better} is better):"
    width = _names_width(manifest)
    yield f"  {manifest.architecture.name:<{width}} {scores.model:<12.4g}this model"
    for baseline, score in scores.baselines.items():
        yield f"  {baseline:<{width}} {score:<12.4g}baseline"
    yield f"The score is {scores.meaning}."
    if scores.nmse is not None:
        yield f"The NMSE, in which each row's error is set against its size, is {scores.nmse:.4g}."
    if scores.coverage is not None:
        held = "intervals" if scores.lower_is_better else "sets"
        yield f"The 90% {held} held {scores.coverage:.0%} of the true values."
    if scores.simulated:
        yield "Real incidents may score differently: if you have some, try `upriver evaluate`."
    yield scores.verdict()


def _names_width(manifest: "Manifest") -> int:
    """A blend is named after all its members."""
    return max(_NARROWEST_NAMES, len(manifest.architecture.name))


def _forecast_lines(manifest: "Manifest") -> Iterator[str]:
    if (facts := manifest.forecast) is None:
        return
    yield facts.choices(manifest.window)
    yield "Relative error at each step, on the same rows (1 is persistence, and lower is better):"
    yield "  step" + "".join(f"{name:>{_COLUMN}}" for name in facts.by_step)
    for step, errors in enumerate(zip(*facts.by_step.values(), strict=True), start=1):
        yield f"  {step:>4}" + "".join(f"{error:>{_COLUMN}.3f}" for error in errors)
    yield facts.what_the_graph_added()
    yield (
        "These rows also chose the blend, and the model has now learned from them. For a test that "
        "it had no part in, run `upriver evaluate --from` on later rows."
    )


def evaluation_verdict(figures: dict[str, float], rows: int, held_out: "Scores | None") -> str:
    """From a task's `figures`, of which the first is its score.

    One named "SCORE of NAME" is a baseline's, and one that ends in "coverage" is the coverage.
    """
    from upriver.models.scores import Scores

    metric, score = next(iter(figures.items()))
    prefix = f"{metric} of "
    fields = {
        "metric": metric,
        "model": score,
        "baselines": {k.removeprefix(prefix): v for k, v in figures.items() if prefix in k},
        "coverage": next((v for k, v in figures.items() if k.endswith("coverage")), None),
        "rows": rows,
    }
    scores = Scores.model_validate(fields)
    if held_out is None or held_out.metric not in figures:
        return scores.verdict()
    now, then = figures[held_out.metric], held_out.model
    worse = now > _MUCH_WORSE * then if held_out.lower_is_better else _MUCH_WORSE * now < then
    if not worse:
        return scores.verdict()
    earlier = f"Its {metric_name(held_out.metric)} was {then:.4g} in training, and is worse here."
    return " ".join([*scores.warnings(), earlier])


def metric_name(name: str) -> str:
    return name.replace("nmse", "NMSE").replace("rmse", "RMSE")

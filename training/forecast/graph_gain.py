"""What the graph adds to a forecast: the best candidate with it, against the best without."""

from collections.abc import Mapping
from dataclasses import replace

from torch import Tensor

from upriver.models.bundle.forecasting import GraphGain
from upriver.models.nn.forecast.features import FeatureColumns
from upriver.training.core.environment import torch_settings
from upriver.training.core.fitting import predictions
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.forecast.blend import lead_over
from upriver.training.forecast.candidates.architectures import (
    LINEAR,
    SIMPLEST,
    WITH_GRAPH,
    WITHOUT_GRAPH,
)
from upriver.training.forecast.candidates.linear import fit_linear
from upriver.training.forecast.candidates.smoothing import fit_smoothing
from upriver.training.forecast.scoring import ForecastScorer

# Another seed moves a network's error by about this share.
_NOTICEABLE = 0.01


def graph_gain(
    problem: Problem, columns: FeatureColumns, changes: Mapping[str, Tensor], scorer: ForecastScorer
) -> GraphGain | None:
    """`changes` are the candidates' outputs. None if none of them has a twin without the graph."""
    seeing = [changes[name] for name in (SIMPLEST, LINEAR, *WITH_GRAPH) if name in changes]
    blind = _without_graph(problem, columns, changes)
    if not (seeing and blind):
        return None

    def gain(steps: int) -> float:
        errors = scorer.errors_at(slice(steps))
        ours, theirs = (
            min((errors(each[..., :steps]) for each in side), key=sum) for side in (seeing, blind)
        )
        share = float(1 - ours.mean() / theirs.mean())
        return share if share > _NOTICEABLE and lead_over(ours, theirs, steps) > 1 else 0.0

    return GraphGain(first_step=gain(1), all_steps=gain(problem.train.targets.shape[2]))


def _without_graph(
    problem: Problem, columns: FeatureColumns, changes: Mapping[str, Tensor]
) -> list[Tensor]:
    """The closed forms are quick to fit again. The networks have their twin already."""

    def own(rows: Rows) -> Rows:
        kept = rows.inputs.shape[2] - columns.from_the_graph
        return replace(rows, inputs=rows.inputs[:, :, :kept])

    problem = replace(problem, train=own(problem.train), validation=own(problem.validation))
    fits = []
    with torch_settings(len(problem.structure), problem.options):
        if SIMPLEST in changes:
            fits.append(fit_smoothing(replace(columns, routed_steps=0), problem))
        if LINEAR in changes:
            fits.append(fit_linear(columns.age, problem))
    outputs = [predictions(fit.part, problem.validation) for fit in fits]
    return [*outputs, changes[WITHOUT_GRAPH]] if WITHOUT_GRAPH in changes else outputs

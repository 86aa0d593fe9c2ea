"""What the graph adds to a forecast: each candidate against its twin without the graph."""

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
    blind = _without_graph(problem, columns, changes)
    pairs = [(changes[name], twin) for name, twin in blind.items() if name in changes]
    if not pairs:
        return None

    def gain(steps: int) -> float:
        """That of the best candidate which clearly gains."""
        errors = scorer.errors_at(slice(steps))
        scored = [[errors(each[..., :steps]) for each in pair] for pair in pairs]
        for ours, theirs in sorted(scored, key=lambda pair: pair[0].mean()):
            share = float(1 - ours.mean() / theirs.mean())
            if share > _NOTICEABLE and lead_over(ours, theirs, steps) > 1:
                return share
        return 0.0

    return GraphGain(first_step=gain(1), all_steps=gain(problem.train.targets.shape[2]))


def _without_graph(
    problem: Problem, columns: FeatureColumns, changes: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """The outputs of each candidate's twin. The closed forms are quick to fit again."""

    def own(rows: Rows) -> Rows:
        kept = rows.inputs.shape[2] - columns.from_the_graph
        return replace(rows, inputs=rows.inputs[:, :, :kept])

    problem = replace(problem, train=own(problem.train), validation=own(problem.validation))
    fits = {}
    with torch_settings(len(problem.structure), problem.options):
        if SIMPLEST in changes:
            fits[SIMPLEST] = fit_smoothing(replace(columns, routed_steps=0), problem)
        if LINEAR in changes:
            fits[LINEAR] = fit_linear(columns.age, problem)
    twins = {name: predictions(fit.part, problem.validation) for name, fit in fits.items()}
    if WITHOUT_GRAPH in changes:
        twins |= dict.fromkeys(WITH_GRAPH, changes[WITHOUT_GRAPH])
    return twins

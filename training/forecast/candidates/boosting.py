"""Gradient boosting of `TreeForecast`'s trees, towards the median."""

import torch
from torch import Tensor

from upriver.models.nn.forecast.trees import TreeForecast
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Fit
from upriver.training.forecast.candidates.widths import with_widths

_TREES, _DEPTH = 150, 4
_RATE = 0.12
# The length of a ramp, as a share of the range of the feature's bins.
_RAMP, _SHORTEST_RAMP = 0.2, 0.01
_MOST_NODES, _MOST_CASES = 64, 50_000
_BINS, _CASES_FOR_EDGES = 32, 10_000
_CASES_FOR_A_SPLIT = 4_000
_FEATURES_FOR_A_SPLIT = 20
# A leaf is drawn towards 0 as by this many cases.
_PRIOR_CASES = 20.0
# Errors below this share of the mean count as in least squares, which keeps the steps finite.
_SMALL_ERROR = 0.5


def trees_obstacle(problem: Problem) -> str | None:
    origins, nodes, _ = problem.train.inputs.shape
    if nodes > _MOST_NODES or origins * nodes > _MOST_CASES:
        return f"they help only with up to {_MOST_NODES} nodes and {_MOST_CASES:,} readings"
    return None


def fit_trees(age_column: int, problem: Problem) -> Fit:
    structure = problem.structure

    def fitted(rows: Rows) -> TreeForecast:
        sizes = {"trees": _TREES, "depth": _DEPTH, "horizon": rows.targets.shape[2]}
        part = TreeForecast(structure, **sizes, age_column=age_column)
        _boost(part, *(x.flatten(0, 1) for x in (rows.inputs, rows.targets, rows.weights)))
        return with_widths(part, rows)

    return Fit(fitted(problem.train), fitted)


def _boost(part: TreeForecast, features: Tensor, targets: Tensor, weights: Tensor) -> None:
    edges = _edges(features)
    bins = torch.searchsorted(edges, features.T.contiguous())
    errors = targets.clone()
    small = _SMALL_ERROR * (weights * errors.abs()).sum(dim=0) / weights.sum(dim=0).clamp(min=1e-6)
    small = small.clamp(min=1e-3)
    for tree, values in enumerate(part.leaves.unbind(dim=1)):
        curvature = weights / errors.abs().maximum(small)
        gradient = curvature * errors
        # The steps share a tree's splits. Each in turn counts most in choosing them.
        wanted = gradient.mean(dim=1) + gradient[:, tree % gradient.shape[1]]
        leaves = torch.zeros(len(errors), dtype=torch.int64)
        seen = torch.randint(len(errors), (min(len(errors) // 2 + 1, _CASES_FOR_A_SPLIT),))
        seen_bins, wanted = bins[:, seen], wanted[seen]
        for level in range(_DEPTH):
            column, edge = _best_split(seen_bins, leaves[seen], 1 << level, wanted)
            part.columns[level, tree], part.thresholds[level, tree] = column, edges[column, edge]
            leaves += (bins[column] > edge) * (1 << level)
        totals = torch.zeros_like(values).index_add_(0, leaves, curvature)
        values.index_add_(0, leaves, gradient).mul_(_RATE / (totals + _PRIOR_CASES / (2 * small)))
        errors -= values[leaves]
    ramps = (_RAMP * (edges[:, -1] - edges[:, 0])).clamp(min=_SHORTEST_RAMP)
    part.slopes = 1 / ramps[part.columns].unsqueeze(2)


def _edges(features: Tensor) -> Tensor:
    """`[features, bins - 1]`: halfway from a quantile to the next larger value."""
    ordered = features[:: len(features) // _CASES_FOR_EDGES + 1].T.contiguous().sort(dim=1).values
    quantiles = ordered[:, torch.arange(1, _BINS) * ordered.shape[1] // _BINS].contiguous()
    above = torch.searchsorted(ordered, quantiles + 1e-3, right=True)
    larger = torch.cat([ordered, ordered[:, -1:] + 1], dim=1).gather(1, above)
    return (quantiles + larger) / 2


def _best_split(bins: Tensor, leaves: Tensor, count: int, wanted: Tensor) -> tuple[int, int]:
    """The column and the edge that best split all `count` leaves at once, of a few columns."""
    columns = torch.randperm(len(bins))[:_FEATURES_FOR_A_SPLIT]
    cells = bins[columns] + _BINS * leaves

    def below(values: Tensor) -> Tensor:
        sums = torch.zeros(len(columns), count * _BINS)
        sums.scatter_add_(1, cells, values.expand_as(cells))
        return sums.view(-1, count, _BINS).cumsum(dim=2)

    gradients, cases = below(wanted), below(torch.ones(1))
    gains = gradients.square() / (cases + _PRIOR_CASES)
    gains += (gradients[:, :, -1:] - gradients).square() / (cases[:, :, -1:] - cases + _PRIOR_CASES)
    column, edge = divmod(int(gains.sum(dim=1)[:, :-1].argmax()), _BINS - 1)
    return int(columns[column]), edge

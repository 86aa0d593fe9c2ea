"""Fitting `Routing`, and deciding whether the graph gives it anything to go by."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from upriver.models.arrays import Doubles, Indices
from upriver.models.data.forecasts import carried_forward, steps_after, thinned
from upriver.models.graph.graph import Graph
from upriver.models.metrics import chance_difference
from upriver.models.nn.forecast.gaps import Gaps
from upriver.models.nn.forecast.routing import Routing
from upriver.training.core.batched_ridge import sparse_ridge, with_constant
from upriver.training.core.fitting import batches
from upriver.training.forecast.features.scaling import ChosenScale, mean_sizes
from upriver.training.forecast.history import ForecastHistory

_MOST_PREDICTORS = 5
_MOST_STEPS = 16
_FEWEST_LAGS, _MOST_LAGS = 12, 48
_ROWS_FOR_EACH_LAG = 3
# A delay is believed if its correlation is so many standard errors, and spreads over so many steps.
_SIGNIFICANT, _SPREAD = 6, 4
_EDGES_SAMPLED, _ROWS_SAMPLED = 256, 2_000
_MOST_ORIGINS, _FEWEST_ORIGINS, _CASES = 2_500, 200, 100_000
_FOLDS, _FOLDS_IF_LARGE, _LARGE = 4, 2, 1_000
# The nodes upstream must take this share off the error of a node's own past.
_WORTHWHILE = 0.04


@dataclass(frozen=True)
class Routes:
    """The rows are cut into folds, so that a row can be given weights that it had no part in."""

    routing: Routing
    without_fold: Tensor
    """`[folds, nodes, terms]`."""
    rows: int

    def weights_at(self, rows: Tensor) -> Tensor:
        return self.without_fold[rows * len(self.without_fold) // self.rows]


class RoutingFitter:
    def __init__(
        self, graph: Graph, history: ForecastHistory, scaling: ChosenScale, window: int | None
    ) -> None:
        self.history, self.scaling = history, scaling
        self.sizes = mean_sizes(history.series)
        self.predictors = _predictors(
            graph, self.sizes if scaling.logarithmic else np.ones(len(graph))
        )
        wanted = max(_FEWEST_LAGS, _longest_delay(graph, history) + _SPREAD)
        self.lags = min(wanted, len(history) // _ROWS_FOR_EACH_LAG, window or wanted)

    def if_worthwhile(self) -> Routes | None:
        """On all the rows, judged by the error one step ahead in their folds."""
        if self.predictors.shape[1] == 1 or self.lags < 2:
            return None
        routes, errors = self._fitted(len(self.history), self.predictors)
        _, own_errors = self._fitted(len(self.history), self.predictors[:, :1])
        least = max(_WORTHWHILE * own_errors.mean(), chance_difference(errors, own_errors) / 2)
        return routes if (own_errors - errors).mean() > least else None

    def fitted(self, rows: int) -> Routes:
        return self._fitted(rows, self.predictors)[0]

    def _fitted(self, rows: int, predictors: Tensor) -> tuple[Routes, Doubles]:
        """And the error at each origin, by the weights of the other folds."""
        nodes, each = predictors.shape
        routing = self._blank(predictors)
        most = min(_MOST_ORIGINS, max(_FEWEST_ORIGINS, _CASES // nodes))
        origins = thinned(np.arange(2, rows - 1), most)
        terms, changes = self._examples(routing, origins)
        count = _FOLDS if nodes <= _LARGE else _FOLDS_IF_LARGE
        folds = torch.as_tensor(origins) * count // rows
        # A node with fewer predictors has itself in the spare places.
        spare = (predictors == predictors[:, :1]) & (torch.arange(each) > 0)
        without, errors = torch.zeros(count, *routing.weights.shape), torch.zeros(len(origins))
        for batch in batches(nodes, len(origins) * each * self.lags):
            inputs = terms[:, predictors[batch]] * ~spare[batch, :, None]
            inputs = with_constant(inputs.flatten(2).transpose(0, 1))
            targets = changes[batch]
            routing.weights[batch] = sparse_ridge(inputs, targets)
            for fold, weights in enumerate(without):
                own = folds == fold
                weights[batch] = sparse_ridge(inputs[:, ~own], targets[:, ~own])
                misses = (inputs[:, own] @ weights[batch, :, None])[..., 0] - targets[:, own]
                errors[own] += misses.abs().nansum(dim=0)
        return Routes(routing, without, rows), errors.double().numpy(force=True)

    def _blank(self, predictors: Tensor) -> Routing:
        history, scale = self.history, self.scaling.scale
        steps = min(history.horizon, _MOST_STEPS)
        routing = Routing(
            len(predictors), predictors.shape[1], self.lags, steps, self.scaling.logarithmic
        )
        knee, unit = scale.knee[:, history.measurement], scale.unit[:, history.measurement]
        middle = torch.as_tensor(history.series).nanmean(dim=0).nan_to_num() / knee
        routing.predictors, routing.middle = predictors, middle.unsqueeze(1)
        routing.gain = (1 / (unit * (1 + middle.square()).sqrt())).unsqueeze(1)
        return routing

    def _examples(self, routing: Routing, origins: Indices) -> tuple[Tensor, Tensor]:
        """The terms, `[origins, nodes, lags]`, and the next changes, `[nodes, origins]`."""
        history, measurement = self.history, self.history.measurement
        knee = self.scaling.scale.knee[:, measurement, None]
        windows = history.windows(self.lags).take(origins)
        past = torch.as_tensor(windows.with_values(history.series[:, :, None])[:])[..., 0].mT / knee
        following = torch.as_tensor(steps_after(windows, 1, history.series)).mT / knee
        filled = Gaps(past).carry(past - routing.middle) + routing.middle
        return routing.terms(filled), ((following - past[:, :, -1:]) * routing.gain)[:, :, 0].T


def _predictors(graph: Graph, sizes: Doubles) -> Tensor:
    """`[nodes, predictors]`: each node, and then those that feed it most."""
    edges = abs(graph.adjacency()).tocoo()
    order = np.lexsort((-edges.data * sizes[edges.col], edges.row))
    fed, feeding = edges.row[order], edges.col[order]
    places = 1 + np.arange(len(fed)) - np.searchsorted(fed, fed)
    kept = places < _MOST_PREDICTORS
    predictors = np.arange(len(graph))[:, None].repeat(places[kept].max(initial=0) + 1, axis=1)
    predictors[fed[kept], places[kept]] = feeding[kept]
    return torch.as_tensor(predictors)


def _longest_delay(graph: Graph, history: ForecastHistory) -> int:
    """Over the edges, of the step at which changes at the two ends agree most."""
    edges = thinned(np.arange(len(graph.sources)), _EDGES_SAMPLED)
    latest = history.series[-_ROWS_SAMPLED:]

    def changes(nodes: Indices) -> Tensor:
        each = torch.as_tensor(carried_forward(latest[:, nodes])).diff(dim=0).nan_to_num()
        each = each / each.abs().amax(dim=0).clamp(min=1e-30)
        return normalize(each - each.mean(dim=0), dim=0)

    if not len(edges):
        return 0
    above, below = changes(graph.sources[edges]), changes(graph.targets[edges])
    delays = range(1, min(_MOST_LAGS - _SPREAD, len(latest) // _ROWS_FOR_EACH_LAG))
    best, place = torch.stack([(above[:-x] * below[x:]).sum(dim=0) for x in delays]).max(dim=0)
    return int(((place + 1) * (best > _SIGNIFICANT / len(latest) ** 0.5)).max())

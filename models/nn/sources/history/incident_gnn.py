"""The weights that score nodes, which all nodes and all measurements share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from upriver.models.nn.layers.node_scorer import NodeScorer
from upriver.models.nn.part import Part
from upriver.models.nn.sources.history.node_features import NODE_FEATURES
from upriver.models.nn.structure import Structure

# Added to a feature's spread, so that one which seldom varies is not magnified.
_LEAST_SPREAD = 0.3


class IncidentGnn(Part):
    """Maps node features to `[batch, nodes + 1]`: each node's score, then that of any incident.

    Args:
        features: how many describe one series.
    """

    kind = "series-gnn"
    own_mean: Tensor
    own_factor: Tensor
    series_mean: Tensor
    series_factor: Tensor

    def __init__(self, structure: Structure, *, features: int, width: int, layers: int) -> None:
        super().__init__(features=features, width=width, layers=layers)
        self.features = features
        self.embed, self.encode = nn.Linear(features, width), nn.Linear(width, width)
        self.shared = NodeScorer(structure, NODE_FEATURES + width, width, layers, outputs=2)
        for name, size in {"own": NODE_FEATURES, "series": features}.items():
            self.register_buffer(f"{name}_mean", torch.zeros(size))
            self.register_buffer(f"{name}_factor", torch.ones(size))

    def standardise(self, features: Tensor) -> None:
        """Centre and scale the features as in this sample, which makes learning quicker."""
        own, weights, series = self._split(features.float())
        for mean, factor, values in (
            (self.own_mean, self.own_factor, own.flatten(0, 1)),
            (self.series_mean, self.series_factor, series[weights[..., 0] > 0]),
        ):
            mean[:] = values.mean(dim=0).nan_to_num()
            factor[:] = 1 / (_LEAST_SPREAD + (values - mean).square().mean(0).sqrt().nan_to_num())

    def forward(self, features: Tensor) -> Tensor:
        own, weights, series = self._split(features.transpose(0, 1).float())
        # It is cheaper to standardise the layer's weights than the features.
        factors = self.embed.weight * self.series_factor
        embedded = linear(series, factors, self.embed.bias - factors @ self.series_mean)
        encoded = self.encode(embedded.relu()).relu() * weights
        pooled = encoded.max(dim=2).values if encoded.shape[2] > 1 else encoded.squeeze(2)
        described = torch.cat([(own - self.own_mean) * self.own_factor, pooled], dim=2)
        scores, evidence = self.shared(described, own[..., :1]).transpose(0, 1).unbind(dim=2)
        # A sum over the nodes would drown one node's evidence in a large graph.
        return torch.cat([scores, evidence.amax(dim=1, keepdim=True)], dim=1)

    def _split(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The nodes' own, then their series' weights and features, with an axis for the series."""
        own, series = features[..., :NODE_FEATURES], features[..., NODE_FEATURES:]
        series = series.unflatten(2, (-1, 1 + self.features))
        return own, series[..., :1], series[..., 1:]

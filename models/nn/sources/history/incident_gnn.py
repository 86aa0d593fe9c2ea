"""The weights that score nodes, which all nodes and all measurements share."""

import torch
from torch import Tensor, nn

from upriver.models.nn.layers.node_scorer import NodeScorer
from upriver.models.nn.part import Part
from upriver.models.nn.sources.history.node_features import NODE_FEATURES
from upriver.models.nn.structure import Structure


class IncidentGnn(Part):
    """Maps node features to `[batch, nodes + 1]`: each node's score, then that of any incident.

    Args:
        features: how many describe one series.
    """

    kind = "series-gnn"

    def __init__(self, structure: Structure, *, features: int, width: int, layers: int) -> None:
        super().__init__(features=features, width=width, layers=layers)
        self.features = features
        # A series' weight comes first, and has multiplied its features, so it serves as the bias.
        self.encode = nn.Linear(1 + features, 2 * width, bias=False)
        self.shared = NodeScorer(structure, NODE_FEATURES + 2 * width, width, layers, outputs=2)

    def forward(self, features: Tensor) -> Tensor:
        features = features.transpose(0, 1).float()
        own, series = features[..., :NODE_FEATURES], features[..., NODE_FEATURES:]
        encoded = self.encode(series.unflatten(2, (-1, 1 + self.features)))
        described = torch.cat([own, encoded.max(dim=2).values.relu()], dim=2)
        scores, evidence = self.shared(described, own[..., :1]).transpose(0, 1).unbind(dim=2)
        # A sum over the nodes would drown one node's evidence in a large graph.
        return torch.cat([scores, evidence.amax(dim=1, keepdim=True)], dim=1)

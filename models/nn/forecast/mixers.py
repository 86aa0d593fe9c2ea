"""Learned graph layers, which mix the nodes' signals. Each takes `[batch, nodes, features]`."""

import torch
from torch import Tensor, nn

from upriver.models.nn.dcn import Dcn
from upriver.models.nn.structure import Structure

_RANK = 8
_GRAPHS = 2
# The standard deviations of the first weights.
_LOW_RANK_START, _FULL_START = 0.3, 0.02


class FlowWeightedDcn(nn.Module):
    """A DCN in which a parent counts by its share of its child's `flow`.

    Relative changes add up in those shares. Scaling by the flow before and after turns the graph's
    own operator into that one, since a ReLU without a bias commutes with the scaling.
    """

    flow: Tensor

    def __init__(self, structure: Structure, features: int, layers: int) -> None:
        super().__init__()
        self.outputs = features
        self.dcn = Dcn(structure, features=[features] * (layers + 1))
        for name, parameter in self.dcn.named_parameters():
            parameter.requires_grad_(not name.endswith("bias"))
        self.register_buffer("flow", torch.ones(len(structure), 1))

    def forward(self, signals: Tensor) -> Tensor:
        mixed: Tensor = self.dcn(signals * self.flow) / self.flow
        return mixed


class LearnedMeans(nn.Module):
    """Means over learned, directed graphs of low rank, which owe nothing to the given one."""

    def __init__(self, structure: Structure, features: int) -> None:
        super().__init__()
        self.outputs = _GRAPHS * features
        self.receivers = nn.Parameter(_LOW_RANK_START * torch.randn(len(structure), _GRAPHS, _RANK))
        self.senders = nn.Parameter(_LOW_RANK_START * torch.randn(_RANK, len(structure)))

    def forward(self, signals: Tensor) -> Tensor:
        weights = (self.receivers.flatten(0, 1) @ self.senders).softmax(dim=1)
        return _over_graphs(weights, signals)


class LearnedSums(nn.Module):
    """Sums over learned graphs with a free, signed weight for each pair. It needs many rows."""

    def __init__(self, structure: Structure, features: int) -> None:
        super().__init__()
        self.outputs = _GRAPHS * features
        self.weights = nn.Parameter(
            _FULL_START * torch.randn(_GRAPHS * len(structure), len(structure))
        )

    def forward(self, signals: Tensor) -> Tensor:
        return _over_graphs(self.weights, signals)


def _over_graphs(weights: Tensor, signals: Tensor) -> Tensor:
    mixed: Tensor = (signals.mT @ weights.T).mT.unflatten(1, (-1, _GRAPHS))
    return mixed.flatten(2)

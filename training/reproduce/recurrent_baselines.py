"""Two networks that visit a DAG in order, and update each node from its parents with a GRU."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from upriver.models.graph.graph import Graph
from upriver.models.graph.order import levels
from upriver.models.graph.reach import links
from upriver.models.nn.part import Part

_WIDTH = 32


class _InOrder(Part):
    """Each level is one step. Features are `[nodes, batch, features]`, level after level."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        depths = levels(graph)
        order = np.argsort(depths, kind="stable")
        self.order, self.sizes = torch.tensor(order), np.bincount(depths).tolist()
        parents = torch.tensor(links(graph).toarray()[order][:, order], dtype=torch.float32)
        self.parents = parents.split(self.sizes)

    def sweep(
        self,
        features: Tensor,
        cell: nn.GRUCell,
        send: Callable[[Tensor], Tensor],
        receive: Callable[[Tensor], Tensor] = lambda total: total,
    ) -> Tensor:
        """`h_v = GRU(features_v, receive(Σ_parents send(h_u)))`. A root starts from zero."""
        states: list[Tensor] = []
        sent: list[Tensor] = []
        for parents, inputs in zip(self.parents, features.split(self.sizes), strict=True):
            heard = None
            if sent:
                earlier = torch.cat(sent)
                total = torch.tensordot(parents[:, : len(earlier)], earlier, dims=1)
                heard = receive(total).flatten(0, 1)
            states.append(cell(inputs.flatten(0, 1), heard).view(len(inputs), -1, _WIDTH))
            sent.append(send(states[-1]))
        return torch.cat(states)

    def arranged(self, signal: Tensor) -> Tensor:
        return signal.T[self.order].unsqueeze(2)

    def restored(self, features: Tensor) -> Tensor:
        return features.squeeze(2)[self.order.argsort()].T


class DvaeEncoder(_InOrder):
    """The encoder of Zhang et al., "D-VAE" (2019): a gated sum of the parents' states."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.cell = nn.GRUCell(1, _WIDTH)
        self.gated = nn.Sequential(nn.Linear(_WIDTH, 2 * _WIDTH), nn.GLU())
        self.output = nn.Linear(_WIDTH, 1)

    def forward(self, signal: Tensor) -> Tensor:
        return self.restored(self.output(self.sweep(self.arranged(signal), self.cell, self.gated)))


class Dagnn(_InOrder):
    """DAGNN of Thost and Chen (2021): two layers of attention to the parents' new states.

    The attention's term for the listening node is the same for all its parents, and so cancels.
    """

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.cells = [nn.GRUCell(1, _WIDTH), nn.GRUCell(_WIDTH, _WIDTH)]
        self.stack = nn.ModuleList(self.cells)
        self.keys = nn.Parameter(torch.randn(len(self.cells), _WIDTH, 1) / _WIDTH**0.5)
        self.output = nn.Linear(1 + len(self.cells) * _WIDTH, 1)

    def forward(self, signal: Tensor) -> Tensor:
        layers = [self.arranged(signal)]
        for cell, key in zip(self.cells, self.keys, strict=True):

            def send(states: Tensor, key: Tensor = key) -> Tensor:
                return (states @ key).exp() * nn.functional.pad(states, (0, 1), value=1)

            layers.append(self.sweep(layers[-1], cell, send, _normalised))
        return self.restored(self.output(torch.cat(layers, dim=2)))


def _normalised(total: Tensor) -> Tensor:
    """The last feature has summed the attention itself, which completes the softmax."""
    states, attention = torch.split(total, _WIDTH, dim=2)
    return states / attention


RECURRENT: dict[str, Callable[[Graph], Part]] = {"DAGNN": Dagnn, "D-VAE": DvaeEncoder}

"""A network whose weights are shared by all nodes, so it can score one that never was a source."""

import torch
from torch import Tensor, nn

from upriver.models.nn.operators.relatives import Relatives
from upriver.models.nn.structure import Structure

# About 50 relatives. Capped, so that a hub looks like those of the subgraph that trained it.
_LARGEST_LOG_COUNT = 4


class NodeScorer(nn.Module):
    """Maps `[nodes, batch, inputs]` to `[nodes, batch, outputs]`, on any graph.

    Each layer passes messages: a node sums them over each kind of relative, and takes their maximum
    over the whole graph. Its `state_dict` fits any other graph that is as directed or undirected.
    """

    log_counts: Tensor

    def __init__(
        self, structure: Structure, inputs: int, width: int, layers: int, outputs: int = 1
    ) -> None:
        super().__init__()
        self.relatives = Relatives(structure)
        counts = torch.tensor(self.relatives.counts, dtype=torch.float32)
        log_counts = counts.log1p().clamp(max=_LARGEST_LOG_COUNT)
        self.register_buffer("log_counts", log_counts.unsqueeze(1), persistent=False)
        self.embed = nn.Linear(inputs, width)
        self.embed_counts = nn.Linear(len(self.relatives), width, bias=False)
        self.layers = nn.ModuleList(
            _MessagePassing(width, len(self.relatives)) for _ in range(layers)
        )
        self.readout = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs))

    def forward(self, features: Tensor, linked: Tensor | float = 1.0) -> Tensor:
        """`linked`, `[nodes, batch, 1]`, is 0 at a node whose edges do not count."""
        hidden = (self.embed(features) + self.embed_counts(self.log_counts) * linked).relu()
        for layer in self.layers:
            hidden = layer(hidden, self.relatives, linked)
        scores: Tensor = self.readout(hidden)
        return scores


class _MessagePassing(nn.Module):
    def __init__(self, width: int, kinds: int) -> None:
        super().__init__()
        self.size = max(1, width // 4)
        self.message = nn.Linear(width, (kinds + 1) * self.size)
        self.aggregate = nn.Linear((kinds + 1) * self.size, width, bias=False)
        self.update = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, hidden: Tensor, relatives: Relatives, linked: Tensor | float) -> Tensor:
        sizes = [self.size, len(relatives) * self.size]
        broadcast, messages = self.message(hidden).relu().split(sizes, dim=2)
        pairs = zip(relatives.sums, (messages * linked).split(self.size, dim=2), strict=True)
        weights = relatives.weights.T.repeat_interleave(self.size, dim=1).unsqueeze(1)
        sums = torch.cat([total(message) for total, message in pairs], dim=2) * weights * linked
        largest = broadcast.amax(dim=0, keepdim=True).expand_as(broadcast)
        change = self.update(hidden) + self.aggregate(torch.cat([sums, largest], dim=2))
        updated: Tensor = self.norm(hidden + change.relu())
        return updated

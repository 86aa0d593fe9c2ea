"""The classical centres of the nodes that a spread has reached."""

import torch
from torch import Tensor, nn

from upriver.models.graph.graph import Graph
from upriver.models.nn.sources.simulated.landmarks import LandmarkDistances, Landmarks

_LANDMARKS = 16
# A report may have been missed, so a few walks get through a node that reads 0.
_LEAST_PASSABLE = 0.05
# What a difference of 1 in a mean distance is worth, roughly, in nats.
_SUM_NATS = 5.0


class Centres(nn.Module):
    """How central each node is among those that were reached. Higher is likelier to be the source.

    The Jordan centre has the nearest farthest node. The distance centre has the least sum of
    distances, and on a tree is the rumour centre (Shah and Zaman, 2011). Both are taken in hops
    and in effective distance, whose spread is a third estimator. Hops are counted inside the spread
    only, since it leaves a trace wherever it passes.
    """

    def __init__(self, graph: Graph, steps: int) -> None:
        super().__init__()
        self.landmarks = Landmarks(len(graph), _LANDMARKS)
        self.distances = LandmarkDistances(graph, steps)

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded readings to `[nodes, batch, 6]`."""
        reached = (2 * signal).clamp(0, 1)
        passable = torch.where(signal < 0, 1.0, reached.sqrt().clamp(min=_LEAST_PASSABLE))
        landmarks = self.landmarks(reached)
        weights = reached.gather(1, landmarks)
        total = weights.sum(dim=1, keepdim=True).clamp(min=1e-6)
        is_open = signal.abs().sign().T.unsqueeze(2)
        hops = self.distances.hops(landmarks, is_open)
        effective = self.distances.effective(landmarks, passable.T.unsqueeze(2))
        distances = torch.stack([hops, effective], dim=2)
        weights, shares = weights.unsqueeze(1), (weights / total).unsqueeze(1)
        farthest, mean = (distances * weights).amax(dim=3), (distances * shares).sum(dim=3)
        variance = ((distances - mean.unsqueeze(3)).square() * shares).sum(dim=3)
        return -torch.cat([farthest, _SUM_NATS * mean, _SUM_NATS * (variance + 0.01).sqrt()], dim=2)

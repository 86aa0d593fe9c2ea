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

    nats: Tensor

    def __init__(self, graph: Graph, steps: int) -> None:
        super().__init__()
        self.landmarks = Landmarks(len(graph), _LANDMARKS)
        self.distances = LandmarkDistances(graph, steps)
        self.register_buffer("nats", torch.tensor([1, _SUM_NATS, _SUM_NATS] * 3), persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded readings to `[nodes, batch, 9]`."""
        reached = (2 * signal).clamp(0, 1)
        passable = torch.where(signal < 0, 1.0, reached.sqrt().clamp(min=_LEAST_PASSABLE))
        is_open = signal.abs().sign().T.unsqueeze(2)
        landmarks = self.landmarks(reached)
        weights = reached.gather(1, landmarks)
        in_hops = _summaries(self.distances.hops(landmarks, is_open), weights)
        effective = self.distances.effective(landmarks, passable.T.unsqueeze(2))

        # An even sample of a large spread misses the few far nodes that decide its Jordan centre.
        outermost = self.landmarks(reached * (in_hops[:, :, 1].T + 1) / (self.distances.steps + 2))
        to_the_edge = _summaries(
            self.distances.hops(outermost, is_open), reached.gather(1, outermost)
        )
        farthest = torch.maximum(in_hops[:, :, :1], to_the_edge[:, :, :1])
        summaries = farthest, to_the_edge[:, :, 1:], in_hops, _summaries(effective, weights)
        return -self.nats * torch.cat(summaries, dim=2)


def _summaries(distances: Tensor, weights: Tensor) -> Tensor:
    """The largest, the mean and the deviation of each node's distances to the landmarks."""
    shares = weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-6)
    farthest, mean = (distances * weights).amax(dim=2), (distances * shares).sum(dim=2)
    variance = ((distances - mean.unsqueeze(2)).square() * shares).sum(dim=2)
    return torch.stack([farthest, mean, (variance + 0.01).sqrt()], dim=2)

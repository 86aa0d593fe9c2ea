"""The classical estimators of a source from one snapshot."""

from dataclasses import replace

import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from upriver.models.graph.graph import Graph
from upriver.models.graph.reach import links
from upriver.models.nn.operators.matrix import MatrixProduct
from upriver.models.nn.operators.shift_matrices import SHIFTS
from upriver.models.nn.sources.simulated.landmarks import Landmarks, WalksToLandmarks
from upriver.models.nn.sources.walks import conductances

_LANDMARKS = 16
_EXPOSURE_STEPS = 1, 3, 7
_PROPAGATION_ROUNDS, _PROPAGATED_SHARE = 4, 0.5
# A report may have been missed, so a few walks get through a node that reads 0.
_LEAST_PASSABLE = 0.05
# What a difference of 1 in each estimator is worth, roughly, in nats.
_LABEL_NATS, _SUM_NATS = 10.0, 5.0


class LabelPropagation(nn.Module):
    """LPSI (Wang and others, 2017): each node's settled label, and its lead over its neighbours."""

    width = 2

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        neighbours = links(replace(graph, directed=False)).sign()
        self.smoothing = MatrixProduct(_PROPAGATED_SHARE * SHIFTS["symmetric"](neighbours))
        self.averaging = MatrixProduct(SHIFTS["averaging"](neighbours))

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded readings to `[nodes, batch, width]`."""
        labels = torch.where(signal < 0, 0.0, signal - 0.5).T.unsqueeze(2)
        settled = labels
        for _ in range(_PROPAGATION_ROUNDS):
            settled = labels + self.smoothing(settled)
        return _LABEL_NATS * torch.cat([settled, settled - self.averaging(settled)], dim=2)


class Exposure(nn.Module):
    """How much of the spread's edge lies near each node, along walks that stay inside the spread.

    A node that still has healthy neighbours was reached late, and so is far from the source. The
    chance of staying inside tends to NetSleuth's eigenvector (Prakash and others, 2012).
    """

    width = 3 * (1 + len(_EXPOSURE_STEPS))
    degrees: Tensor

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        children = csr_array(conductances(graph).T)
        self.averaging = MatrixProduct(SHIFTS["averaging"](children))
        degrees = torch.tensor(children.sum(axis=1) / (children.sum() or 1) * len(graph)).float()
        self.register_buffer("degrees", degrees[:, None, None], persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded readings to `[nodes, batch, width]`: logs of ratios to the spread's mean."""
        readings = signal.T.unsqueeze(2)
        inside = torch.where(readings < 0, 0.5, (2 * readings).clamp(max=1))
        edge = inside * self.averaging(1 - inside)
        values = torch.cat([inside, edge, edge * self.degrees], dim=2)
        kept = [values]
        for step in range(1, _EXPOSURE_STEPS[-1] + 1):
            values = inside * (self.averaging(values) + values) / 2
            if step in _EXPOSURE_STEPS:
                kept.append(values)
        values = torch.cat(kept, dim=2)
        mean = (values * inside).sum(dim=0) / (inside.sum(dim=0) + 1e-6)
        return (values / (mean + 1e-6) + 0.1).log()


class Centres(nn.Module):
    """How central each node is among those that were reached. Higher is likelier to be the source.

    The Jordan centre has the nearest farthest node. The distance centre has the least sum of
    distances, and on a tree is the rumour centre (Shah and Zaman, 2011). Both are taken in hops
    and in effective distance, whose spread is a third estimator.
    """

    width = 6

    def __init__(self, graph: Graph, steps: int) -> None:
        super().__init__()
        self.landmarks = Landmarks(len(graph), _LANDMARKS)
        self.walks = WalksToLandmarks(graph, steps)

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded readings to `[nodes, batch, width]`."""
        reached = (2 * signal).clamp(0, 1)
        passable = torch.where(signal < 0, 1.0, reached.sqrt().clamp(min=_LEAST_PASSABLE))
        landmarks = self.landmarks(reached)
        weights = reached.gather(1, landmarks)
        total = weights.sum(dim=1, keepdim=True).clamp(min=1e-6)
        distances = torch.stack(self.walks(landmarks, passable.T.unsqueeze(2)), dim=2)
        weights, shares = weights.unsqueeze(1), (weights / total).unsqueeze(1)
        farthest, mean = (distances * weights).amax(dim=3), (distances * shares).sum(dim=3)
        variance = ((distances - mean.unsqueeze(3)).square() * shares).sum(dim=3)
        return -torch.cat([farthest, _SUM_NATS * mean, _SUM_NATS * (variance + 0.01).sqrt()], dim=2)

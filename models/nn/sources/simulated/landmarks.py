"""A few nodes that stand for a whole spread, so that distances to it cost little."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from upriver.models.graph.graph import Graph
from upriver.models.nn.operators.matrix import MatrixProduct
from upriver.models.nn.operators.shift_matrices import SHIFTS
from upriver.models.nn.sources.walks import conductances

# Readings are compared at this many levels, so that rounding seldom changes the choice.
_LEVELS = 4093.0
_GOLDEN_RATIO = (1 + 5**0.5) / 2
# The chance that a walk goes on for another step.
_PERSISTENCE = 0.5
_FAINTEST = 1e-30


class Landmarks(nn.Module):
    """Chooses the `count` highest nodes of each row. Ties are broken evenly over the graph."""

    order: Tensor

    def __init__(self, nodes: int, count: int) -> None:
        super().__init__()
        self.count = min(count, nodes)
        order = (np.arange(nodes) * _GOLDEN_RATIO % 1).argsort().argsort()
        self.register_buffer("order", torch.as_tensor(order), persistent=False)

    def forward(self, heights: Tensor) -> Tensor:
        """From `[batch, nodes]`, at most 1 in size, to positions, `[batch, count]`."""
        keys = (heights * _LEVELS).floor().long() * len(self.order) + self.order
        return keys.topk(self.count, dim=1).indices


class LandmarkDistances(nn.Module):
    """How far each node is from each landmark, in hops and by effective distance.

    The effective distance is minus the log of how often a random walk gets there (Brockmann and
    Helbing, 2013; Iannelli and others, 2017). Each of the `steps` is one sparse product.
    """

    positions: Tensor

    def __init__(self, graph: Graph, steps: int) -> None:
        super().__init__()
        self.steps = steps
        children = csr_array(conductances(graph).T)
        self.step = MatrixProduct(_PERSISTENCE * SHIFTS["averaging"](children))
        self.register_buffer("positions", torch.arange(len(graph))[:, None, None], persistent=False)

    def hops(self, landmarks: Tensor, is_open: Tensor | float = 1.0) -> Tensor:
        """`[nodes, batch, landmarks]`, along paths that leave only the nodes that are open."""
        near = count = (self.positions == landmarks).float()
        for _ in range(self.steps):
            near = (near + is_open * self.step(near)).sign()
            count = count + near
        return self.steps + 1 - count

    def effective(self, landmarks: Tensor, passable: Tensor | float = 1.0) -> Tensor:
        """The same, where only the share `passable` of the walks leave a node."""
        visits = starts = (self.positions == landmarks).float()
        for _ in range(self.steps):
            visits = starts + passable * self.step(visits)
        return -visits.clamp(min=_FAINTEST).log()

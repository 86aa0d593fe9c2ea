"""Readings as each node sees them, near and far."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import torch
from scipy.sparse import csr_array, eye_array
from torch import Tensor, nn

from upriver.models.graph.graph import Graph
from upriver.models.graph.reach import Matrix, links
from upriver.models.nn.operators.matrix import MatrixProduct
from upriver.models.nn.operators.shift_matrices import SHIFTS

MOST_WALKS = 6
_MOST_WORK = 2e7
_MOST_ENTRIES = 300_000
_FAINT = 1e-3
# As a share of the mean degree, so that a node with no edge has a finite log.
_LEAST_DEGREE = 0.05


class WalkViews(nn.Module):
    """Each node's reading, and its averages over ever longer random walks, up and downstream.

    Args:
        reach: the most lengths of walk to use.
    """

    degrees: Tensor
    norms: Tensor

    def __init__(self, graph: Graph, reach: int) -> None:
        super().__init__()
        parents = conductances(graph)
        directions = [parents, csr_array(parents.T)] if graph.directed else [parents]
        lengths = list(islice(zip(*map(_walks, directions), strict=False), reach))
        self.reach, self.directions = len(lengths), len(directions)
        self.walks = nn.ModuleList(map(MatrixProduct, chain(*lengths)))
        self.width = 2 * 3 * (len(self.walks) + 2) + len(directions)
        degrees = np.array([direction @ np.ones(len(graph)) for direction in directions]).T
        degrees = np.log(degrees / (degrees.mean() or 1) + _LEAST_DEGREE)[:, None]
        self.register_buffer("degrees", torch.tensor(degrees).float(), persistent=False)
        norms = np.sqrt([walks[-1].power(2).sum(axis=1) for walks in lengths]).T[:, None]
        self.register_buffer("norms", torch.tensor(norms).float() + 1e-9, persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        """From `[batch, nodes]` to `[nodes, batch, 3 × views]`, beginning with the node's own."""
        above, below = signal.T.relu(), (-signal.T).relu()
        own = torch.stack([above, log_scale(above), 1 - below], dim=2)
        overall = own.mean(dim=0, keepdim=True).expand_as(own)
        return torch.cat([own, overall, *(walk(own) for walk in self.walks)], dim=2)

    def features(self, views: Tensor) -> Tensor:
        """`[nodes, batch, width]`, in units of about 1."""
        degrees = self.degrees.expand(-1, views.shape[1], -1)
        return torch.cat([2 * views, 2 * log_scale(views), degrees], dim=2)

    def matches(self, views: Tensor) -> Tensor:
        """The matched filter: the cosine of the readings and each walk downstream from a node."""
        values, seen = views[:, :, :1], views[:, :, 2:3]
        first, step = 3 * (1 + self.directions), 3 * self.directions
        averages, shares_seen = views[:, :, first::step], views[:, :, first + 2 :: step]
        size = (values.square() * seen).sum(dim=0, keepdim=True).sqrt()
        return (averages / (self.norms * size * shares_seen.sqrt() + 1e-6)).clamp(max=1.5)


class NeighbourFiller(nn.Module):
    """In `[nodes, batch]`, gives an unobserved node the mean of its observed neighbours, or 0."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.neighbours = MatrixProduct(links(replace(graph, directed=False)))

    def forward(self, readings: Tensor) -> Tensor:
        known = torch.stack([readings.relu(), (readings >= 0).float()], dim=2)
        total, count = self.neighbours(known).unbind(dim=2)
        return torch.where(readings < 0, total / count.clamp(min=1), readings)


def conductances(graph: Graph) -> Matrix:
    """Row i holds the sizes of the edges into i."""
    return replace(graph, weights=np.abs(graph.weights)).adjacency()


def log_scale(values: Tensor) -> Tensor:
    """On a log scale, where the edge of a spread shows as well as its peak. It keeps 0 and 1."""
    return (values.abs() / _FAINT + 1).log() / float(np.log(1 / _FAINT + 1))


def _walks(edges: Matrix) -> Iterator[Matrix]:
    """Lazy random walks of 1, 2, 4, ... steps, for as long as they stay affordable."""
    walk = (SHIFTS["averaging"](edges) + eye_array(edges.shape[0], format="csr")) * 0.5
    while True:
        yield walk
        if np.diff(walk.indptr)[walk.indices].sum() > _MOST_WORK:
            return
        walk = walk @ walk
        walk.data[walk.data < _FAINT**1.5] = 0
        walk.eliminate_zeros()
        if walk.nnz > _MOST_ENTRIES:
            return

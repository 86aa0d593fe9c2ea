"""Which nodes can affect which. Every search costs in proportion to nodes plus edges."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from scipy.sparse import csgraph, csr_array

from upriver.models.arrays import Indices, Mask
from upriver.models.graph.graph import Graph

Matrix: TypeAlias = "csr_array[np.float64]"


def links(graph: Graph) -> Matrix:
    """Row i lists the parents of i. Weights are dropped, so an edge of weight 0 still counts."""
    return replace(graph, weights=np.ones_like(graph.weights)).adjacency()


def upstream_of(parents: Matrix, nodes: int | Indices) -> Mask:
    """One node or several, and their ancestors, given `links(graph)`."""
    if np.ndim(nodes):
        return np.isfinite(csgraph.dijkstra(parents, indices=np.unique(nodes), min_only=True))
    found = np.zeros(parents.shape[0], dtype=np.bool_)
    found[csgraph.breadth_first_order(parents, int(nodes), return_predecessors=False)] = True
    return found


def reach_of(graph: Graph, nodes: Sequence[int]) -> Mask:
    """`R[:, nodes]`: each column marks one of the nodes and its ancestors."""
    parents = links(graph)
    return np.stack([upstream_of(parents, node) for node in nodes], axis=1)


def shortest_path(graph: Graph, start: int, end: int) -> list[int]:
    """The nodes from `start` to `end` along the fewest edges; empty where there is no way."""
    _, next_step = csgraph.breadth_first_order(links(graph), end)
    if start != end and next_step[start] < 0:
        return []
    path = [start]
    while path[-1] != end:
        path.append(int(next_step[path[-1]]))
    return path

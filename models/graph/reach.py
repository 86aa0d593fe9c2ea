"""Which nodes can affect which. Every search costs in proportion to nodes plus edges."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csgraph, csr_array

from upriver.models.arrays import Mask
from upriver.models.graph.graph import Graph


def links(graph: Graph) -> "csr_array[np.float64]":
    """Row i lists the parents of i. Weights are dropped, so an edge of weight 0 still counts."""
    return replace(graph, weights=np.ones_like(graph.weights)).adjacency()


def upstream_of(parents: "csr_array[np.float64]", node: int) -> Mask:
    """The node and its ancestors, given `links(graph)`."""
    found = np.zeros(parents.shape[0], dtype=np.bool_)
    found[csgraph.breadth_first_order(parents, node, return_predecessors=False)] = True
    return found


def shortest_path(graph: Graph, start: int, end: int) -> list[int]:
    """The nodes from `start` to `end` along the fewest edges; empty where there is no way."""
    _, next_step = csgraph.breadth_first_order(links(graph), end)
    if start != end and next_step[start] < 0:
        return []
    path = [start]
    while path[-1] != end:
        path.append(int(next_step[path[-1]]))
    return path

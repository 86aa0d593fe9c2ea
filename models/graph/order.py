"""Cycles, and the upstream-to-downstream order of a graph that has none."""

import numpy as np
from scipy.sparse import csgraph, csr_array

from upriver.models.arrays import Indices
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph
from upriver.models.graph.reach import links, shortest_path


def strong_components(graph: Graph) -> Indices:
    """A label for each node, shared by the nodes that can reach one another."""
    _, labels = csgraph.connected_components(links(graph), connection="strong")
    return labels.astype(np.int64)


def find_cycle(graph: Graph) -> list[str] | None:
    """One cycle as `[a, b, ..., a]`, or None. An undirected edge is a cycle of two.

    >>> find_cycle(Graph.from_edges([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")]))
    ['a', 'b', 'c', 'a']
    """
    labels = strong_components(graph)
    on_cycle = np.flatnonzero(labels[graph.sources] == labels[graph.targets])
    if not len(on_cycle):
        return None
    source, target = int(graph.sources[on_cycle[0]]), int(graph.targets[on_cycle[0]])
    return [graph.nodes[node] for node in (source, *shortest_path(graph, target, source))]


def describe_cycle(cycle: list[str], most: int = 12) -> str:
    return " → ".join(cycle if len(cycle) <= most else [*cycle[: most - 2], "...", *cycle[-2:]])


def require_acyclic(graph: Graph) -> None:
    if cycle := find_cycle(graph):
        kind = "has a cycle" if graph.directed else "is undirected, so each edge is a cycle"
        raise InputError(f"the graph {kind}: {describe_cycle(cycle)}")


def levels(graph: Graph) -> Indices:
    """Each node's distance from the roots along the longest path. Edges lead to higher levels.

    >>> levels(Graph.from_edges([("a", "b"), ("b", "c"), ("a", "c")])).tolist()
    [0, 1, 2]
    """
    require_acyclic(graph)
    # SciPy numbers components as its search finishes them, which is a topological order.
    rank = strong_components(graph)
    gaps = rank[graph.targets] - rank[graph.sources]
    if (gaps <= 0).any():
        raise RuntimeError("SciPy no longer numbers strong components in topological order")
    # With an edge costing 2·gap - 1, a path from `start` costs 2·(rank + 1) less one for each
    # edge on it, so Dijkstra's cheapest path is the longest, and no Python loop runs per level.
    start, everyone = len(graph), np.arange(len(graph))
    costs = csr_array(
        (
            np.r_[2.0 * gaps - 1, 2.0 * (rank + 1)],
            (np.r_[graph.sources, np.full(start, start)], np.r_[graph.targets, everyone]),
        ),
        shape=(start + 1, start + 1),
    )
    cheapest = csgraph.dijkstra(costs, indices=[start], min_only=True)[:start]
    return 2 * (rank + 1) - cheapest.astype(np.int64)

"""The shape of a graph, in a few numbers and names."""

from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
from scipy.sparse import csgraph

from upriver.models.graph.graph import Graph
from upriver.models.graph.order import find_cycle, levels, strong_components
from upriver.models.graph.reach import links


@dataclass(frozen=True)
class Summary:
    nodes: int
    edges: int
    directed: bool
    acyclic: bool
    """A self-loop is a cycle, and so is an undirected edge."""
    weighted: bool
    self_loops: int
    isolated: int
    components: int
    roots: list[str]
    """Nodes with children and no parents. An undirected graph has none."""
    sinks: list[str]
    depth: int | None
    """The edges on the longest path, where there is no cycle other than self-loops."""
    nodes_on_cycles: int
    cycle: list[str] | None
    """One cycle through several nodes of a directed graph."""

    @classmethod
    def of(cls, graph: Graph) -> Self:
        plain = graph.without_self_loops()
        size, self_loops = len(graph), len(graph.sources) - len(plain.sources)
        affects = np.bincount(plain.sources, minlength=size) > 0
        affected = np.bincount(plain.targets, minlength=size) > 0
        cycle = find_cycle(plain)
        groups = np.bincount(strong_components(plain)) if cycle else np.ones(1)
        return cls(
            nodes=size,
            edges=len(graph.sources),
            directed=graph.directed,
            acyclic=not cycle and not self_loops,
            weighted=bool((graph.weights != 1).any()),
            self_loops=self_loops,
            isolated=size - len(np.union1d(graph.sources, graph.targets)),
            components=int(csgraph.connected_components(links(graph), directed=False)[0]),
            roots=list(compress(graph.nodes, affects & ~affected & graph.directed)),
            sinks=list(compress(graph.nodes, affected & ~affects & graph.directed)),
            depth=None if cycle else int(levels(plain).max()),
            nodes_on_cycles=int(groups[groups > 1].sum()),
            cycle=cycle if graph.directed else None,
        )

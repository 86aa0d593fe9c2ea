"""A piece of a large graph. The weights are shared by all nodes, so a piece can teach them."""

from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csgraph

from upriver.models.arrays import Indices
from upriver.models.graph.graph import Graph
from upriver.models.graph.reach import links
from upriver.models.nn.structure import Structure
from upriver.training.incidents.lessons import Course

_MOST_NODES = 128
_NEIGHBOURHOOD = 32


def affordable(course: Course) -> Course:
    """The course on a few neighbourhoods: of labelled sources, then of nodes that have readings."""
    graph = course.structure.graph
    if len(graph) <= _MOST_NODES:
        return course
    appeal = torch.rand(len(graph)) + ~course.history.isnan().all(dim=0)
    if course.labelled:
        appeal += 2 * course.labelled.sources.any(dim=0)
    nodes = _neighbourhoods(graph, appeal.topk(_MOST_NODES).indices.tolist())
    columns = torch.tensor(nodes)
    labelled = course.labelled
    if labelled:
        kept = labelled.sources[:, columns].any(dim=1) | ~labelled.real
        labelled = labelled[kept][:, columns]
    structure = Structure(_induced(graph, nodes))
    return Course(structure, course.history[:, columns], labelled, course.multiple)


def _neighbourhoods(graph: Graph, starts: list[int]) -> Indices:
    neighbours = links(replace(graph, directed=False))
    nodes = np.empty(0, dtype=np.int64)
    for start in starts:
        nearest = csgraph.breadth_first_order(neighbours, start, return_predecessors=False)
        room = min(_NEIGHBOURHOOD, _MOST_NODES - len(nodes))
        nodes = np.union1d(nodes, nearest[:room])
        if len(nodes) == _MOST_NODES:
            break
    return nodes


def _induced(graph: Graph, nodes: Indices) -> Graph:
    inside = np.isin(graph.sources, nodes) & np.isin(graph.targets, nodes)
    return Graph(
        tuple(graph.nodes[node] for node in nodes),
        nodes.searchsorted(graph.sources[inside]),
        nodes.searchsorted(graph.targets[inside]),
        graph.weights[inside],
        graph.directed,
    )

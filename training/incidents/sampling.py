"""A piece of a large graph. The weights are shared by all nodes, so a piece can teach them."""

import torch

from upriver.models.graph.piece import induced, neighbourhoods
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
    nodes = neighbourhoods(
        graph, appeal.topk(_MOST_NODES).indices.tolist(), _NEIGHBOURHOOD, _MOST_NODES
    )
    columns = torch.tensor(nodes)
    labelled = course.labelled
    if labelled:
        kept = labelled.sources[:, columns].any(dim=1) | ~labelled.real
        labelled = labelled[kept][:, columns]
    structure = Structure(induced(graph, nodes))
    return Course(structure, course.history[:, columns], labelled, course.multiple)

"""How a DCN holds its features between layers. No one way is fastest everywhere."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from upriver.models.graph.graph import Graph
from upriver.models.graph.shifts import ShiftFactors
from upriver.models.nn.operators.dag_operator import DagOperator
from upriver.models.nn.operators.matrix import DenseMap, LinearMap

# A triangular product is cut into about this many blocks, which fill whole vector registers.
_BLOCKS = 4
_BLOCK_MULTIPLE = 32
_BLOCKED_FROM_NODES = 128
_BLOCKED_FROM_FEATURES = 8


class Layout(nn.Module):
    """`[nodes, batch, features]`, which suits torch, and lets a sparse product move whole rows."""

    feature_axis = 2

    def __init__(self, operator: DagOperator) -> None:
        super().__init__()
        self.operator = operator

    def sort(self, values: Tensor) -> Tensor:
        """From the graph's order of the nodes, on the first axis, to this layout's."""
        return values

    def unsort(self, values: Tensor) -> Tensor:
        return values

    def arrange(self, values: Tensor) -> Tensor:
        """From `[nodes, batch, features]` to this layout's axes."""
        return values

    def restore(self, values: Tensor) -> Tensor:
        return values

    def causes(self, values: Tensor, transposed: bool) -> Tensor:
        return self.operator.causes(values, transposed)

    def spread(self, values: Tensor, transposed: bool) -> Tensor:
        return self.operator.spread(values, transposed)


class SortedLayout(Layout):
    """The nodes are in order from upstream to downstream, so a solve reads memory in order."""

    order: Tensor
    place: Tensor

    def __init__(self, graph: Graph, factors: ShiftFactors) -> None:
        order = np.argsort(factors.levels, kind="stable")
        if len(graph) < _BLOCKED_FROM_NODES:  # no order helps, and an export drops this one
            order = np.arange(len(graph))
        place = np.argsort(order)
        renumbered = replace(graph, sources=place[graph.sources], targets=place[graph.targets])
        closure = None if factors.closure is None else factors.closure[np.ix_(order, order)]
        factors = ShiftFactors(factors.weights, factors.levels[order], closure)
        super().__init__(DagOperator(renumbered, factors))
        self.register_buffer("order", torch.as_tensor(order), persistent=False)
        self.register_buffer("place", torch.as_tensor(place), persistent=False)

    def sort(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.order)

    def unsort(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.place)


class DenseLayout(SortedLayout):
    """`[batch, features, nodes]`, which suits ONNX Runtime on a small graph.

    Every operation runs along the long axis, and the matrices are packed only once. With the nodes
    in order, `B` and `W` are lower triangular, so that products can skip their zeros.
    """

    feature_axis = 1

    def arrange(self, values: Tensor) -> Tensor:
        return values.permute(1, 2, 0)

    def restore(self, values: Tensor) -> Tensor:
        return values.permute(2, 0, 1)

    def causes(self, values: Tensor, transposed: bool) -> Tensor:
        return _triangular_product(self.operator.fourier, values, transposed)

    def spread(self, values: Tensor, transposed: bool) -> Tensor:
        return _triangular_product(self.operator.closure, values, transposed)


def _triangular_product(lower: LinearMap, values: Tensor, transposed: bool) -> Tensor:
    assert isinstance(lower, DenseMap)
    _, features, nodes = values.shape
    right = lower.matrix if transposed else lower.matrix.T
    if nodes < _BLOCKED_FROM_NODES or features < _BLOCKED_FROM_FEATURES:
        return values @ right
    size = _BLOCK_MULTIPLE * round(nodes / _BLOCKS / _BLOCK_MULTIPLE)
    # The block of odd size is the one that needs the fewest inputs.
    cuts = list(range(size, nodes - size // 2, size))
    cuts = cuts if transposed else [nodes - cut for cut in reversed(cuts)]
    pieces = []
    for start, stop in pairwise([0, *cuts, nodes]):
        needed = slice(start, None) if transposed else slice(stop)
        pieces.append(values[..., needed] @ right[needed, start:stop])
    return torch.cat(pieces, dim=2)

"""How a DCN holds its features between layers. No one way is fastest everywhere."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from upriver.models.arrays import Indices
from upriver.models.nn.operator import DagOperator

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

    def arrange(self, values: Tensor) -> Tensor:
        """From `[nodes, batch, features]` to this layout."""
        return values

    def restore(self, values: Tensor) -> Tensor:
        """From this layout to `[nodes, batch, features]`."""
        return values

    def causes(self, values: Tensor, transposed: bool) -> Tensor:
        return self.operator.causes(values, transposed)

    def spread(self, values: Tensor, transposed: bool) -> Tensor:
        return self.operator.spread(values, transposed)


class DenseLayout(Layout):
    """`[batch, features, nodes]`, with the nodes in order from upstream to downstream.

    This suits ONNX Runtime: every operation runs along the long axis, the matrices are packed
    once, and `B` and `W` are lower triangular, so that products can skip their zeros.
    """

    feature_axis = 1
    order: Tensor
    place: Tensor
    fourier: Tensor
    closure: Tensor

    def __init__(self, operator: DagOperator, levels: Indices) -> None:
        super().__init__(operator)
        order = torch.as_tensor(np.argsort(levels, kind="stable"))
        self.register_buffer("order", order, persistent=False)
        self.register_buffer("place", order.argsort(), persistent=False)
        columns = torch.eye(len(order))[:, order]
        self.register_buffer("fourier", operator.causes(columns)[order], persistent=False)
        self.register_buffer("closure", operator.spread(columns)[order], persistent=False)

    def arrange(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.order).permute(1, 2, 0).contiguous()

    def restore(self, values: Tensor) -> Tensor:
        return values.permute(2, 0, 1).index_select(0, self.place)

    def causes(self, values: Tensor, transposed: bool) -> Tensor:
        return _triangular_product(self.fourier, values, transposed)

    def spread(self, values: Tensor, transposed: bool) -> Tensor:
        return _triangular_product(self.closure, values, transposed)


def _triangular_product(lower: Tensor, values: Tensor, transposed: bool) -> Tensor:
    _, features, nodes = values.shape
    right = lower if transposed else lower.T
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

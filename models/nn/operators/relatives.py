"""Sums over each node's parents, children, ancestors and descendants."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import diags_array
from torch import Tensor, nn

from upriver.models.arrays import Doubles
from upriver.models.graph.reach import Matrix, links
from upriver.models.nn.operators.matrix import MatrixProduct
from upriver.models.nn.structure import Structure

_COMPLETE_UP_TO = 512
_WORK_PER_LINK = 8
_HEAVIEST_SUM = 5.0


class Relatives(nn.Module):
    """One sum for each kind of relative, on the first axis of `[nodes, ...]`.

    The kinds are parents, ancestors, children and descendants, or on an undirected graph neighbours
    and the nodes within two steps.

    The last kind always lies downstream. On a large graph, distant relatives may be left out to
    keep the cost linear, and the sums are then not `complete`.
    """

    weights: Tensor
    """`[kinds, nodes]`: what each plain sum is multiplied by."""

    def __init__(self, structure: Structure) -> None:
        super().__init__()
        parents = links(structure.graph)
        if structure.graph.directed:
            ancestors, self.complete = _reach(parents, doublings=_COMPLETE_UP_TO.bit_length())
            kinds = [parents, ancestors, parents.T.tocsr(), ancestors.T.tocsr()]
        else:
            nearby, self.complete = _reach(parents, doublings=1)
            kinds = [parents, nearby]
        self.sums = nn.ModuleList(map(MatrixProduct, kinds))
        self.counts = np.stack([np.diff(kind.indptr) for kind in kinds], axis=1)
        weights = torch.tensor(_weights(self.counts.T)).float()
        self.register_buffer("weights", weights, persistent=False)

    def __len__(self) -> int:
        return len(self.sums)

    def forward(self, values: Tensor) -> Tensor:
        """From `[nodes, columns]` to `[kinds, nodes, columns]`."""
        sums = torch.cat([total(values) for total in self.sums])
        return sums.view(*self.weights.shape, -1) * self.weights.unsqueeze(2)

    def downstream(self, values: Tensor) -> Tensor:
        """The plain sum over the last kind, on the second axis of `[batch, nodes, columns]`."""
        total: Tensor = self.sums[-1](values.transpose(0, 1).contiguous())
        return total.transpose(0, 1)


def _reach(parents: Matrix, doublings: int) -> tuple[Matrix, bool]:
    """Who lies within `2 ** doublings` steps, and whether that many steps could be afforded."""
    nodes = parents.shape[0]
    reach = parents
    for _ in range(doublings):
        work = np.diff(reach.indptr)[reach.indices].sum()
        if nodes > _COMPLETE_UP_TO and work > _WORK_PER_LINK * (nodes + parents.nnz):
            return reach, False
        reach, known = reach + reach @ reach, reach.nnz
        reach = (reach - diags_array(reach.diagonal())).sign()
        if reach.nnz == known:
            break
    return reach, True


def _weights(counts: NDArray[np.integer]) -> Doubles:
    """Between a sum and a mean: one relative among many still shows, and a hub stays bounded."""
    counts = counts.clip(min=1)
    weights: Doubles = np.minimum(counts**-0.5, _HEAVIEST_SUM / counts)
    return weights

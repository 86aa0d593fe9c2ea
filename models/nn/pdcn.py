"""The parallel DCN of Rey, Ajorlou and Mateos (arXiv 2506.12218)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure


class ShiftBank(nn.Module):
    """Each `T_k x`, or `T_kᵀ x`, from `[batch, nodes]` to `[nodes, batch, shifts]`."""

    reach: Tensor

    def __init__(self, structure: Structure, shifts: Sequence[int], transposed: bool) -> None:
        super().__init__()
        self.operator, self.transposed = structure.operator, transposed
        reach = torch.tensor(structure.reach(shifts), dtype=torch.float32)
        self.register_buffer("reach", reach.unsqueeze(1), persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        first, last = self.operator.causes, self.operator.spread
        if self.transposed:
            first, last = last, first
        return last(first(signal.T.unsqueeze(2), self.transposed) * self.reach, self.transposed)


class Pdcn(Part):
    """`Σ_{k∈U} MLP(T_k x) / |U|`. All nodes and shifts share the MLP, so it has a fixed size.

    Args:
        shifts, transposed: as in `DagConvolution`.
        hidden: the sizes of the MLP's hidden layers.
    """

    kind = "pdcn"

    def __init__(
        self,
        structure: Structure,
        *,
        shifts: Sequence[int],
        hidden: Sequence[int] = (32,),
        transposed: bool = False,
    ) -> None:
        super().__init__(shifts=list(shifts), hidden=list(hidden), transposed=transposed)
        self.bank = ShiftBank(structure, list(shifts), transposed)
        sizes = [1, *hidden]
        self.hidden = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.output = nn.Linear(sizes[-1], 1)

    def forward(self, signal: Tensor) -> Tensor:
        features = self.bank(signal).unsqueeze(3)
        for layer in self.hidden:
            features = layer(features).relu()
        answer: Tensor = self.output(features.mean(dim=2))
        return answer.squeeze(2).T

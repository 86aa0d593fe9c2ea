"""The linear DAG filter: equation 4 of the poster, with its frequency response learned directly."""

import torch
from torch import Tensor, nn

from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure


class DagFilter(Part):
    """`y = W diag(response) B x + offset`."""

    kind = "dag-filter"

    def __init__(self, structure: Structure) -> None:
        super().__init__()
        self.operator = structure.operator
        self.response = nn.Parameter(torch.ones(len(structure), 1))
        self.offset = nn.Parameter(torch.zeros(len(structure)))

    def forward(self, signal: Tensor) -> Tensor:
        return self.operator.spread(self.response * self.operator.causes(signal.T)).T + self.offset

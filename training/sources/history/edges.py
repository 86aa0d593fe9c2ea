"""Carrying values along a list of edges, for many incidents at once."""

from dataclasses import dataclass

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import FARTHEST

_MOST_HOPS = 48
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class EdgeIndex:
    """Between `ends` nodes or series. Values are `[ends, rows]`, and gains `[edges, rows]`."""

    parents: Tensor
    children: Tensor
    ends: int

    def __len__(self) -> int:
        return len(self.parents)

    @property
    def in_degree(self) -> Tensor:
        return self.children.bincount(minlength=self.ends)

    def reversed(self) -> "EdgeIndex":
        return EdgeIndex(self.children, self.parents, self.ends)

    def carry(self, values: Tensor, gains: Tensor | float = 1.0) -> Tensor:
        """What arrives after one hop."""
        carried = values[self.parents] * gains
        return torch.zeros(self.ends, values.shape[1]).index_add_(0, self.children, carried)

    def spread(
        self, pushes: Tensor, gains: Tensor | float, adds_up: Tensor | bool = False
    ) -> Tensor:
        """The pushes and all that follows. Unless paths add up, the first to arrive counts."""
        total = wave = pushes.contiguous()
        for _ in range(_MOST_HOPS):
            wave = (self.carry(wave, gains) * ((total == 0) | adds_up)).clamp(-FARTHEST, FARTHEST)
            total = total + wave
            if not (wave.abs() > _NEGLIGIBLE).any():
                break
        return total

"""Readings of a spread, in a form that does not depend on their units."""

import torch
from torch import Tensor

from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure

UNOBSERVED = -1.0


class SpreadEncoder(Part):
    """Maps each row onto 0 to 1, and marks NaN and `ignored` nodes as `UNOBSERVED`.

    Args:
        ambient: the row's lowest reading counts as nothing, as for heat. Otherwise every reading
            up to 0 does, as for an infection.
    """

    kind = "spread-encoder"
    ignored: Tensor

    def __init__(self, structure: Structure, *, ambient: bool) -> None:
        super().__init__(ambient=ambient)
        self.ambient = ambient
        self.register_buffer("ignored", torch.zeros(len(structure), dtype=torch.bool))

    def forward(self, signal: Tensor) -> Tensor:
        hidden = signal.isnan() | self.ignored
        # Halved, so that the distance between two readings cannot overflow.
        excess = signal / 2
        if self.ambient:
            excess = excess - torch.where(hidden, torch.inf, excess).amin(dim=1, keepdim=True)
        excess = torch.where(hidden, 0.0, excess).relu()
        peak = excess.amax(dim=1, keepdim=True)
        return torch.where(hidden, UNOBSERVED, excess / torch.where(peak > 0, peak, 1.0))

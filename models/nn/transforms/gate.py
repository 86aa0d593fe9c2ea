"""A learned gate, which can silence noise, snap readings to their usual sizes, or saturate."""

import torch
from torch import Tensor, nn

from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure


class Gate(Part):
    """`x · opening(x)`, with one piecewise-linear opening for all nodes, which starts at 1.

    The knots are evenly spaced in `x / (|x| + softness)`, so they cover every number, and are
    closest together among readings up to a few times `softness`.
    """

    kind = "gate"

    def __init__(self, structure: Structure, *, knots: int = 65, softness: float = 3.0) -> None:
        super().__init__(knots=knots, softness=softness)
        self.softness = softness
        self.openings = nn.Parameter(torch.ones(knots))

    def readings_at_knots(self) -> Tensor:
        squashed = torch.linspace(-1, 1, len(self.openings))
        return self.softness * squashed / (1 - squashed.abs())

    def forward(self, signal: Tensor) -> Tensor:
        half = (len(self.openings) - 1) / 2
        place = signal / (signal.abs() + self.softness) * half + half
        # NaN, from an overflow further up, must not become an index out of range.
        knot = place.detach().long().clamp(0, len(self.openings) - 2)
        slopes = self.openings[1:] - self.openings[:-1]
        return signal * (_look_up(self.openings, knot) + _look_up(slopes, knot) * (place - knot))


def _look_up(table: Tensor, indices: Tensor) -> Tensor:
    return table.index_select(0, indices.flatten()).view(indices.shape)

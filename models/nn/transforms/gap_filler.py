"""What a network does about nodes that it cannot see."""

import torch
from torch import Tensor

from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure

_ROUNDS = 8
_TINY = 1e-20


class GapFiller(Part):
    """Replaces each NaN by its expected value given the observed nodes, under a Gaussian model.

    No gap is filled with less than `floor`. Nodes that are `ignored` always take their `centre`.

    Args:
        rank: the number of principal directions. 0 is for a network that accepts no gaps.
    """

    kind = "gap-filler"
    ignored: Tensor
    floor: Tensor
    centre: Tensor
    scale: Tensor
    noise: Tensor
    directions: Tensor
    trust: Tensor

    def __init__(self, structure: Structure, *, rank: int = 0) -> None:
        super().__init__(rank=rank)
        self.accepts_gaps = rank > 0
        register_series(self, (len(structure),))
        self.register_buffer("directions", torch.zeros(len(structure), rank))
        self.register_buffer("trust", torch.zeros(rank))

    def forward(self, signal: Tensor) -> Tensor:
        signal = torch.where(self.ignored, self.centre, signal)
        if not self.accepts_gaps:
            return signal
        gaps = signal.isnan()
        standard = torch.where(gaps, 0.0, (signal - self.centre) / self.scale)
        standard = expected_values(standard, gaps, self.directions, self.trust)
        return torch.where(gaps, (standard * self.scale + self.centre).maximum(self.floor), signal)


SERIES_BUFFERS = {
    "ignored": False,
    "floor": torch.finfo().min,
    "centre": 0.0,
    "scale": 1.0,
    "noise": 0.1,
}
"""What a filler knows of each series, and the first values."""


def register_series(filler: Part, shape: tuple[int, ...]) -> None:
    for name, value in SERIES_BUFFERS.items():
        filler.register_buffer(name, torch.full(shape, value))


def expected_values(standard: Tensor, gaps: Tensor, directions: Tensor, trust: Tensor) -> Tensor:
    """Fill the `gaps` of `[..., batch, nodes]`, which hold zeros.

    The Gaussian's precision is in proportion to `P = I - V diag(trust) Vᵀ`, and the expectation
    makes `P z` zero at the gaps. Conjugate gradients find it, exactly for as many gaps as rounds.
    """
    restore, mask = (directions * trust).mT, gaps.float()
    residual = direction = mask * (standard @ directions @ restore)
    size = _inner(residual, residual)
    for _ in range(min(_ROUNDS, standard.shape[-1])):
        response = direction - mask * (direction @ directions @ restore)
        step = size / _inner(direction, response)
        standard, residual = standard + step * direction, residual - step * response
        earlier, size = size, _inner(residual, residual)
        direction = residual + size / earlier * direction
    return standard


def _inner(first: Tensor, second: Tensor) -> Tensor:
    """Kept above zero, since it divides. The exporter would drop a tiny term that was added."""
    return (first * second).sum(dim=-1, keepdim=True).clamp(min=_TINY)

"""What a forecast makes of its drivers' coming values."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_MOST_LAGS = 16


class Drivers(nn.Module):
    """Each node's response to its drivers, in the readings' own units.

    Rain adds to a flow, so on a logarithmic scale it moves a low flow far more than a high one.

    Args:
        positions: those of the drivers among the measurements.
    """

    medians: Tensor
    responses: Tensor
    """`[nodes, drivers, lags]`: the knees that a unit above the median adds, so many steps on."""

    def __init__(self, nodes: int, positions: Sequence[int], horizon: int) -> None:
        super().__init__()
        self.positions, self.lags = list(positions), min(horizon, _MOST_LAGS)
        self.register_buffer("medians", torch.zeros(nodes, len(positions)))
        self.register_buffer("responses", torch.zeros(nodes, len(positions), self.lags))

    def forward(self, coming: Tensor) -> Tensor:
        """From `[batch, steps, nodes, measurements]` to what they add, `[batch, nodes, steps]`."""
        excess = self.excess(coming).permute(0, 2, 3, 1)
        return (self.lagged(excess) * self.responses.unsqueeze(2)).sum(dim=(2, 4))

    def lagged(self, series: Tensor) -> Tensor:
        """From `[..., time]` to `[..., time, lags]`, with zeros before the start."""
        return pad(series, (self.lags - 1, 0)).unfold(-1, self.lags, 1).flip(-1)

    def excess(self, readings: Tensor) -> Tensor:
        """Of each driver over its median, as `[..., nodes, drivers]`. A gap has none."""
        values = readings[..., self.positions]
        return torch.where(values.isnan(), 0.0, values - self.medians)

    def unknown(self, coming: Tensor) -> Tensor:
        """`[batch, nodes, steps]`: 1 from the first step at which a driver has no value."""
        gaps = coming[..., self.positions].isnan().float().sum(dim=3)
        return gaps.cumsum(dim=1).clamp(max=1).transpose(1, 2)

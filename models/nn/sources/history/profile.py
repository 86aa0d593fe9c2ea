"""What is normal for each series, which is one measurement at one node."""

import math

import torch
from torch import Tensor

from upriver.models.nn.part import Part
from upriver.models.nn.sources.history.regression import SeriesRegression
from upriver.models.nn.structure import Structure

TAILS = (0.1, 0.02, 0.0)
HORIZONS = (1, 4, 16, 64)
"""The lengths of window, in rows, at which history's wander is measured: powers of one base."""
COMMON_VALUES = 6
LARGEST = 1e30
"""Readings are cut off here, so that their sums and multiples stay within float32."""
FARTHEST = 2000.0
"""Beyond this many spreads from normal, all readings are equally strange."""
ROUNDING = 2e-6
"""The mean of a window of equal readings can be this far from them in float32, as a share."""


class Profile(Part):
    """Maps readings to robust z-scores, NaN where there is no reading or no history.

    Buffers end in the axes `[nodes, measurements]`, or in `[measurements]` if they are pooled.

    Args:
        parents: how many series of its node's parents each series is regressed on.
        others: the same, for the regression on any other nodes.
    """

    kind = "series-profile"
    count: Tensor
    """How many readings history had."""
    presence: Tensor
    """The share of its measurement's rows that had one."""
    centre: Tensor
    scale: Tensor
    step: Tensor
    """The spread of the change from one reading to the next."""
    jump: Tensor
    """A change from one reading to the next that is seldom exceeded."""
    wander: Tensor
    """`[horizons, ...]`: the spread of the change from one window's mean to the next one's."""
    above: Tensor
    """`[tails, ...]`: how far above the centre, in spreads, each share of `TAILS` begins."""
    below: Tensor
    common: Tensor
    """`[values, ...]`: the values that recur most."""
    shares: Tensor
    mean: Tensor
    """Of the z-scores, with outliers clipped."""
    twins: Tensor
    """`[measurements, measurements]`: 1 where two move together, as two percentiles do."""
    pooled_size: Tensor
    """The size of a typical node's readings."""
    pooled_step: Tensor
    """A typical node's `step`."""
    pooled_jump: Tensor
    """A change that any node seldom exceeds, in units of `step + pooled_step`."""

    def __init__(
        self, structure: Structure, *, measurements: int, parents: int, others: int
    ) -> None:
        super().__init__(measurements=measurements, parents=parents, others=others)
        shape = len(structure), measurements
        for name in ("count", "presence", "centre", "scale", "step", "jump", "mean"):
            self.register_buffer(name, torch.zeros(shape))
        for name in ("above", "below"):
            self.register_buffer(name, torch.zeros(len(TAILS), *shape))
        for name in ("common", "shares"):
            self.register_buffer(name, torch.zeros(COMMON_VALUES, *shape))
        for name in ("pooled_size", "pooled_step", "pooled_jump"):
            self.register_buffer(name, torch.zeros(measurements))
        self.register_buffer("wander", torch.ones(len(HORIZONS), *shape))
        self.register_buffer("twins", torch.eye(measurements))
        self.on_parents = SeriesRegression(parents, *shape)
        self.on_others = SeriesRegression(others, *shape)

    def forward(self, readings: Tensor) -> Tensor:
        scores = ((readings - self.centre) / self.scale).clamp(-FARTHEST, FARTHEST)
        return scores.where((self.count > 0) & ~readings.isnan(), torch.nan)

    def frequency(self, readings: Tensor) -> Tensor:
        """The share of history that had this value, up to rounding."""
        same = (readings.unsqueeze(1) - self.common).abs() <= ROUNDING * self.common.abs()
        return (same * self.shares).sum(dim=1)

    def wander_between(self, rows: Tensor, earlier_rows: Tensor) -> Tensor:
        """How far apart the means of two windows in a row usually are, given their lengths.

        It falls with the length for noise, and grows for a series that drifts. The mean of the two
        variances is exact both for white noise and for a random walk.
        """
        lengths = torch.stack([rows, earlier_rows]).clamp(HORIZONS[0], HORIZONS[-1])
        places = lengths.log() / math.log(HORIZONS[1])
        horizons = torch.arange(len(HORIZONS), device=rows.device).view(-1, 1, 1)
        weights = (1 - (places.unsqueeze(2) - horizons).abs()).relu()
        variances = (2 * (weights * (self.wander / self.scale).log()).sum(dim=2)).exp()
        return variances.mean(dim=0).sqrt() * self.scale

    def is_shared(self) -> Tensor:
        """`[measurements]`: whether several nodes have it."""
        return (self.count > 0).sum(dim=0) > 1

    def skew(self) -> Tensor:
        """Above 0 where the upper tail is the longer."""
        return ((1 + self.above[1]) / (1 + self.below[1])).log()

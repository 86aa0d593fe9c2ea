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
DEEPEST_FALL = 0.02
"""On a log scale, a fall to nothing counts as a fall to this share."""
# In spreads from zero: past this, a logarithm would only lose digits.
_NEARLY_LINEAR = 100.0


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
    spikes: Tensor
    """`[horizons, ...]`: how far one window's extremes often lie beyond the last one's."""
    above: Tensor
    """`[tails, ...]`: how far above the centre, in spreads, each share of `TAILS` begins."""
    below: Tensor
    common: Tensor
    """`[values, ...]`: the values that recur most."""
    shares: Tensor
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
        for name in ("count", "presence", "centre", "scale", "step", "jump"):
            self.register_buffer(name, torch.zeros(shape))
        for name in ("above", "below"):
            self.register_buffer(name, torch.zeros(len(TAILS), *shape))
        for name in ("common", "shares"):
            self.register_buffer(name, torch.zeros(COMMON_VALUES, *shape))
        for name in ("pooled_size", "pooled_step", "pooled_jump"):
            self.register_buffer(name, torch.zeros(measurements))
        for name in ("wander", "spikes"):
            self.register_buffer(name, torch.ones(len(HORIZONS), *shape))
        self.register_buffer("twins", torch.eye(measurements))
        self.on_parents = SeriesRegression(parents, *shape)
        self.on_others = SeriesRegression(others, *shape)

    def forward(self, readings: Tensor) -> Tensor:
        scores = ((readings - self.centre) / self.scale).clamp(-FARTHEST, FARTHEST)
        return scores.where((self.count > 0) & ~readings.isnan(), torch.nan)

    def on_a_log_scale(self, scores: Tensor, reference: Tensor) -> Tensor:
        """Moves from `reference`, in spreads, with each doubling or halving of equal size.

        That is for a series that was always above zero. A small move keeps its size.
        """
        level = self.centre / self.scale
        was_positive = (level > self.below[-1] * (1 + ROUNDING)) & (level < _NEARLY_LINEAR)
        ratios = (1 + scores * self.scale / reference).clamp(DEEPEST_FALL, FARTHEST)
        return (level * ratios.log()).where(was_positive & (reference > 0), scores)

    def frequency(self, readings: Tensor) -> Tensor:
        """The share of history that had this value, up to rounding."""
        same = (readings.unsqueeze(1) - self.common).abs() <= ROUNDING * self.common.abs()
        return (same * self.shares).sum(dim=1)

    def wander_between(self, rows: Tensor, earlier_rows: Tensor) -> Tensor:
        """How far apart the means of two windows in a row usually are, given their lengths.

        It falls with the length for noise, and grows for a series that drifts. The mean of the two
        variances is exact both for white noise and for a random walk.
        """
        log_variances = 2 * (self.wander / self.scale).log()
        variances = at_horizon(log_variances, torch.stack([rows, earlier_rows])).exp()
        return variances.mean(dim=0).sqrt() * self.scale

    def spikes_in(self, rows: Tensor) -> Tensor:
        """The size of the spikes that a window of this length often has."""
        return at_horizon(self.spikes.log(), rows).exp()

    def is_shared(self) -> Tensor:
        """`[measurements]`: whether several nodes have it."""
        return (self.count > 0).sum(dim=0) > 1

    def skew(self) -> Tensor:
        """Above 0 where the upper tail is the longer."""
        return ((1 + self.above[1]) / (1 + self.below[1])).log()


def at_horizon(values: Tensor, rows: Tensor) -> Tensor:
    """`values`, `[horizons, nodes, measurements]`, interpolated for windows of so many `rows`."""
    places = rows.clamp(HORIZONS[0], HORIZONS[-1]).log() / math.log(HORIZONS[1])
    horizons = torch.arange(len(HORIZONS), device=rows.device).view(-1, 1, 1)
    weights = (1 - (places.unsqueeze(-3) - horizons).abs()).relu()
    return (weights * values).sum(dim=-3)

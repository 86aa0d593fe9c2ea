"""Whether readings rise or drop from their background, and which sensors have failed."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from upriver.models.graph.reach import links
from upriver.models.nn.operators.matrix import MatrixProduct
from upriver.models.nn.structure import Structure

SHRINKAGE = 4
"""The readings come divided by this, so that no distance between two of them can overflow."""

_DEVIATIONS_IN_A_MAD = 1.48
# As a share of the median. Smaller differences are float32's rounding.
_RESOLUTION = 1e-6
# In deviations: how much farther out than two neighbours a node must be, to stand out alone.
_ALONE = 2.0
# Rises are the commoner, so a drop must be this many times as large.
_DROP_MARGIN = 2.0
# As a share of the median.
_NEAR_ZERO = 0.02
_MOST_FAILED_SHARE, _MOST_FAILED = 0.1, 2
_APART = 3.0
# In steps of a coarse sensor: its noise, and less than the least change that can mean anything.
_NOISE_IN_STEPS, _FLICKER_STEPS = 0.6, 1.5
_STEP_TOLERANCE = 0.01
# A step is taken for the last digit of a reading only if the level is at least so many steps.
_TWO_DIGITS = 10.0


class Background(nn.Module):
    """Turns a drop into a rise, and hides the few readings that lie far out on the other side.

    The background is the median, and the noise follows from the median distance to it. A spread
    moves neighbours together, and a failed sensor moves alone.
    """

    def __init__(self, structure: Structure) -> None:
        super().__init__()
        self.neighbours = MatrixProduct(links(replace(structure.graph, directed=False)))
        self.largest_noise = math.sqrt(2 * math.log(len(structure) + 1))

    def forward(self, values: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Both are `[batch, nodes]`, and so are the new values and mask."""
        level = _median(values, hidden)
        changes = torch.where(hidden, 0.0, values - level)
        noise = _DEVIATIONS_IN_A_MAD * _median(changes.abs(), hidden) + _RESOLUTION * level.abs()
        step = _rounding_step(values, level, hidden)
        noise = torch.maximum(noise, _NOISE_IN_STEPS * step)
        flickers = changes.abs().amax(dim=1, keepdim=True) < _FLICKER_STEPS * step
        changes = torch.where(flickers, 0.0, changes)
        sides = torch.stack([changes.T, -changes.T], dim=2)
        beyond = (sides - self.largest_noise * noise).relu()
        around = self.neighbours(beyond)
        together = torch.minimum(beyond, around).amax(dim=0)
        far_out = beyond > _ALONE * noise
        counts = far_out.float().sum(dim=0)
        stands_out = (together > 0) | (counts > 0)

        # Where several nodes read 0, that is the background of a spread that has saturated.
        zeros = ~hidden & (values.abs() <= _NEAR_ZERO * level.abs())
        from_zero = (zeros & far_out[:, :, 1].T).float().sum(dim=1) > 1
        outweighs = together[:, 1] > _DROP_MARGIN * together[:, 0]
        drop = stands_out[:, 1] & (outweighs | ~stands_out[:, 0]) & ~from_zero

        drop = drop.unsqueeze(1)
        against = ((drop & far_out[:, :, 0].T) | (~drop & far_out[:, :, 1].T)).float()
        most = (_MOST_FAILED_SHARE * (~hidden).float().sum(1, keepdim=True)).clamp(min=_MOST_FAILED)
        has_spread = drop | stands_out[:, :1]
        failed = (against > 0) & has_spread & (against.sum(dim=1, keepdim=True) <= most)
        failed |= drop & self._apart(beyond[:, :, 1], around[:, :, 1], hidden, noise)
        return torch.where(drop, -changes, changes), hidden | failed

    def _apart(self, depths: Tensor, around: Tensor, hidden: Tensor, noise: Tensor) -> Tensor:
        """Nodes far deeper than a drop that is clear without them, amid quiet neighbours."""
        deepest = _APART * depths > depths.amax(dim=0)
        rest = torch.where(deepest, 0.0, depths).amax(dim=0)
        is_watched = self.neighbours((~hidden).float().T) > 0.5
        apart: Tensor = deepest & is_watched & (_APART * around < rest)
        return apart.T & (rest.unsqueeze(1) > _ALONE * noise)


def _rounding_step(values: Tensor, level: Tensor, hidden: Tensor) -> Tensor:
    """Of sensors so coarse that most read alike, or else 0.

    The nearest other readings lie a step to either side, or differ by 1 in the last digit. Small
    counts look the same, but there a step is a spread, and some node reads 0.
    """
    changes, least = torch.where(hidden, 0.0, values - level), _RESOLUTION * level.abs()
    up = torch.where(changes > least, changes, torch.inf).amin(dim=1, keepdim=True)
    down = torch.where(-changes > least, -changes, torch.inf).amin(dim=1, keepdim=True)
    step = torch.minimum(up, down)
    are_equal = (up - down).abs() < _STEP_TOLERANCE * step
    digits = (SHRINKAGE * step).log() / math.log(10)
    is_a_digit = (digits - digits.round().clamp(max=0)).abs() < _STEP_TOLERANCE
    is_a_digit &= level.abs() >= _TWO_DIGITS * step
    zeros = (~hidden & (values == 0)).float().sum(dim=1, keepdim=True)
    most_alike = _median(changes.abs(), hidden) == 0
    return torch.where(most_alike & (are_equal | is_a_digit) & (zeros == 0), step, 0.0)


def _median(values: Tensor, hidden: Tensor) -> Tensor:
    """The lower one of each row, and 0 for a row that is all hidden."""
    ordered = torch.where(hidden, torch.inf, values).sort(dim=1).values
    seen = (~hidden).float().sum(dim=1, keepdim=True)
    middle = ordered.gather(1, ((seen - 1).relu() / 2).floor().long())
    return torch.where(seen > 0, middle, 0.0)

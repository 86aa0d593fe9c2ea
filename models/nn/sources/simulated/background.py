"""Whether readings rise or drop from their background, and which sensors have failed."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from upriver.models.graph.reach import links
from upriver.models.nn.operators.matrix import MatrixProduct
from upriver.models.nn.structure import Structure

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
# Among six sensors or fewer, a 0 is rather a node that the spread has not reached.
_MOST_DEAD_SHARE = 0.15
# A failed sensor's neighbours, together, move by less than this share of its own change.
_UNMOVED = 0.1
# A stuck sensor lies this many times as far out as a spread, which is so many deviations clear.
_APART, _CLEAR = 3.0, 4.0
# In steps of a coarse sensor: its noise, and less than the least change that can mean anything.
_NOISE_IN_STEPS, _FLICKER_STEPS = 0.6, 1.5
_STEP_TOLERANCE = 0.01
# A change is taken for a sensor's resolution only if the level is more than ten such steps.
_FEWEST_STEPS = 10.5
# So many neighbours seldom flicker the same way while all other nodes keep still.
_SMALLEST_PATCH = 4


class Background(nn.Module):
    """Turns a drop into a rise, and hides the readings of failed sensors.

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
        scatter = _median((values - level).abs(), hidden)
        noise = _DEVIATIONS_IN_A_MAD * scatter + _RESOLUTION * level.abs()
        hidden = hidden | self._dead(values, hidden, level, noise)
        changes = torch.where(hidden, 0.0, values - level)
        zeros = ~hidden & (values.abs() <= _NEAR_ZERO * level.abs())

        # Where most nodes read alike, only the least change shows how fine the readings are.
        up, down = _least_above(changes, noise), _least_above(-changes, noise)
        step = torch.where(scatter == 0, torch.minimum(up, down), 0.0)
        # In small counts a step is a spread, and some node reads 0.
        is_coarse = _is_resolution(up, down, level) & (_count(zeros) == 0)
        noise = torch.where(is_coarse, torch.maximum(noise, _NOISE_IN_STEPS * step), noise)
        changes = torch.where(is_coarse & self._flickers(changes, step), 0.0, changes)

        rises, drops = (self._beyond(side, noise) for side in (changes, -changes))
        far_above, far_below = rises > _ALONE * noise, drops > _ALONE * noise
        rise, drop = self._together(rises), self._together(drops)
        has_rise = (rise > 0) | (_count(far_above) > 0)
        has_drop = (drop > 0) | (_count(far_below) > 0)
        # Where several nodes read 0, that is the background of a spread that has saturated.
        from_zero = _count(zeros & far_below) > 1
        is_drop = has_drop & ((drop > _DROP_MARGIN * rise) | ~has_rise) & ~from_zero

        against = (is_drop & far_above) | (~is_drop & far_below)
        most = (_MOST_FAILED_SHARE * _count(~hidden)).clamp(min=_MOST_FAILED)
        failed = against & (is_drop | has_rise) & (_count(against) <= most)
        clear = _CLEAR * torch.maximum(noise, step)
        failed = failed | self._stuck(torch.where(is_drop, drops, rises), hidden, clear)
        return torch.where(is_drop, -changes, changes), hidden | failed

    def _around(self, values: Tensor) -> Tensor:
        """The sum over each node's neighbours."""
        sums: Tensor = self.neighbours(values.T).T
        return sums

    def _beyond(self, changes: Tensor, noise: Tensor) -> Tensor:
        return (changes - self.largest_noise * noise).relu()

    def _together(self, sizes: Tensor) -> Tensor:
        """The largest size in each row that a node shares with its neighbours."""
        return torch.minimum(sizes, self._around(sizes)).amax(dim=1, keepdim=True)

    def _dead(self, values: Tensor, hidden: Tensor, level: Tensor, noise: Tensor) -> Tensor:
        """A few nodes at 0 or past it, amid neighbours at a level that is far from 0."""
        depths = torch.where(hidden, 0.0, self._beyond((level - values) * level.sign(), noise))
        reads_nothing = values * level.sign() <= _NEAR_ZERO * level.abs()
        is_far_from_zero = self._beyond(level.abs(), noise) > _ALONE * noise
        dead = reads_nothing & is_far_from_zero & (self._around(depths) < _UNMOVED * depths)
        return dead & (_count(dead) <= _MOST_DEAD_SHARE * _count(~hidden))

    def _stuck(self, sizes: Tensor, hidden: Tensor, clear: Tensor) -> Tensor:
        """Nodes far beyond a spread that is `clear` without them, amid quiet neighbours."""
        farthest = _APART * sizes > sizes.amax(dim=1, keepdim=True)
        rest = torch.where(farthest, 0.0, sizes)
        peak, around = rest.amax(dim=1, keepdim=True), self._around(sizes)
        # Neighbours that hold the rest's peak may only be the edge of the node's own spread.
        is_alone = (around < _UNMOVED * sizes) & (_APART * around < 2 * peak)
        is_watched = self._around((~hidden).float()) > 0.5
        has_spread = (peak > clear) & (self._together(rest) > 0)
        return farthest & is_alone & is_watched & has_spread

    def _flickers(self, changes: Tensor, step: Tensor) -> Tensor:
        """The rows in which no node moved by more than a step, and those that did lie apart."""
        ways = torch.where(2 * changes.abs() > step, changes.sign(), 0.0)
        joined = _count(ways * self._around(ways) > 0.5)
        are_one_way = ways.sum(dim=1, keepdim=True).abs() == _count(ways != 0)
        is_patch = are_one_way & (joined == _count(ways != 0)) & (joined >= _SMALLEST_PATCH)
        return (changes.abs().amax(dim=1, keepdim=True) < _FLICKER_STEPS * step) & ~is_patch


def _is_resolution(up: Tensor, down: Tensor, level: Tensor) -> Tensor:
    """Whether the nearest other readings lie a step to each side, or the level is whole steps."""
    step = torch.minimum(up, down)
    steps = level.abs() / step
    # The step is a difference of two readings, so its rounding error grows with the level.
    is_whole = (steps - steps.round()).abs() < _STEP_TOLERANCE + _RESOLUTION * steps.square()
    return ((up - down).abs() < _STEP_TOLERANCE * step) | (is_whole & (steps > _FEWEST_STEPS))


def _least_above(changes: Tensor, floor: Tensor) -> Tensor:
    return torch.where(changes > floor, changes, torch.inf).amin(dim=1, keepdim=True)


def _count(mask: Tensor) -> Tensor:
    return mask.float().sum(dim=1, keepdim=True)


def _median(values: Tensor, hidden: Tensor) -> Tensor:
    """The lower one of each row, and 0 for a row that is all hidden."""
    ordered = torch.where(hidden, torch.inf, values).sort(dim=1).values
    seen = _count(~hidden)
    middle = ordered.gather(1, ((seen - 1).relu() / 2).floor().long())
    return torch.where(seen > 0, middle, 0.0)

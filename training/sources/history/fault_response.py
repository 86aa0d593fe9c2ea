"""How each series answers to a push, as far as its history shows."""

import math

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import FARTHEST, Profile
from upriver.training.sources.draws import happens, log_normal, signs
from upriver.training.sources.history.order_statistics import OrderStatistics
from upriver.training.sources.history.priors import DRIFT, FAULTS
from upriver.training.sources.history.profiling import typical_size

# In spreads: a smaller push leaves a discrete reading where it was.
_DEAD_BAND = 1.5
# A series is discrete if its commonest values make up this share of its history.
_DISCRETE_SHARE = 0.9
# Fewer readings than this may pile up at one end by chance.
_FEWEST_FOR_A_BOUND = 20
# The spread of a series with no history, as a share of a typical node's level.
_UNSEEN_SPREAD = 0.1
# In spreads: a level that is higher still does not make faults or drift any larger.
_HIGHEST_LEVEL = 300.0
# A series of which its parents leave less than this unexplained has fewer swings of its own.
_LOOSELY_TIED = 0.5
# A constant 0 or 1 is as likely to be a flag that never flipped as a quantity that never moved.
_CONSTANT_IS_A_FLAG = 0.5


class FaultResponse:
    """Pushes end in the axes `[rows, nodes, measurements]`, and are in each series' own spreads.

    A series whose history piles up at one end, as availability does, only moves away from that end.
    One with few distinct values ignores a small push, and one with two goes to the other.
    """

    def __init__(self, profile: Profile, history: Tensor) -> None:
        self._profile, self._columns = profile, OrderStatistics(history)
        self._unseen = profile.count == 0
        size = typical_size(profile)
        self._centre = profile.centre.where(~self._unseen, size)
        self.scale = profile.scale.where(~self._unseen, _UNSEEN_SPREAD * size)
        self._unexplained = profile.on_parents.unexplained.clamp(max=1)
        self.finest = torch.minimum(self._unexplained, profile.step / profile.scale)
        """The least push that stands out from noise, given the parents or the last reading."""
        self._pooled = 1 + profile.pooled_step / profile.step

        lowest, highest = self._columns.quantile(0.0), self._columns.quantile(1.0)
        self._constant = (lowest == highest) & (profile.count > 1)
        self._discrete = (profile.shares.sum(dim=0) > _DISCRETE_SHARE) | self._constant
        at_an_end = (history == lowest) | (history == highest) | history.isnan()
        self._binary = at_an_end.all(dim=0) & self._discrete & ~self._constant
        self._other = torch.where(self._centre == lowest, highest, lowest)
        self._other = self._other.where(~self._constant, size * (self._centre == 0))
        self._may_be_a_flag = self._constant & ((lowest == 0) | (lowest == 1))
        self._positive = (lowest >= 0) & (self._centre > 0)
        self._floor = torch.where(self._positive, 0.0, -torch.inf)
        self._level = (self._centre / self.scale).clamp(max=_HIGHEST_LEVEL) * self._positive
        self._novelty = DRIFT.novelty / profile.count.clamp(min=1) * ~self._unseen * ~self._discrete

        above, below = profile.above, profile.below
        piled = self._columns.count >= _FEWEST_FOR_A_BOUND
        self._side = piled * ((below[0] == below[-1]).float() - (above[0] == above[-1]).float())
        self._up = 0.5 + FAULTS.skew_pull * (FAULTS.skew_sharpness * profile.skew()).tanh()

    def filled(self, readings: Tensor) -> Tensor:
        """With an ordinary value in each gap, in case the series comes to be reported."""
        invented = self._centre + self.scale * torch.randn(readings.shape)
        borrowed = self._columns.quantile(torch.rand(readings.shape))
        return invented.where(self._unseen, borrowed).where(readings.isnan(), readings)

    def shocks(self, rows: int) -> Tensor:
        """A fault in every series: some spreads, or for a positive one some times its level."""
        shape, each = (rows, *self.scale.shape), (rows, 1, 1)
        unit = self.finest ** torch.rand(each)
        unit = unit * torch.where(happens(FAULTS.pooled, *each), self._pooled, 1.0)
        sizes = FAULTS.size.draw(*each) * log_normal(FAULTS.size_sigma, *shape) * unit
        sizes = sizes * FAULTS.severity.draw(*each).where(happens(FAULTS.severe, *each), 1.0)
        multiplied = FAULTS.multiple_of_level.draw(*each) * self._level
        sizes = sizes.maximum(multiplied * happens(FAULTS.proportional, *each)).clamp(max=FARTHEST)
        gap = (self._other - self._centre).abs() / self.scale
        sizes = sizes.minimum(gap.where(self._binary, torch.inf))
        shocks = self._allowed(sizes * signs(self._up, *shape))
        return shocks.where(~self._positive | self._discrete, shocks.maximum(-self._level))

    def pushed(self, readings: Tensor, push: Tensor) -> Tensor:
        """`readings` are `[times, rows, nodes, measurements]`."""
        push = self._allowed(push)
        push = push * (push.abs() >= _DEAD_BAND * self._discrete)
        is_a_flag = happens(_CONSTANT_IS_A_FLAG, readings.shape[1], 1, 1)
        flips = self._binary | (self._may_be_a_flag & is_a_flag)
        flipped = torch.where(readings == self._centre, self._other, self._centre)
        moved = (readings + push * self.scale).maximum(self._floor)
        return flipped.where(flips & (push != 0), moved)

    def drift(self, staleness: Tensor) -> Tensor:
        """How far each series' own level has moved since history, alone and along with the rest."""
        rows, _, measurements = shape = len(staleness), *self.scale.shape
        proportional = happens(DRIFT.proportional, rows, 1, 1)
        in_proportion = (DRIFT.share_of_level * self._level * proportional).clamp(min=1)
        together = torch.randn(rows, 1, measurements) * torch.rand(shape)
        alone = torch.randn(shape) * log_normal(DRIFT.node_sigma, *shape)
        alone *= happens(torch.rand(rows, 1, 1), *shape)
        unit = (self._unexplained * in_proportion).where(~self._discrete, DRIFT.discrete_unit)
        return staleness * (together + alone) * unit

    def drifted(self, readings: Tensor, drift: Tensor, staleness: Tensor) -> Tensor:
        """The readings after a drift, which changes the noise along with the level."""
        drift = drift.where(~self._positive, drift.maximum(-DRIFT.largest_fall * self._level))
        sigma = DRIFT.noise_sigma * staleness.clamp(max=DRIFT.noise_staleness)
        stretch = log_normal(sigma, len(drift), 1, 1)
        stretch = stretch * log_normal(DRIFT.node_noise_share * sigma, *drift.shape)
        stretch = stretch * (1 + (drift / self._level).where(self._level > DRIFT.least_level, 0.0))
        stretch = (stretch - 1) * ~(self._discrete | (staleness == 0))
        return self.pushed(readings + (readings - self._centre) * stretch, drift)

    def novelty(self, rows: int) -> Tensor:
        """The size of the noise that a short history was too short to show."""
        return self._novelty * log_normal(DRIFT.novelty_sigma, rows, *self.scale.shape)

    def excursions(self, length: int, rows: int) -> Tensor:
        """`[length, rows, ...]`: slow swings that history was too short to show."""
        profile, shape = self._profile, (rows, *self.scale.shape)
        lengths = torch.full((1, 1, 1), float(length))
        wander = profile.wander_between(lengths, lengths) / self.scale
        rarity = (length / profile.count).clamp(max=1).sqrt() * ~(self._unseen | self._discrete)
        sizes = DRIFT.excursion * wander * rarity * log_normal(DRIFT.excursion_sigma, *shape)
        sizes = sizes * (self._unexplained / _LOOSELY_TIED).clamp(max=1)
        time = torch.linspace(0, DRIFT.most_excursion_turns, length).view(-1, 1, 1, 1)
        return sizes * (math.tau * (time * torch.rand(shape) + torch.rand(shape))).sin()

    def _allowed(self, push: Tensor) -> Tensor:
        return push.where(self._side == 0, self._side * push.abs())

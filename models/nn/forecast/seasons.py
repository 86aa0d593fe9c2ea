"""Each node's seasonal profile, and finding a window's place in it."""

import math

import torch
from torch import Tensor, nn

MOST_PATTERNS = 3
# In steps. Rounding must not decide on which day a row at midnight falls.
_ROUNDING = 0.25
_WORKING_SHARE = 5 / 7
# Of the window, or of the shortest period: rows too few to place in the seasons, and enough.
_TOO_FEW, _ENOUGH = 0.5, 0.75
_DEVIATIONS_FOR_90_PERCENT = 1.645
# A flat window has no shape, and so matches no place.
_LEAST_SQUARED_MOVE = 0.01


def waves(clock: Tensor, offsets: Tensor, periods: Tensor, harmonics: Tensor) -> Tensor:
    """`[batch, waves, offsets]`. A positive harmonic is a cosine, and a negative one a sine."""
    # Whole cycles go first: float32 cannot hold a large angle exactly enough.
    within = (clock - (clock / periods).floor() * periods).unsqueeze(2) + offsets
    speeds = (2 * math.pi * harmonics.abs() / periods).unsqueeze(1)
    return (within * speeds - (math.pi / 2 * (harmonics < 0)).unsqueeze(1)).cos()


def on_weekend(clock: Tensor, week: Tensor | float, monday: Tensor | float) -> Tensor:
    """`week` is its length in steps, and `monday` the clock at the start of one."""
    weeks = (clock - monday + _ROUNDING) / week
    return weeks - weeks.floor() >= _WORKING_SHARE


class Seasons(nn.Module):
    """A Fourier series for each node, over the steps of a window and those to come.

    A wave may hold only on workdays, or only on weekends.

    Args:
        terms: the number of waves, over all periods.
        places: how many clocks are tried for a window that comes without one.
    """

    offsets: Tensor
    periods: Tensor
    harmonics: Tensor
    on_workdays: Tensor
    on_weekends: Tensor
    week: Tensor
    monday: Tensor
    amplitudes: Tensor
    patterns: Tensor
    templates: Tensor
    clocks: Tensor

    def __init__(self, nodes: int, length: int, horizon: int, terms: int, places: int) -> None:
        super().__init__()
        self.length = length
        self.register_buffer("offsets", torch.arange(1.0 - length, horizon + 1), persistent=False)
        self.register_buffer("periods", torch.ones(terms))
        self.register_buffer("harmonics", torch.ones(terms))
        self.register_buffer("on_workdays", torch.ones(terms, 1))
        self.register_buffer("on_weekends", torch.ones(terms, 1))
        self.register_buffer("week", torch.ones(1))
        self.register_buffer("monday", torch.zeros(1))
        self.register_buffer("amplitudes", torch.zeros(nodes, terms))
        self.register_buffer("patterns", torch.zeros(MOST_PATTERNS, nodes))
        self.register_buffer("templates", torch.zeros(MOST_PATTERNS * length, places))
        self.register_buffer("clocks", torch.zeros(places))

    def forward(self, clock: Tensor, series: Tensor, doubt: Tensor) -> Tensor:
        """The waves at each step, `[batch, terms, time + steps]`.

        Where `clock` is NaN, it is guessed from `series`, `[batch, nodes, time]` without gaps.
        """
        match, place = (self.shape_of(series) @ self.templates).max(dim=1, keepdim=True)
        unknown = clock.isnan()
        placed = self.waves_at(torch.where(unknown, self.clocks[place], clock))
        # A window that resembles no part of the seasons gets none of them.
        trust = torch.where(unknown, (2 * match).clamp(0, 1) * (1 - doubt), 1.0)
        return placed * trust.unsqueeze(2)

    def doubt(self, clock: Tensor, readings: Tensor) -> Tensor:
        """`[batch, 1]`: 1 if there is no clock, and `[batch, time, nodes]` is too short to tell."""
        rows = torch.where(readings.isnan(), 0.0, 1.0).amax(dim=2).sum(dim=1, keepdim=True)
        share = rows / self.periods.amin(dim=0, keepdim=True).clamp(max=self.length)
        doubt = ((_ENOUGH - share) / (_ENOUGH - _TOO_FEW)).clamp(0, 1)
        return torch.where(clock.isnan(), doubt, 0.0)

    def swings(self) -> Tensor:
        """`[nodes, steps]`: how far the profile moves by each step, from nine places in ten."""
        speeds = (2 * math.pi * self.harmonics / self.periods).unsqueeze(1)
        variances = self.amplitudes.square() @ (1 - (speeds * self.offsets[self.length :]).cos())
        return _DEVIATIONS_FOR_90_PERCENT * variances.sqrt()

    def waves_at(self, clock: Tensor) -> Tensor:
        weekend = on_weekend(clock + self.offsets, self.week, self.monday).unsqueeze(1)
        holding = torch.where(weekend, self.on_weekends, self.on_workdays)
        return waves(clock, self.offsets, self.periods, self.harmonics) * holding

    def shape_of(self, series: Tensor) -> Tensor:
        """A unit vector of how the main patterns move, so that a product is a correlation."""
        moves = self.patterns @ series
        moves = (moves - moves.mean(dim=2, keepdim=True)).flatten(1)
        return moves / (moves.square().sum(dim=1, keepdim=True) + _LEAST_SQUARED_MOVE).sqrt()

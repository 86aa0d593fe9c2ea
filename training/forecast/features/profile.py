"""Fitting each node's seasonal profile, a Fourier series whose noisy terms are shrunk away."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

from upriver.models.nn.forecast.seasons import on_weekend, waves

_MOST_HARMONICS = 24
_MOST_FOLDS = 8
_RIDGE = 0.003
_LEAST_SHARE_KEPT = 0.05
_LEAST_OBSERVED = 0.05
_NEARBY = 5


@dataclass(frozen=True)
class Cycle:
    period: float
    """In steps."""
    monday: float | None = None
    """For a day that is set within its week: the clock at the start of a Monday."""
    days: Literal["all", "workdays", "weekends"] = "all"

    @property
    def whole(self) -> float:
        """The steps after which everything repeats."""
        return self.period if self.monday is None else 7 * self.period

    def holds(self, clock: Tensor) -> Tensor:
        if self.monday is None or self.days == "all":
            return torch.ones_like(clock, dtype=torch.bool)
        return on_weekend(clock, self.whole, self.monday) == (self.days == "weekends")

    def folds(self, clock: Tensor, count: int) -> Tensor:
        return (clock / self.period).long() % count

    def basis(self, clock: Tensor, harmonics: Tensor) -> Tensor:
        """`[rows, terms]`."""
        within, periods = (clock % self.period).float(), torch.full_like(harmonics, self.period)
        each = waves(within.unsqueeze(1), torch.zeros(1), periods, harmonics)[:, :, 0]
        return each * self.holds(clock).unsqueeze(1)


@dataclass(frozen=True)
class Season:
    """Cycles are dealt into folds, so that a row can be given a profile that it had no part in."""

    cycle: Cycle
    harmonics: Tensor
    amplitudes: Tensor
    """`[terms, nodes]`, from all the rows."""
    without_fold: Tensor
    """`[folds, terms, nodes]`."""
    explained: float
    """The share of the variance within a cycle that the other folds' profile explains."""

    def without_own_fold(self, clock: Tensor) -> Tensor:
        return self.without_fold[self.cycle.folds(clock, len(self.without_fold))]

    def at(self, clock: Tensor) -> Tensor:
        """`[rows, nodes]`."""
        return self.cycle.basis(clock, self.harmonics) @ self.amplitudes


def fit_seasons(series: Tensor, clock: Tensor, cycles: Sequence[Cycle]) -> list[Season]:
    """Each is fitted to what those before it leave of `series`, `[rows, nodes]`."""
    seasons = []
    for cycle in cycles:
        seasons.append(fit_season(series, clock, cycle))
        series = series - seasons[-1].at(clock)
    return seasons


def fit_season(series: Tensor, clock: Tensor, cycle: Cycle) -> Season:
    lowest = 1.0 if cycle.days == "all" else 0.0  # weekends have a mean of their own
    numbers = torch.arange(lowest, min(_MOST_HARMONICS, int(cycle.period / 2)) + 1)
    harmonics = torch.cat([numbers, -numbers])
    basis, swings = cycle.basis(clock, harmonics), without_trend(series, clock, cycle.whole)
    observed = (~swings.isnan()).float().mean(dim=0).clamp(min=_LEAST_OBSERVED)
    swings = swings.nan_to_num() / observed

    count = max(2, min(_MOST_FOLDS, math.ceil(float(clock[-1]) / cycle.period)))
    folds = [cycle.folds(clock, count) == fold for fold in range(count)]
    grams = torch.stack([basis[rows].T @ basis[rows] for rows in folds])
    moments = torch.stack([basis[rows].T @ swings[rows] for rows in folds])
    gram = grams.sum(dim=0) + _RIDGE * (1 + cycle.holds(clock).sum()) * torch.eye(len(harmonics))
    amplitudes = torch.linalg.solve(gram, moments.sum(dim=0))
    without = torch.linalg.solve(gram - grams, moments.sum(dim=0) - moments)

    noise = _noise_shares(amplitudes, without[grams.flatten(1).any(dim=1)])
    strict = without * _signal(noise)
    gain = float((strict * (2 * moments - grams @ strict)).sum())
    explained = gain / max(float(swings.square().sum()), 1e-20)
    # The candidates weigh the profile again, so it is shrunk by less, and by less still where the
    # harmonics next to one stand out too.
    nearby = avg_pool1d(noise.log()[None], _NEARBY, 1, _NEARBY // 2, count_include_pad=False)
    shrunk = _signal(noise.minimum(nearby[0].exp())).sqrt()
    kept = shrunk[:, 0] > 0
    amplitudes, without = (amplitudes * shrunk)[kept], (without * shrunk)[:, kept]
    return Season(cycle, harmonics[kept], amplitudes, without, explained)


def _noise_shares(amplitudes: Tensor, without_fold: Tensor) -> Tensor:
    """How much of each harmonic's power, over all nodes, the jackknife puts down to noise."""
    power = amplitudes.square().sum(dim=1).view(2, -1).sum(dim=0)
    if len(without_fold) < 2:
        return torch.ones_like(power)
    variances = (len(without_fold) - 1) * without_fold.var(dim=0, correction=0)
    shares = variances.sum(dim=1).view(2, -1).sum(dim=0) / power
    return shares.nan_to_num(1.0, 1.0).clamp(min=1e-6)


def _signal(noise_shares: Tensor) -> Tensor:
    """`[terms, 1]`: a harmonic's cosine and sine alike."""
    shares = (1 - noise_shares).repeat(2).unsqueeze(1)
    return shares.where(shares > _LEAST_SHARE_KEPT, 0.0)


def without_trend(series: Tensor, clock: Tensor, period: float) -> Tensor:
    """Less its mean over a whole cycle around each row, in which the season cancels."""
    start = (clock - period / 2).clamp(max=clock[-1] + 1 - period).clamp(min=clock[0])
    first, last = torch.searchsorted(clock, start), torch.searchsorted(clock, start + period)

    def sums(values: Tensor) -> Tensor:
        running = pad(values.cumsum(0, dtype=torch.float64), (0, 0, 1, 0))
        return (running[last] - running[first]).float()

    means = sums(series.nan_to_num()) / sums(~series.isnan())
    # Near the ends that cycle is off centre, so the mean is carried on along the overall trend.
    middles = (clock[first] + clock[last - 1]) / 2
    slope = ((means[-1] - means[0]) / float((middles[-1] - middles[0]).clamp(min=1))).nan_to_num()
    return series - means - (clock - middles).float().unsqueeze(1) * slope

"""Deciding what each candidate counts for in a forecast, and how wide its intervals are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean
from typing import Self

import numpy as np
import torch
from torch import Tensor

from upriver.models.arrays import Doubles
from upriver.models.metrics import chance_difference
from upriver.training.core.conformal import covering
from upriver.training.core.rows import Rows
from upriver.training.forecast.candidates.architectures import NETWORKS, SIMPLEST
from upriver.training.forecast.candidates.widths import informative

OriginErrors = Callable[[Tensor], Doubles]
"""From changes on the held-out rows to the relative error at each origin."""

_SPAN_ENDS = (4, 16, 64)
# An average of more models is steadier, so it is kept unless it is worse by this share, or by
# less where there are more than a few independent cases to go by.
_TOLERANCE = 0.02
_FEW_CASES = 30
_MOST_VOTES = 6
# A gain over the simplest model, in multiples of what chance explains: none and full trust.
_LEAD = (0.4, 1.0)
_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
# Chance lets the learned models gain this much on a random walk, where they later lose far more.
_AS_GOOD = 0.01
# Independent cases: too few to choose among those shares, and enough.
_CASES_FOR_A_SHARE = (5, 10)
_STRETCHES, _CASES_FOR_A_STRETCH = (1.0, 1.03, 1.06, 1.1), 150
_ORIGINS_IN_A_CASE = 4
# The held-out rows count against this many independent cases that say the widths are right.
_PRIOR_CASES = 25
_CASES_SAMPLED = 200_000
_LEAST_FACTOR, _LARGEST_FACTOR = 0.5, 4.0
_NARROWEST = 1e-3


@dataclass(frozen=True)
class _SpanBlend:
    """For a span of steps."""

    medians: dict[str, float]
    """Each candidate's share. They sum to 1."""
    widths: dict[str, float]
    stretch: float = 1.0
    """Multiplies the median's change. A mean of models that disagree moves too little."""

    def shares(self, name: str) -> Tensor:
        median, width = self.medians.get(name, 0.0), self.widths.get(name, 0.0)
        return torch.tensor([[self.stretch * median], [width], [width]])

    def of(self, changes: Mapping[str, Tensor]) -> Tensor:
        return torch.stack([changes[name] * self.shares(name) for name in self.medians]).sum(dim=0)

    def wider(self, factor: float) -> Self:
        return replace(self, widths={name: factor * share for name, share in self.widths.items()})


@dataclass(frozen=True)
class ForecastBlend:
    by_step: tuple[_SpanBlend, ...]

    @property
    def medians(self) -> dict[str, float]:
        """Each candidate's mean share over the steps."""
        names = dict.fromkeys(name for step in self.by_step for name in step.medians)
        return {name: fmean(step.medians.get(name, 0) for step in self.by_step) for name in names}

    @property
    def name(self) -> str:
        return "blend" if len(self.medians) > 1 else next(iter(self.medians))

    def shares(self) -> Tensor:
        """As `ForecastNetwork` takes them, in the order of `medians`."""
        each = [torch.hstack([step.shares(name) for step in self.by_step]) for name in self.medians]
        return torch.stack(each)

    def of(self, changes: Mapping[str, Tensor]) -> Tensor:
        each = torch.stack([changes[name] for name in self.medians], dim=2)
        return (each * self.shares()).sum(dim=2)


def choose_blend(
    changes: Mapping[str, Tensor], rows: Rows, errors: Callable[[slice], OriginErrors]
) -> ForecastBlend:
    """Span by span, as what helps at the first steps is lost in a mean over many later ones."""
    by_step: list[_SpanBlend] = []
    for span in _spans(rows.targets.shape[2]):
        within = {name: each[..., span] for name, each in changes.items()}
        outcomes = replace(rows, targets=rows.targets[..., span], weights=rows.weights[..., span])
        blend = _span_blend(within, outcomes, span.stop, errors(span))
        by_step += [blend] * (span.stop - span.start)
    return ForecastBlend(tuple(by_step))


def _spans(horizon: int) -> list[slice]:
    """Each reaches four times as far as the one before.

    >>> [(span.start, span.stop) for span in _spans(24)]
    [(0, 4), (4, 16), (16, 24)]
    """
    ends = [0, *(end for end in _SPAN_ENDS if end < horizon), horizon]
    return [slice(start, stop) for start, stop in pairwise(ends)]


def _span_blend(
    changes: Mapping[str, Tensor], rows: Rows, reach: int, errors: OriginErrors
) -> _SpanBlend:
    """The mean of the best candidates, drawn towards the simplest unless it is clearly better."""
    cases = len(rows) / reach  # origins within the last step's reach of each other overlap

    def error(names: list[str]) -> float:
        return float(errors(_mean_of(names).of(changes)).mean())

    ranked = sorted(changes, key=lambda name: error([name]))
    learned = [name for name in ranked if name != SIMPLEST] or ranked
    scores = np.array([error(learned[: count + 1]) for count in range(len(learned))])
    tolerance = _TOLERANCE * min(1, _FEW_CASES / cases)
    kept = learned[: np.flatnonzero(scores <= (1 + tolerance) * scores.min())[-1] + 1]
    # Many held-out rows can also tell which of them should count more than once.
    votes = list(kept)
    for _ in range(min(int(cases / _FEW_CASES), _MOST_VOTES)):
        votes.append(min(kept, key=lambda name: error([*votes, name])))
    blend = _mean_of(votes)
    if SIMPLEST in changes and SIMPLEST not in blend.medians:
        trust = _trust(blend.of(changes), changes[SIMPLEST], reach, errors)
        medians = {name: trust * share for name, share in blend.medians.items()}
        medians[SIMPLEST] = 1 - trust
        medians = {name: share for name, share in medians.items() if share}
        blend = _SpanBlend(medians, blend.widths if trust else medians)
    if cases >= _CASES_FOR_A_STRETCH:
        stretched = (replace(blend, stretch=stretch) for stretch in _STRETCHES)
        blend = min(stretched, key=lambda each: errors(each.of(changes)).mean())
    return blend.wider(_widening(blend.of(changes), rows) ** (cases / (cases + _PRIOR_CASES)))


def further_widening(blend: ForecastBlend, changes: Mapping[str, Tensor], rows: Rows) -> float:
    """The share by which the intervals must grow to hold 90% of these harder rows."""
    return max(0.0, _widening(blend.of(changes), rows) - 1)


def _mean_of(names: list[str]) -> _SpanBlend:
    """Only a network's widths follow the state of things, so those are used where there are any."""
    networks = [name for name in names if name in NETWORKS] or names
    medians, widths = ({x: each.count(x) / len(each) for x in each} for each in (names, networks))
    return _SpanBlend(medians, widths)


def _trust(learned: Tensor, simplest: Tensor, reach: int, errors: OriginErrors) -> float:
    """The share of the learned models: all if they clearly lead, or the least that does well."""
    trials = {share: errors(simplest.lerp(learned, share)) for share in _SHARES}
    least = min(each.mean() for each in trials.values())
    best = next(share for share in _SHARES if trials[share].mean() <= (1 + _AS_GOOD) * least)
    enough = float(np.interp(_cases(len(learned), reach), _CASES_FOR_A_SHARE, (0, 1)))
    lead = lead_over(trials[1.0], trials[0.0], reach)
    trust = max(best * enough, float(np.interp(lead, _LEAD, (0, 1))))
    return min(_SHARES, key=lambda share: abs(share - trust))


def _cases(origins: int, reach: int) -> float:
    return origins / max(reach, _ORIGINS_IN_A_CASE)


def lead_over(ours: Doubles, theirs: Doubles, reach: int) -> float:
    """Of errors up to the step `reach`, in multiples of what chance could explain."""
    if ours.mean() >= theirs.mean():
        return 0.0
    # Each origin counts alike, or one flood would decide alone.
    totals = (ours + theirs).clip(min=1e-12)
    chance = chance_difference(ours / totals, theirs / totals)
    lead = float(((theirs - ours) / totals).mean()) / max(chance, 1e-12)
    # A few origins that overlap agree with each other, and so look surer than they are.
    return lead * min(1, _cases(len(ours), reach) / _CASES_FOR_A_SHARE[1])


def _widening(changes: Tensor, rows: Rows) -> float:
    """The factor with which the intervals would have held 90% of the held-out values."""
    median, below, above = changes.unbind(dim=2)
    misses = rows.targets - median
    widths = torch.where(misses < 0, below, above).clamp(min=_NARROWEST)
    needed = (misses.abs() / widths)[informative(rows)]
    factor = covering(needed[:: len(needed) // _CASES_SAMPLED + 1])
    return min(max(factor, _LEAST_FACTOR), _LARGEST_FACTOR)

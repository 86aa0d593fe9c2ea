"""Checking a network's intervals on rows that it had not learned from, and correcting them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from upriver.models.arrays import Floats, Indices
from upriver.models.nn.diffusion.network import DiffusionNetwork
from upriver.models.scores import COVERAGE
from upriver.training.core.conformal import covering
from upriver.training.core.problem import Problem
from upriver.training.core.trained import answers_of
from upriver.training.diffusion.blend import Blend
from upriver.training.diffusion.refitting import refitted
from upriver.training.diffusion.setup.base import Setup

# The highest rows come from a few events, and the next may be unlike them. So their intervals
# must hold more than 90% of what was seen.
_PEAK_SHARE, _PEAK_COVERAGE = 0.05, 0.94
_PEAK_STEP, _LARGEST_PEAK_POWER = 0.125, 0.5
_FEW_WITH_GAPS = 0.05
# With this many rows, a node's own errors count as much as those of all the nodes.
_PRIOR_ROWS, _MOST_CHANGE = 100, 2.0


@dataclass(frozen=True)
class Misses:
    """Each is `[rows, nodes]`."""

    predicted: Tensor
    actual: Tensor
    ratios: Tensor
    """An error over its interval's half width, or NaN."""

    @classmethod
    def of(cls, answers: dict[str, Floats], truths: Floats | Tensor) -> Self:
        predicted, upper = (torch.as_tensor(answers[name]) for name in ("prediction", "upper"))
        actual = torch.as_tensor(truths)
        ratios = (predicted - actual).abs() / (upper - predicted)
        return cls(predicted, actual, ratios.where(ratios.isfinite(), torch.nan))

    @classmethod
    def joined(cls, each: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*(vars(one).values() for one in each), strict=True)))


def cover_later_rows(
    network: DiffusionNetwork, blend: Blend, problem: Problem, setup: Setup
) -> Misses:
    """One block of a series may be unusually calm or rough, and a model ages.

    So a model that can be fitted again is fitted at several times, and its intervals are made to
    cover all later rows. Others are checked on the validation rows.
    """

    def misses_on(rows: Indices) -> Misses:
        return Misses.of(answers_of(network, setup.inputs_of(rows)), setup.answers[rows])

    if not (problem.in_time_order and all(member.fit.again for member in blend.members)):
        return cover(network, misses_on(setup.split.validation))
    known, blocks = np.r_[setup.split.train, setup.split.validation], []
    for fold in problem.folds():
        network.replace_body(setup.in_users_units(refitted(blend, problem, fold.train)))
        blocks.append(misses_on(known[len(fold.train) :]))
    # Wide intervals in rows with gaps would hide that the others are too narrow.
    gaps = (setup.readings(known).isnan() & network.used).flatten(1).any(dim=1)
    may_narrow = gaps.float().mean() <= _FEW_WITH_GAPS
    return cover(network, Misses.joined(blocks), least_factor=0.0 if may_narrow else 1.0)


def cover(network: DiffusionNetwork, misses: Misses, least_factor: float = 1.0) -> Misses:
    """Rescale the predicted nodes' margins to cover `misses`, and return those in the new ones."""
    uncertainty, ratios = network.uncertainty, misses.ratios
    if uncertainty.level_power > 0:
        sizes = (misses.actual.abs() / uncertainty.mean_size).nanmean(dim=1).nan_to_num()
        peaks = sizes >= sizes.quantile(1 - _PEAK_SHARE)
        while uncertainty.peak_power < _LARGEST_PEAK_POWER and not _covers(ratios, peaks):
            uncertainty.peak_power += _PEAK_STEP
            ratios = ratios / uncertainty.sizes(misses.predicted).clamp(min=1) ** _PEAK_STEP
    factor = max(least_factor, _needed(ratios)) or 1.0
    _rescale(network, factor)
    return replace(misses, ratios=ratios / factor)


def follow_each_node(network: DiffusionNetwork, misses: Misses, newest_rows: int) -> None:
    """In a series, one node's errors can grow as the years pass, as when a gauge is re-rated.

    So each margin is suited to its own node's `misses`. Where the newest of them need more, it
    is widened half the way, since such a change may also pass.
    """
    overall, newest = _needed_at_each_node(misses.ratios), misses.ratios[-newest_rows:]
    overall = (overall / _needed(misses.ratios)).nan_to_num(1).clamp(1 / _MOST_CHANGE, _MOST_CHANGE)
    factors = (overall * overall.maximum(_needed_at_each_node(newest))).sqrt()
    _rescale(network, factors)


def _rescale(network: DiffusionNetwork, factor: Tensor | float) -> None:
    factors = torch.where(network.echoed, 1, factor)
    network.margin = factors * network.margin
    # Few of the rows may have had gaps, so what gaps add can only grow.
    network.gap_margin = factors.clamp(min=1) * network.gap_margin


def _needed_at_each_node(ratios: Tensor) -> Tensor:
    counts = ratios.isfinite().sum(dim=0)
    own = ratios.nanquantile(COVERAGE, dim=0).nan_to_num()
    return (counts * own + _PRIOR_ROWS * _needed(ratios)) / (counts + _PRIOR_ROWS)


def _covers(ratios: Tensor, peaks: Tensor) -> bool:
    missed = (ratios[peaks] > _needed(ratios)).sum()
    return bool(missed <= (1 - _PEAK_COVERAGE) * ratios[peaks].isfinite().sum())


def _needed(ratios: Tensor) -> float:
    return covering(ratios[ratios.isfinite()])

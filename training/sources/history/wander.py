"""How far each series strays from one window of history to the next, by the windows' length."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import HORIZONS, Profile
from upriver.training.sources.history.order_statistics import OrderStatistics
from upriver.training.sources.history.regressing import OUTLIER

# Pairs of windows, each pair half a window after the last.
_FEWEST_PAIRS = 6
# In median changes, of which Gaussian wander is 1.5. More comes from a few shifts of level.
_MOST_WANDER = 3.0
# A share of the pairs, and the spreads that a Gaussian change stays within that often.
_MOSTLY, _SPREADS_MOSTLY = 0.9, 1.64
# Its start and its end each show in up to four.
_PAIRS_OF_AN_INCIDENT = 9


def describe_wander(profile: Profile, scores: Tensor) -> None:
    """Set `wander` and `spikes`. Where history is too short for a horizon, the last one's stand."""
    profile.wander[:] = profile.spikes[:] = profile.step
    clipped = scores.clamp(-OUTLIER, OUTLIER)
    both_ways = torch.stack([scores, -scores], dim=1).nan_to_num(-torch.inf)
    for index, rows in enumerate(HORIZONS[1:], start=1):
        if len(scores) < 2 * rows:
            break
        shifts = _changes(_windows(scores, rows).nanmean(dim=-1))
        enough = (~shifts.isnan()).sum(dim=0) >= _FEWEST_PAIRS
        # The bulk's wander leaves out spikes, of which a long window may nearly always have some.
        wander = _allan_deviation(clipped, rows).maximum(_spread_with_tails(shifts))
        wander = (wander * profile.scale).maximum(profile.step / rows**0.5)
        profile.wander[index:] = wander.where(enough, profile.wander[index])

        extremes = _changes(_windows(both_ways, rows).amax(dim=-1)).amax(dim=1)
        spikes = _spread_with_tails(extremes.where(extremes.isfinite(), torch.nan))
        spikes = (spikes * profile.scale).maximum(profile.step)
        profile.spikes[index:] = spikes.where(enough, profile.spikes[index])


def _allan_deviation(scores: Tensor, rows: int) -> Tensor:
    shifts = _changes(_windows(scores, rows).nanmean(dim=-1))
    most = _MOST_WANDER * shifts.nanmedian(dim=0).values
    return shifts.square().nanmean(dim=0).sqrt().minimum(most)


def _spread_with_tails(changes: Tensor) -> Tensor:
    """Only of what recurs, so that an incident which nobody noted does not hide the next one."""
    columns = OrderStatistics(changes)
    share = (1 - _PAIRS_OF_AN_INCIDENT / columns.count).clamp(0, _MOSTLY)
    return columns.quantile(share) / _SPREADS_MOSTLY


def _windows(scores: Tensor, rows: int) -> Tensor:
    """Their rows are on a new last axis, and each overlaps the next by half."""
    return scores.unfold(0, rows, rows // 2)


def _changes(summaries: Tensor) -> Tensor:
    """The size of the change from each window to the one that begins where it ends."""
    return (summaries[2:] - summaries[:-2]).abs()

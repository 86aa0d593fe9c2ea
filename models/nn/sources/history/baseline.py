"""An alert comes some time after its fault, so a baseline may end with the fault's first rows."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import LARGEST, Profile
from upriver.models.nn.sources.history.window_summary import WindowSummary

# A reading has left its level if it is this many spreads away, and this share of the window's move.
_SPREADS_AWAY, _SHARE_OF_THE_MOVE = 6.0, 0.1


def without_the_onset(baseline: Tensor, now: WindowSummary, profile: Profile) -> Tensor:
    """Each series loses its last readings, if they have all left its level towards the window's.

    Left in, they would pass for noise as wide as the fault itself.
    """
    gaps = baseline.isnan()
    seen, values = (~gaps).float(), torch.where(gaps, 0.0, baseline).clamp(-LARGEST, LARGEST)
    earlier = seen.cumsum(dim=1) - seen
    first_half = seen * (2 * earlier < seen.sum(dim=1, keepdim=True))
    level = (values * first_half).sum(dim=1) / first_half.sum(dim=1).clamp(min=1)

    move = (now.mean - level) * now.readings.sign()
    far = _SPREADS_AWAY * profile.step.maximum(profile.wander_between(now.rows, now.rows))
    direction = (move.sign() * (move.abs() > far)).unsqueeze(1)
    least = far.maximum(_SHARE_OF_THE_MOVE * move.abs()).unsqueeze(1)
    is_usual = seen * ((values - level.unsqueeze(1)) * direction <= least)
    return baseline.where(is_usual.flip(1).cumsum(dim=1).flip(1) > 0, torch.nan)

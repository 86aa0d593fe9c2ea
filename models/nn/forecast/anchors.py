"""The levels to which a series may return, as features: how far it lies above each."""

from typing import NamedTuple

import torch
from torch import Tensor

SMOOTHED, WINDOW_MEDIAN, LONG_RUN_MEAN, LONG_RUN_MEDIAN, OWN_SLOPE, COMMON_SLOPE = range(6)
"""The positions of the features that `anchors` gives."""

SMOOTHING = 0.25
"""The newest step's weight in the smoothed level."""
RECENT_STEPS, MEDIAN_STEPS = 16, 9
# A series that has left its long-run level for a whole window has moved for good. So that level
# counts in full up to so many mean changes from the window's median, and not at all from twice
# as far.
_REACH = 2.0


class LongRun(NamedTuple):
    """Statistics of each node's anomaly over the history, `[..., nodes, 1]`."""

    mean: Tensor
    median: Tensor
    slope: Tensor


def smoothing_weights(steps: int) -> Tensor:
    """`[steps, 1]`, oldest first."""
    weights = (1 - SMOOTHING) ** torch.arange(steps - 1.0, -1, -1).unsqueeze(1)
    return weights / weights.sum()


def anchors(recent: Tensor, weights: Tensor, long_run: LongRun) -> Tensor:
    """From the anomaly's `[batch, nodes, steps]` to `[batch, nodes, features]`."""
    steps = min(recent.shape[2], MEDIAN_STEPS)
    # ONNX has no median: it is the last one or two of the upper half.
    highest = recent[:, :, -steps:].topk(steps // 2 + 1, dim=2).values
    median = highest[:, :, (steps - 1) // 2 :].mean(dim=2, keepdim=True)
    reach = _REACH * (recent[:, :, 1:] - recent[:, :, :-1]).abs().mean(dim=2, keepdim=True)
    away = torch.cat([long_run.mean, long_run.median], dim=-1) - median
    near = median + 2 * away.clamp(-reach, reach) - away.clamp(-2 * reach, 2 * reach)
    above = recent[:, :, -1:] - torch.cat([recent @ weights, median, near], dim=2)
    common = long_run.slope.mean(dim=-2, keepdim=True).expand_as(long_run.slope)
    slopes = torch.cat([long_run.slope, common], dim=-1)
    return torch.cat([above, slopes.expand(above.shape[0], -1, -1)], dim=2)

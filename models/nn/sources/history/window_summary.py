"""A window of any length, reduced to a few numbers for each series."""

from typing import NamedTuple

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import LARGEST

SHORT_WINDOW, LONG_WINDOW = 12, 30
"""In rows. No simulated window is longer, so what grows with the length stops growing there."""


class WindowSummary(NamedTuple):
    """Each is `[batch, nodes, measurements]`, and 0 for a series with no reading."""

    readings: Tensor
    """How many there are."""
    rows: Tensor
    """`[batch, 1, measurements]`: the rows in which any node reports that measurement."""
    reported: Tensor
    """`[batch, time, 1, measurements]`: 1 in those rows."""
    mean: Tensor
    lowest: Tensor
    highest: Tensor
    spread: Tensor
    """The mean distance from the mean."""
    trend: Tensor
    """The covariance with time, which runs from 0 to 1."""


def summarise(window: Tensor) -> WindowSummary:
    """From `[batch, time, nodes, measurements]`. A row with no reading changes nothing."""
    gaps = window.isnan()
    seen = (~gaps).float()
    values = torch.where(gaps, 0.0, window).clamp(-LARGEST, LARGEST)
    readings = seen.sum(dim=1)
    present, divisor = readings.sign(), readings.clamp(min=1)
    aside = (1 - seen) * (2 * LARGEST)
    lowest, highest = (values + aside).amin(dim=1) * present, (values - aside).amax(dim=1) * present
    # Counted from the lowest, the mean of a constant is exact, and a high level keeps its digits.
    rises = (values - lowest.unsqueeze(1)) * seen
    rise = rises.sum(dim=1) / divisor
    deviations = (rises - rise.unsqueeze(1)) * seen

    reported = seen.amax(dim=2, keepdim=True)
    rows = reported.sum(dim=1)
    time = reported.cumsum(dim=1) / rows.clamp(min=1).unsqueeze(1)
    spread, trend = deviations.abs().sum(dim=1), (deviations * time).sum(dim=1)
    return WindowSummary(
        readings, rows, reported, lowest + rise, lowest, highest, spread / divisor, trend / divisor
    )

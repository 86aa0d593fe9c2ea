"""The features that are weighted sums of a window's steps, as the columns of a matrix."""

import torch
from torch import Tensor

TRENDS = 5
"""The first features of a node describe its anomaly, which is its level less its profile."""
ANOMALY, LAST_CHANGE, ABOVE_SHORT_MEAN = range(3)
"""Three of those."""
SIGNALS = 8
"""The first features, the trends among them, are those that nodes pass to each other."""
_LAGS = 6
SHORT_SPAN, _LONGER_SPANS = 4, (8, 16, 32, 64, 128)


def own_filters(length: int, horizon: int) -> Tensor:
    """Applies to the anomaly's `length` steps, then the profile's `length + horizon`.

    The last features are the profile's level, and its move to each coming step.
    """
    anomaly, profile = torch.eye(2 * length + horizon).split([length, length + horizon])
    profile, coming = profile[:length], profile[length:]
    level = anomaly + profile
    spans = [span for span in _LONGER_SPANS if span < length]
    filters = [
        anomaly[-1],
        anomaly[-1] - _back(anomaly, 1),
        anomaly[-1] - anomaly[-SHORT_SPAN:].mean(dim=0),
        anomaly[-1] - anomaly.mean(dim=0),
        (anomaly[-1] - anomaly[0]) / length,
        *(_back(level, lag) - _back(level, lag + 1) for lag in range(_LAGS)),
        *(level[-1] - level[-span:].mean(dim=0) for span in (*spans, length)),
        profile[-1] - _back(profile, SHORT_SPAN),
        profile[-1],
        *(coming - profile[-1]),
    ]
    return torch.stack(filters, dim=1)


def other_filters(length: int) -> Tensor:
    """For a measurement that is only an input: its newest steps, its last change, its mean."""
    steps = torch.eye(length)
    newest = [_back(steps, lag) for lag in range(_LAGS)]
    return torch.stack([*newest, newest[0] - newest[1], steps.mean(dim=0)], dim=1)


def recent_means(length: int) -> Tensor:
    """The mean of the last few of `length` steps, and of them all."""
    steps = torch.eye(length)
    return torch.stack([steps[-SHORT_SPAN:].mean(dim=0), steps.mean(dim=0)], dim=1)


def _back(steps: Tensor, lag: int) -> Tensor:
    return steps[max(len(steps) - 1 - lag, 0)]

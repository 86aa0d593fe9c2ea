"""When each series left its usual range. Where a fault reaches everything, only the order tells."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.changes import SeriesChanges
from upriver.models.nn.sources.history.profile import LARGEST
from upriver.models.nn.sources.history.window_summary import LONG_WINDOW

# In spreads: nearer than this, a reading is ordinary. One more makes it sure to have left.
_ORDINARY, _SURE = 2.5, 2.0
# In rows: a series that leaves this much later than the first is seldom the cause.
_CLOSE_BEHIND = 2.0


def onset_features(changes: SeriesChanges) -> Tensor:
    """`[features, batch, nodes, measurements]`. A row with no reading changes nothing.

    Each reading beyond the ordinary has a chance of being the onset, so the features are smooth.
    """
    window, now = changes.window, changes.now
    readings = torch.where(window.isnan(), changes.reference.unsqueeze(1), window)
    distance = (readings.clamp(-LARGEST, LARGEST) - changes.reference.unsqueeze(1)).abs()
    beyond = (distance / changes.unit.unsqueeze(1) - _ORDINARY).clamp(0.0, _SURE)
    begun = 1 - (-beyond.square().cumsum(dim=1)).exp()
    rows = now.rows.clamp(min=1)
    since = (begun * now.reported).sum(dim=1) / rows * changes.judged
    length = rows.clamp(max=LONG_WINDOW)
    rows_beyond = beyond.sum(dim=1) * (length / rows / _SURE) * changes.judged
    behind = (since.amax(dim=(1, 2), keepdim=True) - since) * length
    named = {
        "share of the window since": since,
        "among the first": 2 * (-behind / _CLOSE_BEHIND).exp() * rows_beyond.clamp(max=1),
        "rows behind the first": (1 + behind).log() / 2,
        "rows beyond the ordinary": (1 + rows_beyond).log(),
    }
    return torch.stack(list(named.values()))

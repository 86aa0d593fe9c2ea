"""When each series left its usual range. Where a fault reaches everything, only the order tells."""

from typing import NamedTuple

import torch
from torch import Tensor

from upriver.models.nn.sources.history.changes import SeriesChanges
from upriver.models.nn.sources.history.moves import TINY
from upriver.models.nn.sources.history.profile import LARGEST
from upriver.models.nn.sources.history.window_summary import LONG_WINDOW

# A reading's standard deviation, from a step between two and from a mean distance.
_DEVIATIONS_IN_A_STEP, _DEVIATIONS_IN_A_SPREAD = 1.4, 0.8
# In standard deviations: nearer than the first, a reading is ordinary.
_ORDINARY, _LARGEST_EXCESS = 3.0, 100.0
# The squared excess after which a change has most likely begun, and surely has.
_LIKELY, _SURE = 6.0, 100.0
# In evidence. A series with less has only flickered, and says nothing of the onset.
_FLICKER = 0.5
# In spreads, and as a ratio.
_CLEAR_OF_ZERO, _DEEPEST_FALL = 2.0, 16.0


class Onsets(NamedTuple):
    """Each is `[batch, nodes, measurements]`. Rows are counted as in a window that is not long."""

    first_move: Tensor
    """How far the series lay beyond the ordinary when the first of all did."""
    rows_behind: Tensor
    """How much later than that it left."""
    rows_beyond: Tensor
    share_since: Tensor
    """Of the window, since it left."""


def onsets(changes: SeriesChanges) -> Onsets:
    """Each row has a chance of being the onset, so all is smooth. An empty one changes nothing."""
    window, now, reference = changes.window, changes.now, changes.reference.unsqueeze(1)
    deviation = torch.maximum(
        changes.unit / _DEVIATIONS_IN_A_STEP, changes.before.spread / _DEVIATIONS_IN_A_SPREAD
    )
    deviation = deviation.maximum(changes.wander * changes.known).unsqueeze(1)
    readings = torch.where(window.isnan(), reference, window)
    distance = (readings - reference).abs().clamp(max=LARGEST)
    # About as on a log scale, on which a noisy series can fall as far as it can rise.
    can_fall = changes.positive & (changes.reference > _CLEAR_OF_ZERO * changes.unit)
    level = (changes.reference * can_fall).unsqueeze(1)
    distance = distance * (level / readings.clamp(min=TINY)).clamp(1.0, _DEEPEST_FALL).sqrt()
    counted = (changes.evidence - _FLICKER).clamp(0.0, 1.0) * changes.judged
    excess = (distance / deviation - _ORDINARY).clamp(0.0, _LARGEST_EXCESS) * counted.unsqueeze(1)
    squares = excess.square()

    anywhere = squares.sum(dim=(2, 3), keepdim=True).clamp(max=_SURE)
    so_far = anywhere.cumsum(dim=1)
    first_move = (squares * ((anywhere - so_far) / _LIKELY).exp()).sum(dim=1).sqrt()
    rows = now.rows.clamp(min=1)
    since, since_any = (
        ((1 - (total / -_LIKELY).exp()) * now.reported).sum(dim=1) / rows
        for total in (squares.cumsum(dim=1), so_far)
    )
    length = rows.clamp(max=LONG_WINDOW)
    beyond = excess.clamp(max=1).sum(dim=1) * (length / rows)
    return Onsets(first_move, (since_any - since).relu() * length, beyond, since)

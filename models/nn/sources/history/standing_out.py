"""Two signs of a source, which real faults bear out more often than simulated ones can teach."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.node_features import NodeFeatures
from upriver.models.nn.sources.history.window_summary import SHORT_WINDOW

# In log odds, for a measurement that other nodes have too and for one that they lack: what a lead
# of 1 in evidence gains, and what the whole of the first move does.
_LEAD, _FIRST = (2.0, 0.4), (1.0, 2.5)
_LARGEST_LEAD = 6.0


def standing_out(features: NodeFeatures) -> Tensor:
    """`[batch, nodes]`, in log odds. A node gains if it moved alone, or first.

    What moves at one node alone has not travelled there. The alert's measurement has travelled, so
    that is left to the networks. Between unlike measurements, order says more than size.
    """
    profile, series = features.changes.profile, features.series
    for_lead = torch.where(profile.is_shared(), *_LEAD) * (1 - profile.twins.mean())
    alone = series.lead.clamp(0.0, _LARGEST_LEAD) * (features.unwatched * for_lead)
    timed = (features.changes.now.rows / SHORT_WINDOW).clamp(max=1).square()
    first = series.share_of_first_move * (timed * torch.where(profile.is_shared(), *_FIRST))
    return (alone.amax(dim=2) + first.amax(dim=2)) * features.busy

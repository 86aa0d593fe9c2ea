"""From the network for all measurements, the tracer and two signs of a source, to one answer."""

from dataclasses import dataclass

import torch
from torch import Tensor

from upriver.models.nn.sources.history.moves import TINY
from upriver.models.nn.sources.history.node_features import NodeFeatures
from upriver.models.nn.sources.history.tracer import Tracer
from upriver.models.nn.sources.history.window_summary import SHORT_WINDOW

# In log odds, for a measurement that other nodes have too and for one that they lack: what a lead
# of 1 in evidence gains, and what the whole of the first move does.
_LEAD, _FIRST = (2.0, 0.4), (1.0, 2.5)
_LARGEST_LEAD = 6.0
_SIGNS_AFTER_THE_TRACE = 0.33
# The share of the sharp answer, from no evidence of an incident to sure evidence.
_LEAST_TRUST, _MOST_TRUST = 0.1, 0.94


@dataclass(frozen=True)
class Mixture:
    """The signs and the trace find a source in any noise, so a vague answer keeps a share."""

    signs: float
    """The weight of the signs."""
    vagueness: float
    """What the network's scores are multiplied by for the vague answer."""

    def scores(
        self, scores: Tensor, evidence: Tensor, features: NodeFeatures, tracer: Tracer | None
    ) -> Tensor:
        """On the scale of the network's own `scores`."""
        signs = self.signs * signs_of_a_source(features)
        sharp = (scores + signs).softmax(dim=1)
        if tracer:
            traced = tracer.mixed_into(sharp, features)
            sharp = ((traced + TINY).log() + _SIGNS_AFTER_THE_TRACE * signs).softmax(dim=1)
            sharp = tracer.parents.to_the_quiet(sharp, features)
        trust = _LEAST_TRUST + (_MOST_TRUST - _LEAST_TRUST) * evidence.sigmoid()
        mixed = torch.lerp((self.vagueness * scores).softmax(dim=1), sharp, trust)
        return (mixed + TINY).log() + (scores - scores.log_softmax(dim=1))


def signs_of_a_source(features: NodeFeatures) -> Tensor:
    """`[batch, nodes]`, in log odds. A node gains if it moved alone, or first.

    Real faults bear these out more often than simulated ones can teach. What moves at one node
    alone has not travelled there. The alert's measurement has travelled, so that is left to the
    networks. Between unlike measurements, order says more than size.
    """
    profile, series = features.changes.profile, features.series
    for_lead = torch.where(profile.is_shared(), *_LEAD) * (1 - profile.twins.mean())
    alone = series.lead.clamp(0.0, _LARGEST_LEAD) * (features.unwatched * for_lead)
    timed = (features.changes.now.rows / SHORT_WINDOW).clamp(max=1).square()
    first = series.share_of_first_move * (timed * torch.where(profile.is_shared(), *_FIRST))
    return (alone.amax(dim=2) + first.amax(dim=2)) * features.busy

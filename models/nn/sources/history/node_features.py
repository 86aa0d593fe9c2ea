"""A node is described by where it stands towards the alert, and by its strangest few series.

So the description has one size, and one meaning, whatever the measurements are.
"""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from upriver.models.nn.operators.relatives import Relatives
from upriver.models.nn.sources.history.changes import SeriesChanges
from upriver.models.nn.sources.history.series_features import series_features, share_explained

MOST_SERIES = 4
NODE_FEATURES = 17
"""They come first, and the first of them is 0 for a node whose edges do not count."""
# A series fades in over this lead in evidence, so that rounding cannot swap it for another.
_FADE = 0.1
# The lead that the alert's measurement is given.
_ALERTED_LEAD = 3.0
# In evidence: a series beyond this has clearly moved.
_CLEAR = 1.5


class NodeFeatures:
    """Gives `[batch, nodes, features]`: the node's own, then each series' weight and features."""

    def __init__(
        self,
        changes: SeriesChanges,
        relatives: Relatives,
        alerted: Tensor,
        alerted_measurement: Tensor,
    ) -> None:
        self.changes, self._relatives = changes, relatives
        self._alerted, self.watched = alerted.unsqueeze(2), alerted_measurement.unsqueeze(1)
        self.linked = (~changes.new).float()
        self._exists = changes.known | changes.seen | changes.seen_before
        self._series = series_features(changes, relatives, alerted_measurement, self.linked)
        self._in_watched = (changes.evidence * self.watched).amax(dim=2, keepdim=True)
        self._of_the_alert = [
            *_alert(relatives, self._alerted, self.linked),
            self._in_watched / 2,
            (self.at_the_alert() / 2).expand_as(self.linked),
        ]

    @cached_property
    def unwatched(self) -> Tensor:
        """`[batch, 1, measurements]`: those that are neither the alert's nor its twins."""
        return self.watched @ self.changes.profile.twins == 0

    @cached_property
    def busy(self) -> Tensor:
        """`[batch, nodes]`, near 0 for a node that is mostly idle, and 1 for a new one.

        An idle node is more often set to work by a fault than the cause of one.
        """
        profile = self.changes.profile
        usual = profile.presence.sum(dim=1) / (profile.count > 0).sum(dim=1).clamp(min=1)
        return usual.square().where(~self.changes.new[..., 0], 1.0)

    def at_the_alert(self) -> Tensor:
        """`[batch, 1, 1]`: the evidence in the series that raised the alert."""
        return (self._in_watched * self._alerted).amax(dim=1, keepdim=True)

    def of_all(self) -> Tensor:
        return self._of(self._exists, min(MOST_SERIES, self._exists.shape[2]))

    def of_the_alerted(self) -> Tensor:
        """As if the alert's measurement were the only one."""
        return self._of(self._exists & (self.watched > 0), 1)

    def _of(self, among: Tensor, count: int) -> Tensor:
        evidence, relatives, linked = self.changes.evidence * among, self._relatives, self.linked
        ranked = (evidence + _ALERTED_LEAD * self.watched).where(among, -_FADE)
        top, places = pad(ranked, (0, 1), value=-_FADE).topk(count + 1, dim=2)
        weights = ((top[..., :-1] - top[..., -1:]) / _FADE).clamp(max=1)
        places = places[..., :-1].clamp(max=evidence.shape[2] - 1)
        chosen = _at_places(self._series, places)
        series = torch.cat([weights.unsqueeze(0), weights * chosen]).permute(1, 2, 3, 0).flatten(2)
        own = [
            linked,
            *self._of_the_alert,
            *_breadth(evidence, among),
            share_explained(evidence.amax(dim=2, keepdim=True), relatives, linked),
            *_activity(self.changes, among),
            *_strangest_relatives(relatives, evidence, linked),
        ]
        return torch.cat([*own, series], dim=2)


def _at_places(series: Tensor, places: Tensor) -> Tensor:
    """From `[features, batch, nodes, measurements]`, the measurements `[batch, nodes, count]`.

    ONNX Runtime gathers along a short last axis slowly, so the last two become one.
    """
    features, _, nodes, measurements = series.shape
    firsts = measurements * torch.arange(nodes, device=places.device).unsqueeze(1)
    flat = (places + firsts).flatten(1).expand(features, -1, -1)
    return series.flatten(2).gather(2, flat).view(features, -1, *places.shape[1:])


def _activity(changes: SeriesChanges, among: Tensor) -> list[Tensor]:
    """The share of its series that a node usually reports, and the share that it has begun to."""
    count = among.float().sum(dim=2, keepdim=True).clamp(min=1)
    usual = changes.profile.presence * changes.known
    begun = (changes.seen & ~changes.seen_before) * (1 - usual)
    return [(x * among).sum(dim=2, keepdim=True) / count for x in (usual, begun)]


def _strangest_relatives(relatives: Relatives, evidence: Tensor, linked: Tensor) -> list[Tensor]:
    """The evidence in any measurement, for four kinds of relative even where there are two."""
    squares = (2 * evidence.amax(dim=2, keepdim=True)).exp() * linked
    sums = relatives(squares.transpose(0, 1).contiguous())
    return [(1 + torch.cat([*sums, *sums][:4], dim=2).transpose(0, 1) * linked).log() / 4]


def _alert(relatives: Relatives, alerted: Tensor, linked: Tensor) -> list[Tensor]:
    """Whether the node is alerted, whether it is upstream of an alert, and whether any is."""
    any_alert = alerted.amax(dim=1, keepdim=True).expand_as(alerted)
    downstream = relatives.downstream(alerted)
    # Without all the ancestors at hand, none may be ruled out here. Nor may a new node.
    upstream = (alerted + downstream).sign() if relatives.complete else any_alert
    return [alerted, upstream.where(linked > 0, any_alert), any_alert]


def _breadth(evidence: Tensor, exists: Tensor) -> list[Tensor]:
    """How many series it has and how many moved, and its strangest against the strangest of all."""
    count = exists.float().sum(dim=2, keepdim=True)
    moved = (evidence - _CLEAR).clamp(0, 1).sum(dim=2, keepdim=True)
    strangest = evidence.amax(dim=2, keepdim=True)
    lead = (strangest - strangest.amax(dim=1, keepdim=True)).exp()
    return [(1 + count).log() / 2, (1 + moved).log(), moved / count.clamp(min=1), lead]

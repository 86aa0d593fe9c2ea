"""A node is described by where it stands towards the alert, and by its strangest few series.

So the description has one size, and one meaning, whatever the measurements are.
"""

from functools import cached_property

import torch
from torch import Tensor

from upriver.models.nn.operators.relatives import Relatives
from upriver.models.nn.sources.history.changes import SeriesChanges
from upriver.models.nn.sources.history.series_features import (
    SeriesFeatures,
    share_explained,
    stacked,
)

MOST_SERIES = 4
NODE_FEATURES = 20
"""They come first, and the first of them is 0 for a node whose edges do not count."""
# A series fades in over this lead in evidence, so that rounding cannot swap it for another.
_FADE = 0.1
# The lead that the alert's measurement is given.
_ALERTED_LEAD = 3.0
# How sharply the measurement that moved most at the children outweighs the others.
_SHARPNESS = 3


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
        self.exists = changes.known | changes.seen | changes.seen_before
        self.series = SeriesFeatures(changes, relatives, self.linked)
        self._of_series = self.series.all(self.watched)
        alerting = evidence_at_the_alert(changes.evidence, alerted) * self.watched
        self.at_the_alert = alerting.amax(dim=2, keepdim=True)
        """`[batch, 1, 1]`: the evidence in the series that raised the alert."""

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

    @cached_property
    def towards_the_children(self) -> Tensor:
        """`[4, batch, nodes, 1]`, over all measurements: see `_towards_the_children`."""
        return self._towards_the_children(torch.ones_like(self.watched), self.changes.evidence)

    def of_all(self) -> Tensor:
        measurements = torch.ones(self.exists.shape[2], device=self.exists.device)
        evidence = self.changes.evidence
        if len(measurements) > 1:  # or a change of load would crowd out what moved at one node
            evidence = (evidence - self.changes.common_evidence).relu()
        return self._of(evidence, measurements, MOST_SERIES)

    def of_the_alerted(self) -> Tensor:
        """As if the alert's measurement were the only one."""
        return self._of(self.changes.evidence, self.watched, 1)

    def _of(self, evidence: Tensor, measurements: Tensor, most: int) -> Tensor:
        among = self.exists * measurements
        evidence = evidence * among
        strangest = evidence.amax(dim=2, keepdim=True)
        kinds = (self.series.at_relatives * measurements).amax(dim=3, keepdim=True) / 2
        own = [
            self._of_the_alert,
            self._breadth(among, strangest),
            torch.cat([kinds, kinds])[:4],  # an undirected graph has two
            self._towards_the_children(measurements, evidence),
        ]
        chosen = self._chosen(evidence, among, most)
        return torch.cat([torch.cat(own).squeeze(3).permute(1, 2, 0), chosen], dim=2)

    def _chosen(self, evidence: Tensor, among: Tensor, most: int) -> Tensor:
        """The weights and features of the `most` series that moved furthest, or first."""
        series, measurements = self._of_series, among.shape[2]
        weights = among
        if measurements > most:
            first = (1 + self.series.onsets.first_move).log()
            ranks = evidence.maximum(first) + _ALERTED_LEAD * self.watched
            top, places = ranks.where(among > 0, -_FADE).topk(most + 1, dim=2)
            weights = ((top[..., :-1] - top[..., -1:]) / _FADE).clamp(max=1)
            series = _at_places(series, places[..., :-1])
        return torch.cat([weights.unsqueeze(0), series]).permute(1, 2, 3, 0).flatten(2)

    @cached_property
    def _of_the_alert(self) -> Tensor:
        alerted, linked, relatives = self._alerted, self.linked, self._relatives
        any_alert = alerted.amax(dim=1, keepdim=True).expand_as(alerted)
        # Without all the ancestors at hand, none may be ruled out here. Nor may a new node.
        upstream = any_alert
        if relatives.complete:
            upstream = (alerted + relatives.downstream(alerted)).sign().where(linked > 0, any_alert)
        at_the_alert = (self.at_the_alert / 2).expand_as(linked)
        return stacked([linked, alerted, upstream, any_alert, at_the_alert])

    def _breadth(self, among: Tensor, strangest: Tensor) -> Tensor:
        """The shares of its series that moved, usually report and have begun to, and how it
        stands among the nodes."""
        changes = self.changes
        usual = changes.profile.presence * changes.known
        begun = (changes.seen & ~changes.seen_before) * (1 - usual)
        count = among.sum(dim=2, keepdim=True)
        sums = (stacked([self.series.clear, usual, begun]) * among).sum(dim=3, keepdim=True)
        lead = (strangest - strangest.amax(dim=1, keepdim=True)).exp()
        explained = self.series.share_explained
        if among.shape[2] > 1:
            explained = share_explained(strangest, self._relatives, self.linked)
        rest = stacked([(1 + sums[0]).log(), strangest / 2, lead, 3 * explained])
        return torch.cat([sums / count.clamp(min=1), rest])

    def _towards_the_children(self, measurements: Tensor, evidence: Tensor) -> Tensor:
        """In what moved at its children: whether the node lacks it, its own evidence, the share of
        the children that moved, and the share of all that moved which it explains."""
        series = self.series
        weights = ((_SHARPNESS * series.at_relatives[-2]).exp() - 1) * measurements
        weights = weights / (1 + weights.sum(dim=2, keepdim=True))
        lacks = (~self.exists).float()
        traits = [lacks, evidence / 2, series.share_of_children, series.share_explained]
        return torch.sum(stacked(traits) * weights, dim=3, keepdim=True)


def evidence_at_the_alert(evidence: Tensor, alerted: Tensor) -> Tensor:
    """`[batch, 1, measurements]`: the most at an alerted node or, with no alert, at any node."""
    counted = alerted + (1 - alerted.amax(dim=1, keepdim=True))
    return (evidence * counted.unsqueeze(2)).amax(dim=1, keepdim=True)


def _at_places(series: Tensor, places: Tensor) -> Tensor:
    """From `[features, batch, nodes, measurements]`, the measurements `[batch, nodes, count]`.

    ONNX Runtime gathers along a short last axis slowly, so the last two become one.
    """
    features, _, nodes, measurements = series.shape
    firsts = measurements * torch.arange(nodes, device=places.device).unsqueeze(1)
    flat = (places + firsts).flatten(1).expand(features, -1, -1)
    return series.flatten(2).gather(2, flat).view(features, -1, *places.shape[1:])

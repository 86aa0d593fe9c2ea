"""Scoring the nodes by comparing a window of readings with its baseline and with normal history."""

import torch
from torch import Tensor

from upriver.models.data.tensors import ANY, Signature, TensorSpec
from upriver.models.nn.sources.history.changes import SeriesChanges
from upriver.models.nn.sources.history.incident_gnn import IncidentGnn
from upriver.models.nn.sources.history.node_features import NodeFeatures
from upriver.models.nn.sources.history.profile import Profile
from upriver.models.nn.sources.history.series_features import largest_elsewhere
from upriver.models.nn.sources.history.tracer import Tracer
from upriver.models.nn.sources.history.window_summary import LONG_WINDOW, SHORT_WINDOW
from upriver.models.nn.sources.network import SourceScorer

# The evidence of an incident in a window with no reading at all, which must not pass for healthy.
_NO_DATA = 100.0
# Both in evidence.
_ALARMING, _LARGEST_LEAD = 2.0, 6.0
_LEAD_WEIGHT = 1.5
# The higher this power, the nearer a sum over twins is to their largest.
_POWER = 4


class IncidentScorer(SourceScorer):
    """The `profile` turns readings into features that have no unit, and `gnns` score them.

    The first sees all measurements. The second, if there is one, is a `Tracer`.
    A node marked in `new` stands for a service that history and the graph do not know.
    """

    kind = "incident-window-scorer"
    context = ("baseline", "alerted", "alerted_measurement", "new")
    extras = ("evidence", "causes")
    ignored: Tensor
    caution: Tensor
    """How much more evidence a long normal window has than a short one, or less."""

    def __init__(self, profile: Profile, *gnns: IncidentGnn) -> None:
        super().__init__(profile, *gnns)
        self.measurements = profile.centre.shape[1]
        self.register_buffer("ignored", torch.zeros(len(profile.centre), dtype=torch.bool))
        self.register_buffer("caution", torch.zeros(1))

    def ignored_nodes(self) -> Tensor:
        return self.ignored

    def signature(self, nodes: int, outputs: tuple[str, ...]) -> Signature:
        series = {"nodes": nodes, "measurements": self.measurements}
        sizes = {"unusual": {"value": 1}, "evidence": series, "causes": series}
        return Signature(
            inputs=(
                TensorSpec.of("window", None, time=ANY, **series),
                TensorSpec.of("baseline", "gap", time=ANY, **series),
                TensorSpec.of("alerted", "zero", nodes=nodes),
                TensorSpec.of("alerted_measurement", "zero", measurements=self.measurements),
                TensorSpec.of("new", "zero", nodes=nodes),
            ),
            outputs=tuple(
                TensorSpec.of(name, None, **sizes.get(name, {"nodes": nodes})) for name in outputs
            ),
        )

    def forward(
        self,
        window: Tensor,
        baseline: Tensor,
        alerted: Tensor,
        alerted_measurement: Tensor,
        new: Tensor,
    ) -> tuple[Tensor, ...]:
        profile, gnn, *tracers = self.parts
        assert isinstance(profile, Profile)
        assert isinstance(gnn, IncidentGnn)
        gaps = torch.where(self.ignored & (new == 0), torch.nan, 0.0)[:, None, :, None]
        changes = SeriesChanges(profile, window + gaps, baseline + gaps, new)
        if tracers:
            alerted_measurement = _named_or_guessed(alerted_measurement, alerted, changes)
        features = NodeFeatures(changes, gnn.shared.relatives, alerted, alerted_measurement)
        outputs = gnn(features.of_all())
        # Half of the lead goes in before the trace, which is thus less easily overruled.
        half_lead = _LEAD_WEIGHT / 2 * _lead(features) if self.measurements > 1 else 0.0
        scores = outputs[:, :-1] + half_lead
        for tracer in tracers:
            assert isinstance(tracer, Tracer)
            scores = tracer.mixed_into(scores, features)
        rows = changes.now.rows
        evidence = outputs[:, -1:] - self.caution * _longness(rows)
        evidence = evidence.where(rows.amax(dim=2) > 0, _NO_DATA)
        return scores + half_lead, evidence, changes.evidence, changes.causes()


def _named_or_guessed(named: Tensor, alerted: Tensor, changes: SeriesChanges) -> Tensor:
    """An alert that names no measurement is taken to watch what moved both there and elsewhere."""
    there = changes.evidence * alerted.unsqueeze(2)
    evidence = torch.minimum(there.amax(dim=1), (changes.evidence - there).amax(dim=1))
    guessed = evidence >= evidence.amax(dim=1, keepdim=True).clamp(min=_ALARMING)
    return named.where(named.amax(dim=1, keepdim=True) > 0, guessed.float())


def _longness(rows: Tensor) -> Tensor:
    """`[batch, 1]`, from 0 for a short window to 1 for a long one."""
    length = rows.sum(dim=2) / rows.sign().sum(dim=2).clamp(min=1)
    return ((length - SHORT_WINDOW) / (LONG_WINDOW - SHORT_WINDOW)).clamp(0.0, 1.0)


def _lead(features: NodeFeatures) -> Tensor:
    """`[batch, nodes]`: how much further a node has moved, in some measurement, than any other.

    What moves at one node alone has not travelled there. Real faults bear this out more often than
    the few thousand simulated ones can teach. The alert's measurement has travelled, so that is
    left to the network. One that no other node has is set against all that the others do have.
    """
    profile = features.changes.profile
    together = ((_POWER * features.changes.rare_evidence).exp() @ profile.twins).log() / _POWER
    rivals = together.where((profile.count > 0).sum(dim=0) > 1, together.amax(dim=2, keepdim=True))
    lead = (together - largest_elsewhere(rivals)).clamp(0.0, _LARGEST_LEAD)
    return (lead * features.unwatched).amax(dim=2) * features.busy * (1 - profile.twins.mean())

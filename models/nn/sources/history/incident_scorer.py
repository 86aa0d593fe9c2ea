"""Scoring the nodes by comparing a window of readings with its baseline and with normal history."""

import torch
from torch import Tensor

from upriver.models.data.tensors import ANY, Signature, TensorSpec
from upriver.models.nn.operators.relatives import Relatives
from upriver.models.nn.sources.history.changes import SeriesChanges
from upriver.models.nn.sources.history.incident_gnn import IncidentGnn
from upriver.models.nn.sources.history.mixture import Mixture
from upriver.models.nn.sources.history.node_features import NodeFeatures, evidence_at_the_alert
from upriver.models.nn.sources.history.persistence import persistence
from upriver.models.nn.sources.history.profile import HORIZONS, Profile, at_horizon
from upriver.models.nn.sources.history.series_features import share_explained
from upriver.models.nn.sources.history.tracer import Tracer
from upriver.models.nn.sources.network import SourceScorer

# The evidence of an incident in a window with no reading at all, which must not pass for healthy.
_NO_DATA = 100.0
# In evidence: a series below this raised no alert.
_ALARMING = 1.2
# The power of the share that one source explains, for each unit of evidence that most nodes have.
_FOR_COMMON_EVIDENCE = 3


class IncidentScorer(SourceScorer):
    """The `profile` turns readings into features that have no unit, and `gnns` score them.

    The first sees all measurements. The second, if there is one, is a `Tracer`.
    A node marked in `new` stands for a service that history and the graph do not know.

    Args:
        mixture: the fields of a `Mixture`, which corrects for how real incidents differ from
            simulated ones. Without it, the scores are the first network's alone.
    """

    kind = "incident-window-scorer"
    context = ("baseline", "alerted", "alerted_measurement", "new")
    extras = ("evidence", "causes")
    ignored: Tensor
    caution: Tensor
    """`[horizons, 1, 1]`: how much more evidence normal windows have than at the calmest length."""

    def __init__(
        self, profile: Profile, *gnns: IncidentGnn, mixture: dict[str, float] | None = None
    ) -> None:
        super().__init__(profile, *gnns, mixture=mixture)
        self.mixture = Mixture(**mixture) if mixture else None
        self.measurements = profile.centre.shape[1]
        self.register_buffer("ignored", torch.zeros(len(profile.centre), dtype=torch.bool))
        self.register_buffer("caution", torch.zeros(len(HORIZONS), 1, 1))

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
        tracer = next((part for part in tracers if isinstance(part, Tracer)), None)
        gaps = torch.where(self.ignored & (new == 0), torch.nan, 0.0)[:, None, :, None]
        changes = SeriesChanges(profile, window + gaps, baseline + gaps, new)
        if tracer:
            guessed = _likeliest_alerted(alerted, changes, gnn.shared.relatives)
            is_named = alerted_measurement.amax(dim=1, keepdim=True) > 0
            alerted_measurement = alerted_measurement.where(is_named, guessed)
        features = NodeFeatures(changes, gnn.shared.relatives, alerted, alerted_measurement)
        outputs = gnn(features.of_all())
        scores, evidence = outputs[:, :-1], outputs[:, -1:]
        rows = changes.now.rows
        if self.mixture:
            scores = self.mixture.scores(scores, evidence, features, tracer)
        length = rows.sum(dim=2, keepdim=True) / rows.sign().sum(dim=2, keepdim=True).clamp(min=1)
        evidence = evidence + persistence(features) - at_horizon(self.caution, length).squeeze(2)
        evidence = evidence.where(rows.amax(dim=2) > 0, _NO_DATA)
        return scores, evidence, changes.evidence, changes.causes()


def _likeliest_alerted(alerted: Tensor, changes: SeriesChanges, relatives: Relatives) -> Tensor:
    """`[batch, measurements]`: 1 for the one that moved at the alert and most widely, if any did.

    One that moved at most nodes, and so where no one source reaches, is load and counts for little.
    """
    at_the_alert = evidence_at_the_alert(changes.evidence, alerted)
    reached = (changes.evidence.minimum(at_the_alert) - _ALARMING).relu().sqrt()
    explained = share_explained(changes.evidence, relatives, (~changes.new).float()).amax(dim=1)
    weight = explained ** (_FOR_COMMON_EVIDENCE * changes.common_evidence.squeeze(1))
    breadth = (reached.sum(dim=1) - reached.amax(dim=1)) * weight
    return ((breadth >= breadth.amax(dim=1, keepdim=True)) & (breadth > 0)).float()

"""The network that learns from simulated spreads."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from upriver.models.data.spreads import Process
from upriver.models.graph.graph import Graph
from upriver.models.nn.layers.node_scorer import NodeScorer
from upriver.models.nn.part import Part
from upriver.models.nn.sources.network import SourceScorer
from upriver.models.nn.sources.simulated.centres import Centres, Exposure, LabelPropagation
from upriver.models.nn.sources.simulated.heat_templates import HeatTemplates
from upriver.models.nn.sources.simulated.mean_field import Outbreaks
from upriver.models.nn.sources.simulated.stacking import Vote
from upriver.models.nn.sources.simulated.travel_times import TravelFits, WalkFits
from upriver.models.nn.sources.walks import MOST_WALKS, WalkViews
from upriver.models.nn.structure import Structure

KINDS = 3
"""A reading holds no spread, one with one source, or one with several."""

# What a difference of 1 in a reading, or in a cosine, is worth, roughly, in nats.
_READING_NATS, _COSINE_NATS = 10.0, 20.0
_FAINT, _RULED_OUT_NATS = 1e-3, 100.0
_POOLED = 6
_LEAST_PROBABILITY = 1e-30
_LEAST_DOUBT = 1e-4


class SpreadNetwork(Part):
    """A weighted vote of the classical estimators, which a graph network then corrects.

    From encoded readings to `[batch, 2 × nodes + KINDS]`: scores for a softmax if there is one
    source, each node's logit if there are several, and scores for the kind of reading.

    Args:
        steps: the most hops that the estimators look along.
        tables: whether the graph is small enough for tables of all pairs of nodes.
    """

    kind = "spread-network"
    scales: Tensor

    def __init__(
        self,
        structure: Structure,
        *,
        process: Process,
        width: int,
        layers: int,
        steps: int,
        tables: bool,
        reach: int = MOST_WALKS,
    ) -> None:
        graph = structure.graph
        views = WalkViews(graph, reach)
        super().__init__(
            process=process,
            width=width,
            layers=layers,
            steps=steps,
            tables=tables,
            reach=views.reach,
        )
        self.views, self.exposure = views, Exposure(graph)
        estimators = [LabelPropagation(graph), *_estimators(graph, process, steps, tables)]
        self.estimators = nn.ModuleList(estimators)
        # The largest amount counts at a second, finer scale, at which it only matters who leads.
        scales = [_READING_NATS, _READING_NATS**2] if process == "heat" else [_READING_NATS]
        self.register_buffer("scales", torch.tensor(scales), persistent=False)
        estimates = len(scales) + views.reach + sum(each.width for each in estimators)
        votes = 3 * estimates + 1 + self.exposure.width + views.width
        self.vote = Vote(votes, width)
        self.scorer = NodeScorer(structure, votes, width, layers, 2 + _POOLED)
        self.judge = nn.Sequential(
            nn.Linear(2 * _POOLED + 1, width), nn.ReLU(), nn.Linear(width, KINDS)
        )
        self.correction = nn.Parameter(torch.tensor(0.3))

    def evidence(self, signal: Tensor) -> Tensor:
        """What the vote weighs, as `[nodes, batch, features]`."""
        views = self.views(signal)
        own, seen = views[:, :, :1], views[:, :, 2:3]
        matches = _COSINE_NATS * self.views.matches(views)
        estimates = [self.scales * own, matches, *(each(signal) for each in self.estimators)]
        scores = torch.cat(estimates, dim=2)
        # Only the lead over other nodes means the same in every spread, and on every graph.
        untouched = seen * (1 - own / _FAINT).relu()
        best = (scores - _RULED_OUT_NATS * untouched).amax(dim=0, keepdim=True)
        behind = (best - scores).relu()
        # Its best score shows how well an estimator fits this row, and so how far to trust it.
        fit = (best.abs() + 1).log().expand_as(scores)
        leads = [-(behind + 1).log(), (-behind).exp(), fit, untouched]
        return torch.cat([*leads, self.exposure(signal), self.views.features(views)], dim=2)

    def forward(self, signal: Tensor) -> Tensor:
        votes = self.evidence(signal)
        learned = self.scorer(votes - self.vote.centre)
        scores = self.vote.for_each_row(votes) + self.correction * learned[:, :, :2]
        one, several = scores.unbind(dim=2)
        log_shares = one.log_softmax(dim=0).unsqueeze(2)
        shares, pooled = log_shares.exp(), learned[:, :, 2:]
        entropy = -(shares * log_shares).sum(dim=0)
        summary = torch.cat([(shares * pooled).sum(dim=0), pooled.amax(dim=0), entropy], dim=1)
        return torch.cat([one.T, several.T, self.judge(summary)], dim=1)


def _estimators(
    graph: Graph, process: Process, steps: int, tables: bool
) -> list[HeatTemplates | TravelFits | WalkFits | Centres | Outbreaks]:
    if process == "heat":
        return [HeatTemplates(graph)]
    if process == "arrivals":
        return [TravelFits(graph) if tables else WalkFits(graph, steps)]
    outbreaks = [Outbreaks(graph, recovered=process == "sir")] if tables else []
    return [Centres(graph, steps), *outbreaks]


def split_outputs(outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The three parts of what a `SpreadNetwork` gives."""
    nodes = (outputs.shape[1] - KINDS) // 2
    return outputs[:, :nodes], outputs[:, nodes : 2 * nodes], outputs[:, 2 * nodes :]


class SimulatedScorer(SourceScorer):
    """Each node's logit, given that there is a spread, from a `SpreadNetwork`'s outputs."""

    kind = "simulated-scorer"
    rules_out = True

    def __init__(self, encoder: Part, network: Part) -> None:
        super().__init__(encoder, network)

    def ignored_nodes(self) -> Tensor:
        return self.parts[0].get_buffer("ignored")

    def forward(self, signal: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        encoder, network = self.parts
        encoded = encoder(signal)
        one, several, kinds = split_outputs(network(encoded))
        alone = kinds[:, 1:2] - kinds[:, 2:]
        # ONNX Runtime's sigmoid has no digits left in its tail, and its softplus has.
        log_alone, log_joint = -softplus(-alone), -softplus(alone)
        chances = log_alone.exp() * one.softmax(dim=1) + (log_joint - softplus(-several)).exp()
        logits = chances.clamp(min=_LEAST_PROBABILITY).log() - (1 + _LEAST_DOUBT - chances).log()
        # A row in which nothing stands out is no spread, whatever a short training made of it.
        is_empty = encoded.amax(dim=1, keepdim=True) <= 0
        return logits, kinds[:, 1:2] - log_alone - kinds[:, :1], is_empty

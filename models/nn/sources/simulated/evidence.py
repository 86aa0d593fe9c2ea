"""All that the graph and the classical estimators say of each node. Nothing here is learned."""

import torch
from torch import Tensor, nn

from upriver.models.data.spreads import Process
from upriver.models.graph.graph import Graph
from upriver.models.nn.part import Part
from upriver.models.nn.sources.simulated.centres import Centres
from upriver.models.nn.sources.simulated.frontier import Exposure, Infectors
from upriver.models.nn.sources.simulated.heat_templates import HeatTemplates
from upriver.models.nn.sources.simulated.mean_field import Outbreaks
from upriver.models.nn.sources.simulated.precedence import Precedence
from upriver.models.nn.sources.simulated.slopes import Slopes
from upriver.models.nn.sources.simulated.travel_times import TravelFits, WalkFits
from upriver.models.nn.sources.walks import MOST_WALKS, WalkViews
from upriver.models.nn.structure import Structure

SUMMARIES = 3
"""Of each feature over a row: its mean in the spread, its mean at the likely nodes, its maximum."""
SUPPORT_POWER = 2
"""A node's support, to this power, is roughly in proportion to its chance of being the source."""

# What a difference of 1 in a reading, or in a cosine, is worth, roughly, in nats.
_READING_NATS, _COSINE_NATS = 10.0, 20.0
_FAINT, _RULED_OUT_NATS = 1e-3, 100.0
# A source seldom reads 0, so the estimators' support for such a node is cut to this share.
_UNTOUCHED_SUPPORT = 0.1
_TINY = 1e-20


class SpreadEvidence(Part):
    """From encoded readings to `[batch, SUMMARIES + nodes, features]`.

    The first feature is the estimators' support for the node, above 0 and at most 1. The features
    mean the same on any graph that is as directed or undirected.

    Args:
        steps: the most hops that the estimators look along.
        tables: whether the graph is small enough for tables of all pairs of nodes.
        reach: the most lengths of random walk to average the readings over.
    """

    kind = "spread-evidence"
    scales: Tensor

    def __init__(
        self,
        structure: Structure,
        *,
        process: Process,
        steps: int,
        tables: bool,
        reach: int = MOST_WALKS,
    ) -> None:
        graph = structure.graph
        views = WalkViews(graph, reach)
        super().__init__(process=process, steps=steps, tables=tables, reach=views.reach)
        self.views, self.frontier = views, nn.ModuleList(_local_features(graph, process))
        self.estimators = nn.ModuleList(_estimators(graph, process, steps, tables))
        # The largest amount counts at a second, finer scale, at which it only matters who leads.
        scales = [_READING_NATS, _READING_NATS**2] if process == "heat" else [_READING_NATS]
        self.register_buffer("scales", torch.tensor(scales), persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        views = self.views(signal)
        own, seen = views[:, :, :1], views[:, :, 2:3]
        matches = _COSINE_NATS * self.views.matches(views)
        estimates = [self.scales * own, matches, *(each(signal) for each in self.estimators)]
        scores = torch.cat(estimates, dim=2)
        # Only the lead over other nodes means the same in every spread, and on every graph.
        untouched = seen * (1 - own / _FAINT).relu()
        best = (scores - _RULED_OUT_NATS * untouched).amax(dim=0, keepdim=True)
        behind = (best - scores).relu()
        support = (behind + 1).pow(-2).mean(dim=2, keepdim=True)
        support = support * (1 - (1 - _UNTOUCHED_SUPPORT) * untouched)
        # Its best score shows how well an estimator fits this row, and so how far to trust it.
        fit = (best.abs() + 1).log().expand_as(scores)
        leads = [support, untouched, -(behind + 1).log(), (-behind).exp(), fit]
        around = [*(each(signal) for each in self.frontier), self.views.features(views)]
        features = torch.cat([*leads, *around], dim=2).transpose(0, 1)
        return torch.cat([_summaries(features, own, support), features], dim=1)


def _summaries(features: Tensor, readings: Tensor, support: Tensor) -> Tensor:
    """Powers keep the many quiet nodes of a large graph from outweighing the spread."""
    weights = torch.cat([readings.square(), support.square().square()], dim=2).permute(1, 2, 0)
    means = weights @ features / (weights.sum(dim=2, keepdim=True) + _TINY)
    return torch.cat([means, features.amax(dim=1, keepdim=True)], dim=1)


def _local_features(graph: Graph, process: Process) -> list[nn.Module]:
    if process == "arrivals":
        return [Precedence(graph)]
    slopes = [Slopes(graph)] if process == "heat" else []
    return [Exposure(graph), Infectors(graph), *slopes]


def _estimators(graph: Graph, process: Process, steps: int, tables: bool) -> list[nn.Module]:
    if process == "heat":
        return [HeatTemplates(graph)]
    if process == "arrivals":
        return [TravelFits(graph) if tables else WalkFits(graph, steps)]
    outbreaks = [Outbreaks(graph, recovered=process == "sir")] if tables else []
    return [Centres(graph, steps), *outbreaks]

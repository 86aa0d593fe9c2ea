"""Scores each node as a source by the look of the readings around it, near and far."""

from torch import Tensor

from upriver.models.nn.layers.node_scorer import NodeScorer
from upriver.models.nn.part import Part
from upriver.models.nn.sources.walks import MOST_WALKS, WalkViews
from upriver.models.nn.structure import Structure


class SpreadScorer(Part):
    """A `NodeScorer` on the readings, and on their averages over ever longer random walks.

    All nodes share its weights, so what it learns at one node serves at every other.
    """

    kind = "spread-scorer"

    def __init__(
        self, structure: Structure, *, width: int, layers: int, reach: int = MOST_WALKS
    ) -> None:
        views = WalkViews(structure.graph, reach)
        super().__init__(width=width, layers=layers, reach=views.reach)
        self.views = views
        self.scorer = NodeScorer(structure, views.width, width, layers)

    def forward(self, signal: Tensor) -> Tensor:
        scores: Tensor = self.scorer(self.views.features(self.views(signal)))
        return scores.squeeze(2).T

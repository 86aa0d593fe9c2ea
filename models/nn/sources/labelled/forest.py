"""Sources of a labelled event, by the votes of decision trees on its timing."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from upriver.models.data.tensors import ANY, Signature, TensorSpec
from upriver.models.graph.reach import links
from upriver.models.nn.operators.matrix import MatrixProduct
from upriver.models.nn.operators.shift_matrices import SHIFTS
from upriver.models.nn.part import Part
from upriver.models.nn.sources.labelled.timing import EventTiming
from upriver.models.nn.sources.network import SourceScorer
from upriver.models.nn.structure import Structure

OPINIONS = 4
"""The trees' votes, those handed to neighbours, the first sensors to rise, and even odds."""

_LEAST_SHARE = 1e-3
# In thresholds. Noise crosses one somewhere in many events, but seldom goes this far.
_CLEAR_RISE = 1.25


class Forest(Part):
    """From features to the share of the trees that name each node, and last that name none.

    The trees' forks lie end to end, and a leaf is a fork that leads to itself.
    """

    kind = "forest"
    roots: Tensor
    features: Tensor
    thresholds: Tensor
    branches: Tensor
    """For each fork, where to go if the feature is not above the threshold, and where if it is."""
    labels: Tensor

    def __init__(self, structure: Structure, *, trees: int, forks: int, depth: int) -> None:
        super().__init__(trees=trees, forks=forks, depth=depth)
        self.depth, self.classes = depth, len(structure) + 1
        self.register_buffer("thresholds", torch.zeros(forks))
        sizes = {"roots": trees, "features": forks, "branches": 2 * forks, "labels": forks}
        for name, size in sizes.items():
            self.register_buffer(name, torch.zeros(size, dtype=torch.int32))
        self.neighbours = MatrixProduct(
            SHIFTS["sharing"](links(replace(structure.graph, directed=False)))
        )

    def forward(self, features: Tensor) -> Tensor:
        forks = self.roots.long().expand(features.shape[0], -1)
        for _ in range(self.depth):
            above = features.gather(1, self.features[forks].long()) > self.thresholds[forks]
            forks = self.branches[2 * forks + above.long()].long()
        votes = features.new_zeros(features.shape[0], self.classes)
        votes = votes.scatter_add(1, self.labels[forks].long(), torch.ones_like(forks).float())
        return votes / len(self.roots)


class TimingScorer(SourceScorer):
    """A mixture of the `OPINIONS`, so that a node that never was a source can still be named."""

    kind = "timing-scorer"
    rules_out = True
    mixture: Tensor

    def __init__(self, timing: EventTiming, forest: Forest) -> None:
        super().__init__(timing, forest)
        self.nodes, self.measurements = forest.classes - 1, timing.settings["measurements"]
        self.register_buffer("mixture", torch.full((OPINIONS,), 1 / OPINIONS))

    def _sensors(self) -> Tensor:
        return self.parts[0].get_buffer("places").floor_divide(self.measurements)

    def ignored_nodes(self) -> Tensor:
        return torch.bincount(self._sensors(), minlength=self.nodes) == 0

    def signature(self, nodes: int, outputs: tuple[str, ...]) -> Signature:
        window = TensorSpec.of("window", time=ANY, nodes=nodes, measurements=self.measurements)
        answers = super().signature(nodes, outputs).outputs
        return Signature(inputs=(window,), outputs=answers)

    def opinions(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """As `[batch, nodes, OPINIONS]`, and the share of the trees that see no incident."""
        forest, sensors = self.parts[1], self._sensors()
        votes, none = forest(features).split([self.nodes, 1], dim=1)
        places = sensors.expand(features.shape[0], -1)
        first = torch.zeros_like(votes).scatter_add(1, places, features[:, : len(sensors)])
        beside = forest.get_submodule("neighbours")(votes.T).T
        opinions = torch.stack([votes, beside, first, torch.ones_like(votes)], dim=2)
        return opinions / opinions.sum(dim=1, keepdim=True).clamp(min=_LEAST_SHARE), none

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.parts[0](window)
        opinions, none = self.opinions(features)
        odds = (1 + _LEAST_SHARE - none) / (none + _LEAST_SHARE)
        # Labelled events that no sensor saw may outnumber the normal ones, which look the same.
        is_quiet = features[:, -1:] < math.log(_CLEAR_RISE)
        return (opinions * self.mixture).sum(dim=2).log(), odds.log(), is_quiet

"""Boosted trees that all nodes share."""

import torch
from torch import Tensor

from upriver.models.nn.forecast.widths import MedianForecast
from upriver.models.nn.structure import Structure


class TreeForecast(MedianForecast):
    """Each level of a tree asks one question, and a leaf has a value for every step.

    An answer turns from no to yes along a ramp. With a jump, rounding would choose the leaf, and
    two runtimes would disagree.
    """

    kind = "tree-forecast"
    columns: Tensor
    thresholds: Tensor
    slopes: Tensor
    leaves: Tensor

    def __init__(
        self, structure: Structure, *, trees: int, depth: int, horizon: int, age_column: int
    ) -> None:
        sizes = {"trees": trees, "depth": depth, "horizon": horizon}
        super().__init__(len(structure), age_column=age_column, **sizes)
        self.register_buffer("columns", torch.zeros(depth, trees, dtype=torch.int64))
        self.register_buffer("thresholds", torch.zeros(depth, trees, 1))
        self.register_buffer("slopes", torch.ones(depth, trees, 1))
        self.register_buffer("leaves", torch.zeros(1 << depth, trees, horizon))

    def median(self, features: Tensor) -> Tensor:
        asked = features.flatten(0, 1).T[self.columns]
        first, *later = ((asked - self.thresholds) * self.slopes + 0.5).clamp(0, 1).split(1)
        # `[leaves, trees, cases]`. Each level adds a higher bit to the leaves' numbers.
        shares = torch.cat([1 - first, first])
        for yes in later:
            above = shares * yes
            shares = torch.cat([shares - above, above])
        values = shares.flatten(0, 1).T @ self.leaves.flatten(0, 1)
        return values.view(-1, features.shape[1], self.leaves.shape[2])

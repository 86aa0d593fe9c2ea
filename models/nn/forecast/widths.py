"""The intervals of the forecasts that learn only a median."""

from typing import Any

import torch
from torch import Tensor

from upriver.models.nn.part import Part

MOVEMENT_AFTER_AGE, ANCHORS_AFTER_AGE = 3, 4
"""How far those features come after the age."""


class MedianForecast(Part):
    """From `[batch, nodes, features]` to changes, `[batch, nodes, 3, steps]`.

    The three are the median, and the distances from it down and up to the ends of the interval.
    Those grow with the feature in `age_column`: the steps since a node's newest reading. They
    also grow with the window's mean change, to the power of `sensitivity`.
    """

    widths: Tensor
    sensitivity: Tensor

    def __init__(self, nodes: int, *, horizon: int, age_column: int, **settings: Any) -> None:
        super().__init__(horizon=horizon, age_column=age_column, **settings)
        self.age_column = age_column
        self.register_buffer("widths", torch.ones(nodes, 2, horizon))
        self.register_buffer("sensitivity", torch.zeros(1))

    def median(self, features: Tensor) -> Tensor:
        """`[batch, nodes, steps]`."""
        raise NotImplementedError

    def forward(self, features: Tensor) -> Tensor:
        staleness = (1 + features[:, :, self.age_column, None, None]).sqrt()
        log_movement = features[:, :, self.age_column + MOVEMENT_AFTER_AGE, None, None]
        widths = self.widths * (staleness * (self.sensitivity * log_movement).exp())
        return torch.cat([self.median(features).unsqueeze(2), widths], dim=2)

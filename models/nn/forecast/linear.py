"""The forecast that is linear in the features."""

from collections.abc import Sequence

import torch
from torch import Tensor

from upriver.models.nn.forecast.widths import MedianForecast
from upriver.models.nn.structure import Structure


class LinearForecast(MedianForecast):
    """With weights that all nodes share, or else a node's own, on features kept within bounds.

    Args:
        exchanged: the features that a node with weights of its own takes from every other node too.
    """

    kind = "linear-forecast"
    weights: Tensor
    across: Tensor
    offsets: Tensor
    lowest: Tensor
    highest: Tensor

    def __init__(
        self,
        structure: Structure,
        *,
        features: int,
        horizon: int,
        shared: bool,
        age_column: int,
        exchanged: Sequence[int] = (),
    ) -> None:
        settings = {"features": features, "shared": shared, "exchanged": list(exchanged)}
        super().__init__(len(structure), horizon=horizon, age_column=age_column, **settings)
        self.shared, self.exchanged = shared, list(exchanged)
        nodes = 1 if shared else len(structure)
        self.register_buffer("weights", torch.zeros(nodes, features, horizon))
        self.register_buffer("across", torch.zeros(nodes * len(exchanged), nodes * horizon))
        self.register_buffer("offsets", torch.zeros(nodes, horizon))
        self.register_buffer("lowest", torch.full((features,), torch.finfo().min))
        self.register_buffer("highest", torch.full((features,), torch.finfo().max))

    def median(self, features: Tensor) -> Tensor:
        if self.shared:
            return features @ self.weights[0] + self.offsets
        bounded = features.clamp(self.lowest, self.highest)
        median = (bounded.transpose(0, 1) @ self.weights).transpose(0, 1) + self.offsets
        if not self.exchanged:
            return median
        across = bounded[:, :, self.exchanged].flatten(1) @ self.across
        return median + across.view(-1, *self.offsets.shape)

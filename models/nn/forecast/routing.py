"""Routing: each node's next change, from the latest changes at it and at the nodes upstream."""

import torch
from torch import Tensor, nn


class Routing(nn.Module):
    """A vector autoregression along the edges, run on for some steps.

    It works in the readings' own units, in which tributaries add up. Its second step takes in the
    first one's forecasts, so it reaches one edge further upstream with each step.

    Args:
        predictors: how many nodes each one is regressed on, itself among them.
        lags: how many of a window's last steps it uses.
        positive: whether readings keep well above zero.
    """

    predictors: Tensor
    weights: Tensor
    """For each predictor, its `terms`. Then a constant."""
    gain: Tensor
    middle: Tensor

    def __init__(self, nodes: int, predictors: int, lags: int, steps: int, positive: bool) -> None:
        super().__init__()
        self.lags, self.steps, self.positive = lags, steps, positive
        self.settings = {
            "predictors": predictors,
            "lags": lags,
            "steps": steps,
            "positive": positive,
        }
        self.register_buffer("predictors", torch.zeros(nodes, predictors, dtype=torch.int64))
        self.register_buffer("weights", torch.zeros(nodes, predictors * lags + 1))
        self.register_buffer("gain", torch.ones(nodes, 1))
        self.register_buffer("middle", torch.zeros(nodes, 1))

    def forward(self, readings: Tensor, weights: Tensor) -> Tensor:
        """From `[batch, nodes, lags]` to `[batch, nodes, steps]`."""
        terms, levels = self.terms(readings), []
        level, predictors = terms[:, :, -1:], self.predictors.flatten()
        slopes, constant = weights[..., :-1], weights[..., -1:]
        for _ in range(self.steps):
            inputs = terms.index_select(1, predictors).view(-1, *slopes.shape[-2:])
            change = (inputs * slopes).sum(dim=2, keepdim=True) + constant
            level = level + change
            levels.append(level)
            terms = torch.cat([terms[:, :, 1:-1], change, level], dim=2)
        routed = torch.cat(levels, dim=2) / self.gain + self.middle
        return routed.maximum(readings.amin(2, keepdim=True) / 2) if self.positive else routed

    def terms(self, readings: Tensor) -> Tensor:
        """The changes, oldest first, and then the level."""
        levels = (readings - self.middle) * self.gain
        return torch.cat([levels[:, :, 1:] - levels[:, :, :-1], levels[:, :, -1:]], dim=2)

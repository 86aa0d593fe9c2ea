"""Small networks that all nodes share, which forecast a median and an interval."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, silu

from upriver.models.nn.forecast.filters import SIGNALS
from upriver.models.nn.forecast.mixers import FlowWeightedDcn, LearnedMeans, LearnedSums
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure

Mixing = Literal["none", "dcn", "means", "sums"]


class QuantileNetwork(Part):
    """Answers as `MedianForecast` does, with the mean of several `members`.

    They are trained side by side, so in training mode each has its own place on a new first axis.

    Args:
        features: how many of the first features it uses.
        mixing: a learned graph layer, whose outputs join the features.
        per_node: give each node its own gain on the first layer, beside its embedding, and
            the median a linear shortcut from the inputs. Both need many rows.
        dropout: the share of the inputs that are hidden from a member in training.
    """

    kind = "quantile-network"
    lowest: Tensor
    highest: Tensor
    centre: Tensor
    spread: Tensor
    accumulate: Tensor

    def __init__(
        self,
        structure: Structure,
        *,
        features: int,
        horizon: int,
        width: int,
        layers: int,
        members: int,
        mixing: Mixing,
        per_node: bool,
        dropout: float,
    ) -> None:
        sizes = {"features": features, "horizon": horizon, "width": width, "layers": layers}
        super().__init__(
            **sizes, members=members, mixing=mixing, per_node=per_node, dropout=dropout
        )
        self.features, self.horizon, self.dropout = features, horizon, dropout
        self.mixer: FlowWeightedDcn | LearnedMeans | LearnedSums | None = None
        if mixing == "dcn":
            self.mixer = FlowWeightedDcn(structure, SIGNALS, layers)
        elif mixing != "none":
            self.mixer = (LearnedMeans if mixing == "means" else LearnedSums)(structure, SIGNALS)
        inputs = features + (self.mixer.outputs if self.mixer else 0)
        shapes = list(pairwise([inputs, *[width] * layers, 3 * horizon]))
        starts = [torch.randn(members, *shape) / shape[0] ** 0.5 for shape in shapes]
        starts[-1] *= 0.1  # so that it starts close to persistence
        self.weights = nn.ParameterList(starts)
        self.biases = nn.ParameterList(torch.zeros(members, 1, size) for _, size in shapes[1:])
        self.embedding = nn.Parameter(torch.zeros(members, 1, len(structure), width))
        self.gain = nn.Parameter(torch.zeros_like(self.embedding)) if per_node else None
        self.shortcut = nn.Parameter(torch.zeros(members, inputs, horizon)) if per_node else None
        with torch.no_grad():
            self.biases[-1][:, :, horizon:] = (2 / torch.arange(1, horizon + 1)).repeat(2)
        for name in ("lowest", "highest", "centre", "spread"):
            self.register_buffer(name, torch.ones(features))
        # A width is a sum over the steps so far, so an interval never narrows with the step.
        self.register_buffer("accumulate", torch.ones(horizon, horizon).triu(), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        bounded = features[:, :, : self.features].clamp(self.lowest, self.highest)
        inputs = (bounded - self.centre) / self.spread
        if self.mixer is not None:
            inputs = torch.cat([inputs, self.mixer(inputs[:, :, :SIGNALS])], dim=2)
        first, *later = self.weights
        members, _, nodes, width = self.embedding.shape
        each = inputs.expand(members, -1, -1, -1)
        if self.training and self.dropout:
            each = dropout(each, self.dropout)
        each = each.flatten(1, 2)
        hidden = each.bmm(first).view(members, -1, nodes, width)
        if self.gain is not None:
            hidden = hidden * (1 + self.gain)
        hidden = (hidden + self.embedding).flatten(1, 2)
        for weights, bias in zip(later, self.biases, strict=True):
            hidden = torch.baddbmm(bias, silu(hidden), weights)
        median, growth = hidden.view(members, -1, nodes, 3, self.horizon).split([1, 2], dim=3)
        if self.shortcut is not None:
            median = median + each.bmm(self.shortcut).view_as(median)
        answers = torch.cat([median, growth.abs() @ self.accumulate], dim=3)
        return answers if self.training else answers.mean(dim=0)

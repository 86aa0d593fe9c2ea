"""The network that learns from simulated spreads how to weigh the evidence."""

import torch
from torch import Tensor, nn

from upriver.models.nn.part import Part
from upriver.models.nn.sources.simulated.evidence import SUMMARIES, SUPPORT_POWER
from upriver.models.nn.structure import Structure

KINDS = 3
"""A reading holds no spread, one with one source, or one with several."""

_EXPERTS = 8
# Directions with less variance than this are not stretched further.
_LEAST_VARIANCE = 0.1


class SpreadRanker(Part):
    """A perceptron that all nodes share, conditioned on the summaries of their row.

    Which estimator is right depends on the law of the spread, which only the whole row shows. So
    the summaries scale and shift each node's hidden features (FiLM; Perez and others, 2018), and
    mix several scores into two. No node's scores depend on which other nodes are given.

    From `SpreadEvidence` to `[batch, 2 × nodes + KINDS]`: scores for a softmax if there is one
    source, each node's logit if there are several, and scores for the kind of reading.
    """

    kind = "spread-ranker"

    def __init__(self, structure: Structure, *, features: int, width: int, layers: int) -> None:
        super().__init__(features=features, width=width, layers=layers)
        self.whiten_node = Whitening(features)
        self.whiten_row = Whitening(SUMMARIES * features)
        self.embed_row = nn.Linear(SUMMARIES * features, width)
        self.row = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.sizes = [width, width, 2 * _EXPERTS, KINDS]
        self.conditions = nn.Linear(width, sum(self.sizes))
        self.embed = nn.Linear(features, width + _EXPERTS)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(layers - 1))
        self.deep_experts = nn.Linear(width, _EXPERTS)
        self.register_buffer("usual_mixture", torch.eye(_EXPERTS, 2), persistent=False)

    def adapt_to(self, evidence: Tensor) -> None:
        self.whiten_row.adapt_to(evidence[:, :SUMMARIES].flatten(1))
        self.whiten_node.adapt_to(evidence[:, SUMMARIES:].flatten(0, 1))

    def forward(self, evidence: Tensor) -> Tensor:
        row = self.row(self.whiten_row(evidence[:, :SUMMARIES].flatten(1), self.embed_row))
        gain, shift, mixture, kinds = self.conditions(row).unsqueeze(1).split(self.sizes, dim=2)
        embedded, linear = self.whiten_node(evidence[:, SUMMARIES:], self.embed).split(
            [gain.shape[2], _EXPERTS], dim=2
        )
        hidden = torch.addcmul(shift, embedded, 1 + gain).relu()
        for layer in self.layers:
            hidden = hidden + layer(hidden).relu()
        experts = linear + self.deep_experts(hidden)
        scores = experts @ (self.usual_mixture + mixture.reshape(-1, _EXPERTS, 2))
        # Weight decay then pulls towards the estimators' own answer, and not towards even odds.
        scores = scores + SUPPORT_POWER * evidence[:, SUMMARIES:, :1].float().log()
        return torch.cat([scores.mT.flatten(1), kinds.squeeze(1)], dim=1)


def split_outputs(outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The three parts of what a `SpreadRanker` gives."""
    nodes = (outputs.shape[1] - KINDS) // 2
    return outputs[:, :nodes], outputs[:, nodes : 2 * nodes], outputs[:, 2 * nodes :]


class Whitening(nn.Module):
    """Estimators of one thing are much alike, and descent on them as they are would crawl."""

    centre: Tensor
    matrix: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("matrix", torch.eye(features))

    def adapt_to(self, samples: Tensor) -> None:
        self.centre = samples.float().mean(dim=0)
        centred = samples - self.centre
        variances, axes = torch.linalg.eigh((centred.T @ centred / len(samples)).double())
        self.matrix = (axes * (variances.relu() + _LEAST_VARIANCE).rsqrt() @ axes.T).float()

    def forward(self, values: Tensor, layer: nn.Linear) -> Tensor:
        """The `layer` of the whitened values. It is cheaper to whiten its weights than them."""
        weight = layer.weight @ self.matrix
        return nn.functional.linear(values.float(), weight, layer.bias - weight @ self.centre)

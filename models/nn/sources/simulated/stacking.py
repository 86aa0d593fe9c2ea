"""A weighted vote of the estimators."""

import torch
from torch import Tensor, nn

# Directions with less variance than this are not stretched further.
_LEAST_VARIANCE = 0.01
_EXPERTS = 4
# Slows the gate's learning, so that it does not undo the fitted vote.
_GATE_SCALE = 0.3


class Vote(nn.Module):
    """From `[nodes, batch, inputs]` to two scores: given one source, and given several.

    Estimators of one thing are much alike, and descent on them as they are would crawl. So the
    weights are learned as if the inputs were uncorrelated.
    """

    centre: Tensor
    whitening: Tensor

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(inputs, 2))
        self.bias = nn.Parameter(torch.zeros(2))
        self.experts = nn.Parameter(torch.randn(inputs, _EXPERTS) / (3 * inputs) ** 0.5)
        self.summary = nn.Linear(inputs + 1, width)
        self.gate = nn.Parameter(torch.zeros(width, 1 + _EXPERTS))
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("whitening", torch.eye(inputs))

    def adapt_to(self, samples: Tensor) -> None:
        """Take the centre and covariance of `[samples, inputs]`."""
        self.centre = samples.mean(dim=0)
        centred = samples - self.centre
        variances, axes = torch.linalg.eigh((centred.T @ centred / len(samples)).double())
        self.whitening = (axes * (variances.relu() + _LEAST_VARIANCE).rsqrt() @ axes.T).float()

    def forward(self, features: Tensor) -> Tensor:
        """With the same weights in every row."""
        weight = self.whitening @ self.weight
        return features @ weight + (self.bias - self.centre @ weight)

    def for_each_row(self, features: Tensor) -> Tensor:
        """A mixture of experts, since which estimator is right depends on the spread.

        A gate looks at the nodes that the plain vote favours. It sharpens or flattens the score for
        one source, and adds the votes of other weights to it.
        """
        centred, (one, several) = features - self.centre, self(features).split(1, dim=2)
        surprise = -one.detach().log_softmax(dim=0)
        favoured = ((-surprise).exp() * torch.cat([centred, surprise], dim=2)).sum(dim=0)
        shares = _GATE_SCALE * self.summary(favoured).relu() @ self.gate
        experts = torch.cat([one, centred @ (self.whitening @ self.experts)], dim=2)
        return torch.cat([one + (shares * experts).sum(dim=2, keepdim=True), several], dim=2)

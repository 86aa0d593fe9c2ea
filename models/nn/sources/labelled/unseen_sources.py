"""Letting a network that knows only past sources name a new one."""

import torch
from torch import Tensor

from upriver.models.nn.part import Part

_LEAST_SHARE = 1e-30


class WithNewSources(Part):
    """The `second` part decides how likely the nodes are that never were a source.

    The `first` shares out the rest. Its log-sum-exp, the evidence of an incident, is kept.

    Args:
        doubt: in nats, how much less likely than `second` says a new source is.
    """

    kind = "with-new-sources"
    is_new: Tensor

    def __init__(self, first: Part, second: Part, *, nodes: int, doubt: float) -> None:
        super().__init__(first, second, nodes=nodes, doubt=doubt)
        self.doubt = doubt
        self.register_buffer("is_new", torch.zeros(nodes))

    def forward(self, signal: Tensor) -> Tensor:
        first, second = (part(signal) for part in self.parts)
        new = self.is_new * (second - self.doubt * self.is_new).softmax(dim=1)
        top = first.amax(dim=1, keepdim=True)
        weights = (first - top).exp()
        rest = (1 - new.sum(dim=1, keepdim=True)).clamp(min=1e-3)
        mixed = rest * weights + new * weights.sum(dim=1, keepdim=True)
        scores: Tensor = top + mixed.clamp(min=_LEAST_SHARE).log()
        return scores

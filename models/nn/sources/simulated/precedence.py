"""Which arrivals a neighbour's earlier one explains. It needs no law for the delays."""

import torch
from torch import Tensor, nn

from upriver.models.graph.graph import Graph
from upriver.models.graph.reach import links
from upriver.models.nn.sources.simulated.edges import EdgeEnds

# It gives these features about the spread of the others.
_SCALE = 4.0


class Precedence(nn.Module):
    """In a whole record only the source has no earlier parent. With gaps, many nodes have none."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.edges = EdgeEnds(links(graph))

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded times to `[nodes, batch, features]`."""
        earliness = signal.T.contiguous()
        own, parent = self.edges(earliness)
        is_timed = parent > 0
        earlier = self.edges.sums((is_timed & (parent > own)).float()).sign()
        tied = self.edges.sums((is_timed & (parent == own)).float()).sign()

        timed = (earliness > 0).float()
        unexplained = timed * (1 - earlier)
        count = unexplained.sum(dim=0, keepdim=True).clamp(min=1)
        share = count / timed.sum(dim=0, keepdim=True).clamp(min=1)
        earliest = (earliness >= 1).float()
        traits = unexplained, timed * tied, unexplained / count, earliest, earliest / count
        return _SCALE * torch.stack([*traits, share.expand_as(timed)], dim=2)

"""How the readings rise, fall or stay level along each node's edges."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from upriver.models.graph.graph import Graph
from upriver.models.graph.reach import links
from upriver.models.nn.sources.simulated.edges import EdgeEnds
from upriver.models.nn.sources.walks import log_scale

# As shares of the peak.
_LEVEL, _FAINT = 1e-3, 1e-2
# It gives these features about the spread of the others.
_SCALE = 4.0


class Slopes(nn.Module):
    """Averages over walks blur what these show: a slight peak, or the end of a plateau."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.edges = EdgeEnds(links(replace(graph, directed=False)))

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded readings to `[nodes, batch, features]`."""
        readings = signal.T.contiguous()
        own, other = self.edges(readings)
        seen = (torch.minimum(own, other) >= 0).float()
        up, down = seen * (other - own).relu(), seen * (own - other).relu()
        level = seen * (1 - (up + down) / _LEVEL).relu()
        along = seen, up, down, level, log_scale(up), log_scale(down), down.square()
        sums = torch.stack([self.edges.sums(values) for values in along], dim=2)

        edges, ups, downs, levels = sums[:, :, :4].unbind(dim=2)
        amounts = readings.relu()
        # Where the ways out divide a node's amount, it holds half of all that is there.
        share = amounts / ((edges + 1) * amounts + ups - downs + _FAINT)
        totals = torch.stack([share, log_scale(ups).clamp(max=1), (levels / 2).clamp(max=1)], dim=2)
        means = sums[:, :, 1:] / edges.unsqueeze(2).clamp(min=1)
        return _SCALE * torch.cat([means, totals], dim=2)

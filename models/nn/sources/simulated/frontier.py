"""What the edge of a spread, and the ways into each of its nodes, say of where it began."""

import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from upriver.models.graph.graph import Graph
from upriver.models.nn.operators.matrix import MatrixProduct
from upriver.models.nn.operators.shift_matrices import SHIFTS
from upriver.models.nn.sources.walks import conductances

_EXPOSURE_STEPS = 1, 3, 7
# In mean weights of an edge: the pressure from outside, without which a lone case has no cause.
_UNEXPLAINED, _SLIGHT = 1e-3, 0.5
_MOST_ESCAPES, _FURTHER_STEPS = 4.0, 2
# As a share of the mean: smaller values are all alike.
_NEGLIGIBLE = 0.1


class Exposure(nn.Module):
    """How much of the spread's edge lies near each node, along walks that stay inside the spread.

    A node that still has healthy neighbours was reached late, and so is far from the source. The
    chance of staying inside tends to NetSleuth's eigenvector (Prakash and others, 2012).
    """

    degrees: Tensor

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        children = csr_array(conductances(graph).T)
        self.averaging = MatrixProduct(SHIFTS["averaging"](children))
        degrees = torch.tensor(children.sum(axis=1) / (children.sum() or 1) * len(graph)).float()
        self.register_buffer("degrees", degrees[:, None, None], persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded readings to `[nodes, batch, features]`."""
        inside = _inside(signal)
        edge = inside * self.averaging(1 - inside)
        values = torch.cat([inside, edge, edge * self.degrees], dim=2)
        kept = [values]
        for step in range(1, _EXPOSURE_STEPS[-1] + 1):
            values = inside * (self.averaging(values) + values) / 2
            if step in _EXPOSURE_STEPS:
                kept.append(values)
        return _against_the_mean(torch.cat(kept, dim=2), inside)


class Infectors(nn.Module):
    """The terms of a pseudo-likelihood: whom a node would explain, and who escaped it.

    Each case is shared out among its parents inside the spread, so a node that is the only way to
    a case gets all of it. Doing that again traces the cases further back.
    """

    strengths: Tensor

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        parents = conductances(graph)
        parents = parents * (parents.nnz / (parents.sum() or 1))
        self.over_parents = MatrixProduct(parents)
        self.over_children = MatrixProduct(csr_array(parents.T))
        strengths = torch.tensor(parents.sum(axis=1) + _UNEXPLAINED).float()
        self.register_buffer("strengths", strengths[:, None, None], persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded readings to `[nodes, batch, features]`."""
        inside = _inside(signal)
        outside, pressure = 1 - inside, self.over_parents(inside) + _UNEXPLAINED
        # What each child tells of a parent: under contagion by chance, and under a threshold.
        by_chance = inside / pressure, outside / (pressure + _SLIGHT)
        by_threshold = inside / self.strengths, outside / self.strengths
        children = self.over_children(torch.cat([*by_chance, *by_threshold], dim=2))
        traced, escapes = children[:, :, :1], children[:, :, -1:]
        for _ in range(_FURTHER_STEPS):
            traced = self.over_children(traced * inside / pressure)
        ratios = _against_the_mean(torch.cat([children, traced, pressure], dim=2), inside)
        return torch.cat([ratios, escapes.clamp(max=_MOST_ESCAPES)], dim=2)


def _inside(signal: Tensor) -> Tensor:
    """How far each node belongs to the spread, as `[nodes, batch, 1]`: half if it is unobserved."""
    readings = signal.T.unsqueeze(2)
    return torch.where(readings < 0, 0.5, (2 * readings).clamp(max=1))


def _against_the_mean(values: Tensor, inside: Tensor) -> Tensor:
    """The log of each value's ratio to its mean inside the spread."""
    mean = (values * inside).sum(dim=0) / (inside.sum(dim=0) + 1e-6)
    return (values / (mean + 1e-6) + _NEGLIGIBLE).log()

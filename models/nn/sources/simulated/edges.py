"""From values at the nodes to values along the edges, and back."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from upriver.models.graph.reach import Matrix
from upriver.models.nn.operators.matrix import MatrixProduct


class EdgeEnds(nn.Module):
    """Row i of `links` holds the edges into i."""

    ends: Tensor

    def __init__(self, links: Matrix) -> None:
        super().__init__()
        edges = links.tocoo()
        ends = torch.tensor(np.stack([edges.row, edges.col])).long()
        self.register_buffer("ends", ends, persistent=False)
        into = np.ones(edges.nnz), (edges.row, np.arange(edges.nnz))
        self.sums = MatrixProduct(csr_array(into, (links.shape[0], edges.nnz)))
        """Adds up `[edges, batch]` over the edges into each node."""

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """From `[nodes, batch]` to the values where each edge ends, and where it starts."""
        return values[self.ends[0]], values[self.ends[1]]

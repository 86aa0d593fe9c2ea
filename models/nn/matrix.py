"""The product with a fixed matrix, such as a graph's adjacency."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn


class MatrixProduct(nn.Module):
    """`matrix @ values` on the first axis of `[nodes, ...]`, so a whole batch is one product."""

    matrix: Tensor

    def __init__(self, matrix: "csr_array[np.float64]") -> None:
        super().__init__()
        dense = torch.tensor(matrix.toarray(), dtype=torch.float32)
        self.register_buffer("matrix", dense, persistent=False)

    def forward(self, values: Tensor, transposed: bool = False) -> Tensor:
        matrix = self.matrix.T if transposed else self.matrix
        return (matrix @ values.reshape(values.shape[0], -1)).view(-1, *values.shape[1:])

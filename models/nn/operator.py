"""The DAG Fourier transform `B = I - A` and its inverse `W`: all that layers know of a DAG."""

from abc import ABC, abstractmethod
from dataclasses import replace

import torch
from torch import Tensor, nn

from upriver.models.graph.graph import Graph
from upriver.models.graph.shifts import ShiftFactors


class DagOperator(nn.Module, ABC):
    """Acts on the first axis of `[nodes, ...]`, so that a whole batch is one product."""

    @abstractmethod
    def causes(self, values: Tensor, transposed: bool = False) -> Tensor:
        """`B values`, or `Bᵀ values`: from a signal to its causes."""

    @abstractmethod
    def spread(self, values: Tensor, transposed: bool = False) -> Tensor:
        """`W values`, or `Wᵀ values`: from causes to their signal."""


class DenseOperator(DagOperator):
    """Holds `B` and `W` as matrices, which is fastest on a small graph."""

    fourier: Tensor
    closure: Tensor

    def __init__(self, graph: Graph, factors: ShiftFactors) -> None:
        super().__init__()
        adjacency = replace(graph, weights=factors.weights).adjacency().toarray()
        fourier = torch.eye(len(graph)) - torch.tensor(adjacency, dtype=torch.float32)
        self.register_buffer("fourier", fourier, persistent=False)
        self.register_buffer("closure", torch.tensor(factors.closure), persistent=False)

    def causes(self, values: Tensor, transposed: bool = False) -> Tensor:
        return _apply(self.fourier.T if transposed else self.fourier, values)

    def spread(self, values: Tensor, transposed: bool = False) -> Tensor:
        return _apply(self.closure.T if transposed else self.closure, values)


def _apply(matrix: Tensor, values: Tensor) -> Tensor:
    return (matrix @ values.flatten(1)).reshape(values.shape)

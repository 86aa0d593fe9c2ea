"""The DAG convolutional network (DCN) and its transpose (DCN-T): equation 5 of the poster."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from upriver.models.nn.layers.dag_convolution import DagConvolution
from upriver.models.nn.layers.graph_filter import nodes_first
from upriver.models.nn.operators.layout import Layout
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure


class Dcn(Part):
    """DAG convolutions with a ReLU between each two.

    Args:
        features: the features of a node before the first layer and after each one.
        single_filter: one scalar filter a layer in place of a bank, which keeps the features.
        shifts, transposed: as in `DagConvolution`.
    """

    kind = "dcn"

    def __init__(
        self,
        structure: Structure,
        *,
        features: Sequence[int] = (1, 32, 1),
        single_filter: bool = False,
        shifts: Sequence[int] | None = None,
        transposed: bool = False,
    ) -> None:
        shifts = None if shifts is None else list(shifts)
        super().__init__(
            features=list(features),
            single_filter=single_filter,
            shifts=shifts,
            transposed=transposed,
        )
        self.layout, self.export_layout = Layout(structure.operator), structure.export_layout
        self.layers = nn.ModuleList(
            DagConvolution(structure, None if single_filter else sizes, shifts, transposed)
            for sizes in pairwise(features)
        )

    def forward(self, signal: Tensor) -> Tensor:
        """Takes `[batch, nodes]`, or `[batch, nodes, features]`, and answers in the same form."""
        layout = self.export_layout if torch.compiler.is_exporting() else self.layout
        single = signal.dim() == 2
        features = layout.arrange(layout.sort(nodes_first(signal)))
        for depth, layer in enumerate(self.layers):
            features = layer(features.relu() if depth else features, layout)
        features = layout.unsort(layout.restore(features))
        return features.squeeze(2).T if single else features.transpose(0, 1)

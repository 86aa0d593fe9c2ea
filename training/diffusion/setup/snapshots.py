"""The setup of a model that sees one instant."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from upriver.models.arrays import Indices
from upriver.models.examples import Examples
from upriver.models.nn.diffusion.network import DiffusionNetwork
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.affine import Affine
from upriver.training.core.fitting import predict
from upriver.training.core.gaps import fit_gap_filler
from upriver.training.core.memory import require_memory
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Candidate
from upriver.training.diffusion.candidates.architectures import CANDIDATES
from upriver.training.diffusion.intervals.uncertainty import new_uncertainty
from upriver.training.diffusion.setup.base import Setup
from upriver.training.options import TrainingOptions


class SnapshotSetup(Setup):
    inputs: Tensor

    def __init__(
        self,
        structure: Structure,
        examples: Examples,
        withheld: Tensor,
        echoed: Tensor,
        options: TrainingOptions,
    ) -> None:
        require_memory(structure.graph, len(examples.inputs), options)
        super().__init__(structure, examples, echoed, options)
        self.inputs = torch.as_tensor(examples.inputs)
        self.filler = fit_gap_filler(structure, self.inputs, self.split, withheld, options.gaps)

    def rows(self, rows: Indices) -> Rows:
        inputs = predict(self.filler, self.inputs[rows]) / self.input_unit
        return Rows(inputs, *self._targets_and_weights(rows))

    def candidates(self) -> Sequence[Candidate]:
        return CANDIDATES

    def network(self, body: Part) -> DiffusionNetwork:
        newest, ignored = self.readings(self.split.train), self.filler.ignored
        uncertainty = new_uncertainty(self.structure, newest, ignored, ignored.shape)
        return DiffusionNetwork(self.filler, body, uncertainty)

    def inputs_of(self, rows: Indices) -> Tensor:
        return self.inputs[rows]

    def readings(self, rows: Indices) -> Tensor:
        return self.inputs[rows]

    def facts(self) -> dict[str, Any]:
        ignored = tuple(compress(self.structure.graph.nodes, self.filler.ignored.tolist()))
        return {"ignored": ignored, "accepts_gaps": self.filler.accepts_gaps}

    def _into_working_unit(self) -> Part:
        return Affine.of(self.structure, factor=1 / self.input_unit)

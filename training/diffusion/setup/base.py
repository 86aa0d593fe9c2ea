"""Everything around the search: the split, the gap filler, the rows, and the whole network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from upriver.models.arrays import Indices
from upriver.models.data.windows import Windows
from upriver.models.errors import InputError, listing
from upriver.models.examples import Examples
from upriver.models.nn.diffusion.network import DiffusionNetwork
from upriver.models.nn.part import Chain, Part
from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.affine import Affine
from upriver.models.nn.transforms.gap_filler import GapFiller
from upriver.models.nn.transforms.window_filler import WindowFiller
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Candidate
from upriver.training.core.split import split_rows
from upriver.training.options import TrainingOptions

_VALUES_FOR_A_UNIT = 1_000_000
# Beyond this, or below its inverse, float32 cannot hold sums of squared readings.
_LARGEST_TYPICAL = 1e9


class Setup(ABC):
    """What differs between a model of snapshots and one of windows."""

    inputs: Tensor | Windows
    """What the whole network takes, for each example."""
    filler: GapFiller | WindowFiller

    def __init__(
        self, structure: Structure, examples: Examples, echoed: Tensor, options: TrainingOptions
    ) -> None:
        self.structure = structure
        self.split = split_rows(
            np.fmax(examples.inputs, examples.answers), options, examples.time_order
        )
        inputs, self.answers = torch.as_tensor(examples.inputs), torch.as_tensor(examples.answers)
        _require_answers(structure, self.answers[self.split.train], ~echoed)
        few = self.split.train[:: 1 + inputs.numel() // _VALUES_FOR_A_UNIT]
        self.input_unit = _working_unit(inputs[few])
        self.answer_unit = _working_unit(self.answers[few])
        squares = (self.answers[few].double() / self.answer_unit).square()
        self.energy = float(squares.nansum(dim=1).mean()) or 1.0
        """The mean squared size of a row of answers, against which the loss is measured."""

    @abstractmethod
    def rows(self, rows: Indices) -> Rows:
        """Some examples, without gaps in their inputs and in the working units."""

    @abstractmethod
    def candidates(self) -> Sequence[Candidate]: ...

    @abstractmethod
    def network(self, body: Part) -> DiffusionNetwork: ...

    @abstractmethod
    def inputs_of(self, rows: Indices) -> Tensor | Windows: ...

    @abstractmethod
    def readings(self, rows: Indices) -> Tensor:
        """The newest time step of each of these examples' inputs, with its gaps."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """What the manifest says of the inputs."""

    @abstractmethod
    def _into_working_unit(self) -> Part: ...

    def in_users_units(self, part: Part) -> Part:
        if self.input_unit == self.answer_unit == 1:
            return part
        back = Affine.of(self.structure, factor=self.answer_unit)
        return Chain(self._into_working_unit(), part, back)

    def _targets_and_weights(self, rows: Indices) -> tuple[Tensor, Tensor]:
        """All rows count alike. Were each set against its own size, all zeros would score well."""
        answers = self.answers[rows] / self.answer_unit
        return answers.nan_to_num(), answers.isfinite() / self.energy


def _require_answers(structure: Structure, answers: Tensor, predicted: Tensor) -> None:
    unanswered = predicted & answers.isnan().all(dim=0)
    if names := list(compress(structure.graph.nodes, unanswered.tolist())):
        raise InputError(
            f"cannot learn to predict {listing(names)}: no training row has a true value. "
            "To predict only some nodes from the others, give `signals` and name those in `targets`"
        )


def _working_unit(readings: Tensor) -> float:
    """1, unless typical readings are absurdly large or small."""
    typical = float(readings[readings != 0].abs().nanmedian())
    return typical if typical < 1 / _LARGEST_TYPICAL or typical > _LARGEST_TYPICAL else 1.0

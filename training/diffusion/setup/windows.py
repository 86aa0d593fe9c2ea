"""The setup of a model of windows, and the reasons why a table cannot have one."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from upriver.models.arrays import Indices
from upriver.models.data.windows import WindowLayout, Windows, usual_step_seconds
from upriver.models.errors import InputError
from upriver.models.examples import Examples
from upriver.models.nn.diffusion.window_network import WindowNetwork
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.window_filler import WindowFiller
from upriver.models.nn.transforms.window_scaler import WindowScaler
from upriver.training.core.arguments import ROWS_ARE_SUCCESSIVE, check_measurement
from upriver.training.core.gaps import fit_window_filler
from upriver.training.core.memory import require_memory
from upriver.training.core.selection import Candidate
from upriver.training.diffusion.candidates.windowed.architectures import window_candidates
from upriver.training.diffusion.intervals.uncertainty import new_uncertainty
from upriver.training.diffusion.setup.base import Setup
from upriver.training.diffusion.setup.window_rows import FilledSeries, WindowRows
from upriver.training.options import TrainingOptions

log = logging.getLogger(__name__)


def requested_layout(
    window: int | None, measurement: str | None, options: TrainingOptions
) -> WindowLayout | None:
    """None for a model of snapshots. A `measurement` alone means a window of one step."""
    check_measurement(measurement)
    if window is None:
        return None if measurement is None else WindowLayout(1, measurement)
    if not isinstance(window, int | np.integer) or window < 1:
        raise InputError(f"`window` must be a whole number of time steps, 1 or more, not {window}")
    if window > 1 and options.split == "random":
        raise InputError(
            '`window` needs rows in time order, so it cannot go with `split="random"`: '
            "held-out rows would lie among the training rows that they resemble"
        )
    return WindowLayout(int(window), measurement)


class WindowSetup(Setup):
    inputs: Windows
    filler: WindowFiller

    def __init__(
        self,
        structure: Structure,
        examples: Examples,
        withheld: Tensor,
        echoed: Tensor,
        options: TrainingOptions,
    ) -> None:
        assert examples.windows is not None
        self.inputs, self.measurement = examples.windows, examples.measurement
        rows, _, measurements = self.inputs.values.shape
        require_memory(structure.graph, rows, options, measurements)
        if self.inputs.length > 1:
            if self.inputs.readings.times is None:
                log.info(ROWS_ARE_SUCCESSIVE)
            options = replace(options, split="time")
        super().__init__(structure, examples, echoed, options)
        _require_history(self.inputs, self.split.train)
        self.filler = fit_window_filler(structure, self.inputs, self.split, withheld)
        self.series = FilledSeries(self.inputs, self.filler, self.input_unit)

    def rows(self, rows: Indices) -> WindowRows:
        positions = torch.as_tensor(rows)
        newest = self.series.newest_steps(positions)[:, :, self.measurement].contiguous()
        targets, weights = self._targets_and_weights(rows)
        return WindowRows(newest, targets, weights, self.series, positions, self.measurement)

    def candidates(self) -> Sequence[Candidate]:
        return window_candidates(self.structure.acyclic)

    def network(self, body: Part) -> WindowNetwork:
        newest = self.readings(self.split.train)[:, :, self.measurement]
        ignored = self.filler.ignored[:, self.measurement].clone()
        uncertainty = new_uncertainty(self.structure, newest, ignored, self.filler.ignored.shape)
        return WindowNetwork(
            self.filler, body, uncertainty, length=self.inputs.length, measurement=self.measurement
        )

    def inputs_of(self, rows: Indices) -> Windows:
        return self.inputs.take(rows)

    def readings(self, rows: Indices) -> Tensor:
        return torch.as_tensor(self.inputs.values[self.inputs.rows[rows]])

    def facts(self) -> dict[str, Any]:
        readings, ignored = self.inputs.readings, self.filler.ignored.all(dim=1)
        return {
            "ignored": tuple(compress(readings.nodes, ignored.tolist())),
            "accepts_gaps": True,
            "measurements": readings.measurements,
            "measurement": readings.measurements[self.measurement],
            "step_seconds": usual_step_seconds(readings) if self.inputs.length > 1 else None,
        }

    def _into_working_unit(self) -> Part:
        scaler = WindowScaler(self.structure, measurements=self.inputs.shape[3])
        scaler.scale.fill_(self.input_unit)
        return scaler


def _require_history(windows: Windows, train: Indices) -> None:
    steps = int(windows.steps[windows.rows[train]].max()) + 1
    if windows.length > steps:
        raise InputError(
            f"`window` is {windows.length:,} steps, and the training rows, which are the first "
            f"70%, span only {steps:,}. Use a shorter window, or a longer history"
        )

"""Examples whose inputs are windows, which are cut out of a series only a batch at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from upriver.models.data.windows import Windows
from upriver.models.nn.transforms.window_filler import WindowFiller
from upriver.training.core.fitting import batches
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows


class FilledSeries:
    """Windows without gaps. Most of the work is done once for the table, not for each window."""

    def __init__(self, windows: Windows, filler: WindowFiller, unit: float) -> None:
        """The readings are divided by `unit`."""
        table = torch.as_tensor(windows.values).clone()
        for batch in batches(len(table), table[0].numel()):
            table[batch] = filler.across_nodes(table[batch])
        self.windows = windows.with_values(table.numpy(force=True))
        self.filler, self.unit = filler, unit

    def __getitem__(self, positions: Tensor) -> Tensor:
        window = torch.as_tensor(self.windows[positions.numpy(force=True)])
        return (self.filler.across_time(window) if window.isnan().any() else window) / self.unit

    def newest_steps(self, positions: Tensor) -> Tensor:
        """`[rows, nodes, measurements]`."""
        rows = self.windows.rows[positions.numpy(force=True)]
        newest = torch.as_tensor(self.windows.values[rows]) / self.unit
        incomplete = newest.isnan().flatten(1).any(dim=1).nonzero().flatten()
        for batch in batches(len(incomplete), math.prod(self.windows.shape[1:])):
            newest[incomplete[batch]] = self[positions[incomplete[batch]]][:, -1]
        return newest


@dataclass(frozen=True)
class WindowRows(Rows):
    """Each row has a window in `series`. `inputs` is the newest step of the `measurement`."""

    series: FilledSeries
    positions: Tensor
    measurement: int

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return replace(super().__getitem__(rows), positions=self.positions[rows])

    def __add__(self, later: Self) -> Self:
        positions = torch.cat([self.positions, later.positions])
        return replace(super().__add__(later), positions=positions)

    @property
    def window_shape(self) -> tuple[int, int, int]:
        """`(time, nodes, measurements)`."""
        return self.series.windows.shape[1:]

    def network_inputs(self) -> Tensor:
        return self.series[self.positions]

    def batches(self) -> Iterator[Self]:
        return (self[batch] for batch in batches(len(self), math.prod(self.window_shape)))

    def snapshots(self) -> Rows:
        return Rows(self.inputs, self.targets, self.weights)


def windowed(rows: Rows) -> WindowRows:
    """For the candidates that are offered only problems with windows."""
    assert isinstance(rows, WindowRows)
    return rows


def snapshot_problem(problem: Problem) -> Problem:
    """What is left of a windowed problem in the newest step of the predicted measurement."""
    train, validation = windowed(problem.train), windowed(problem.validation)
    return replace(problem, train=train.snapshots(), validation=validation.snapshots())

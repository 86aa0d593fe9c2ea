"""The units in which a windowed model works: each node's own, on a linear or a log scale."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from upriver.models.nn.part import Chain, Part
from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.window_scaler import WindowScaler
from upriver.training.core.scaling import Units
from upriver.training.diffusion.candidates.units import fit_logarithm, takes_both_signs
from upriver.training.diffusion.setup.window_rows import WindowRows


@dataclass(frozen=True)
class WindowScaling:
    entry: WindowScaler
    targets: Part
    """From the user's units to standard ones."""
    exit: Part
    """The inverse of `targets`."""

    @classmethod
    def of(cls, structure: Structure, rows: WindowRows, logarithmic: bool) -> Self:
        entry = _fit_scaler(structure, rows, logarithmic)
        observed = rows.observed_targets()
        if not logarithmic:
            units = Units.per_node(observed)
            return cls(entry, units.entry(structure), units.exit(structure))
        into, back = (fit_logarithm(structure, observed, inverse) for inverse in (False, True))
        units = Units.per_node(into(observed))
        return cls(entry, Chain(into, units.entry(structure)), Chain(units.exit(structure), back))

    def around(self, part: Part) -> Part:
        return Chain(self.entry, part, self.exit)


def _fit_scaler(structure: Structure, rows: WindowRows, logarithmic: bool) -> WindowScaler:
    table = rows.series.newest_steps(rows.positions)
    scaler = WindowScaler(structure, measurements=table.shape[2])
    for measurement, values in enumerate(table.unbind(dim=2)):
        if logarithmic and not takes_both_signs(values):
            logarithm = fit_logarithm(structure, values)
            scaler.logarithmic[measurement], scaler.knee[:, measurement] = True, logarithm.knee
            values = logarithm(values)
        units = Units.per_node(values)
        scaler.centre[:, measurement], scaler.scale[:, measurement] = units.centre, units.scale
        if measurement != rows.measurement:
            lowest, highest = _limits(units.standardise(values), logarithmic)
            scaler.lowest[:, measurement], scaler.highest[:, measurement] = lowest, highest
    return scaler


def _limits(values: Tensor, logarithmic: bool) -> tuple[Tensor, Tensor]:
    """How far a side measurement is followed, so that one wild cell among many does little harm.

    A log scale would magnify any step beyond the range that was seen. A linear one may go on.
    """
    lowest, highest = torch.aminmax(values, dim=0)
    return (lowest, highest) if logarithmic else (2 * lowest - highest, 2 * highest - lowest)

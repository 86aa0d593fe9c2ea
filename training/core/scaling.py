"""The centre and spread of readings, and problems restated in units that suit a network."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from upriver.models.nn.part import Chain, Part
from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.affine import Affine
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows

_VALUES_AT_ONCE = 1 << 20
# A spread below this share of the centre is float32's rounding.
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Units:
    """A centre and a positive scale for each node."""

    centre: Tensor
    scale: Tensor

    @classmethod
    def per_node(cls, values: Tensor) -> Self:
        """Each node's mean and standard deviation, leaving out NaN.

        A constant node has no spread, so its scale is its size, or else that of a typical node.
        """
        blocks = values.split(max(1, _VALUES_AT_ONCE // max(1, len(values))), dim=1)
        centre, spread = torch.cat([_moments(block.double()) for block in blocks], dim=1)
        varies = spread > _ROUNDING * centre.abs()
        centre = centre.where(centre.isfinite(), centre.nanmedian().nan_to_num())
        typical = spread[varies].median().nan_to_num(1.0)
        scale = spread.where(varies, centre.abs().where(centre != 0, typical))
        return cls(centre.float(), scale.float())

    @classmethod
    def shared(cls, values: Tensor, centred: bool = False) -> Self:
        """One scale for all nodes, which keeps the proportions along the edges."""
        centre = cls.per_node(values).centre if centred else torch.zeros(values.shape[1])
        size = float((values - centre).double().square_().nanmean().sqrt()) or 1.0
        return cls(centre, torch.full_like(centre, size))

    def standardise(self, values: Tensor) -> Tensor:
        return (values - self.centre) / self.scale

    def entry(self, structure: Structure) -> Affine:
        """The part that standardises."""
        return Affine.of(structure, centre=self.centre, factor=1 / self.scale)

    def exit(self, structure: Structure) -> Affine:
        """The part that undoes `entry`."""
        return Affine.of(structure, factor=self.scale, offset=self.centre)


def _moments(values: Tensor) -> Tensor:
    centre = values.nanmean(dim=0)
    return torch.stack([centre, (values - centre).square_().nanmean(dim=0).sqrt()])


@dataclass(frozen=True)
class Scaling:
    """The units of a part's inputs and, unless it gives logits, of its outputs."""

    inputs: Units
    targets: Units | None = None

    def rows(self, rows: Rows) -> Rows:
        inputs = self.inputs.standardise(rows.inputs)
        if self.targets is None:
            return replace(rows, inputs=inputs)
        # Nodes count alike in standard units, so a small one is learned as well as a large one.
        weights = rows.weights * self.targets.scale.square().mean()
        return Rows(inputs, self.targets.standardise(rows.targets) * (weights > 0), weights)

    def problem(self, problem: Problem) -> Problem:
        train, validation = self.rows(problem.train), self.rows(problem.validation)
        if (units := self.targets) is not None:
            problem = problem.with_answers_through(lambda y: y * units.scale + units.centre)
        return replace(problem, train=train, validation=validation)

    def around(self, part: Part, structure: Structure) -> Part:
        """Wrap a part that was fitted to the scaled problem, so that it works in raw units."""
        back = [] if self.targets is None else [self.targets.exit(structure)]
        return Chain(self.inputs.entry(structure), part, *back)

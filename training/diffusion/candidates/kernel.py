"""Kernel regression: a linear term, a Gaussian kernel and, in a series, a level that drifts.

It is a Gaussian process, in which each kernel is a few cosines. So it keeps no training rows.
"""

import math
from dataclasses import dataclass, replace
from itertools import product

import torch
from torch import Tensor

from upriver.models.nn.diffusion.regression import Regression
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure
from upriver.training.core.problem import Problem
from upriver.training.core.ridge import Ridge
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Fit
from upriver.training.diffusion.candidates.regression import RegressionRows

_WAVES = 256
# Prior variances, against the linear term's. The evidence chooses among them.
_CURVATURES, _DRIFTS = (0.1, 1.0), (0.003, 0.03)
# The level is a sum of so many cosines of time, and forgets its past over this share of the series.
_DRIFT_WAVES, _DRIFT_MEMORY = 32, 0.12
# It will wander back while the model is in use, so only this share of its last value is kept.
_DRIFT_KEPT = 0.5


def fit_kernel(problem: Problem, logarithmic: bool) -> Fit:
    frequencies = torch.randn(len(problem.structure), _WAVES)
    phases = 2 * math.pi * torch.rand(_WAVES)
    sample, drifts = problem.sample(), _DRIFTS if problem.in_time_order else (0.0,)
    kernels = (
        _Kernel(problem.structure, frequencies, phases, logarithmic, *variances)
        for variances in product(_CURVATURES, drifts)
    )
    best = min(kernels, key=lambda kernel: kernel.cost(sample.train + sample.validation))
    return Fit(best.fit(problem.train), best.fit)


@dataclass(frozen=True)
class _Kernel:
    structure: Structure
    frequencies: Tensor
    phases: Tensor
    logarithmic: bool
    curvature: float
    drift: float

    def fit(self, rows: Rows) -> Part:
        """Each node takes its likeliest penalty."""
        scaled, expansion, levels, ridge = self._decomposed(rows)
        fitted = ridge.fit(ridge.likeliest()[0], robust=True)
        # The part has no clock, so the level's cosines are folded into its offset.
        of_levels, directions = fitted.directions.tensor_split([levels.shape[1]])
        offset = fitted.offset + _DRIFT_KEPT * levels[-1] @ of_levels @ fitted.weights
        return scaled.part(replace(fitted, directions=directions, offset=offset), expansion)

    def cost(self, rows: Rows) -> float:
        return self._decomposed(rows)[-1].likeliest()[1]

    def _decomposed(self, rows: Rows) -> tuple[RegressionRows, Regression, Tensor, Ridge]:
        scaled = RegressionRows(self.structure, rows, self.logarithmic)
        # The waves are about as long as the distance between two rows.
        spread = float(scaled.rows.inputs.var(dim=0).sum().sqrt()) or 1.0
        expansion = Regression(self.structure, waves=_WAVES, rank=1)
        expansion.frequencies, expansion.phases = self.frequencies / spread, self.phases
        expansion.amplitude.fill_(spread * math.sqrt(2 * self.curvature / _WAVES))
        drift_waves = _DRIFT_WAVES if self.drift else 0
        levels = spread * math.sqrt(self.drift) * _levels(len(rows), drift_waves)
        features = torch.cat([levels, expansion.features(scaled.rows.inputs)], dim=1)
        return scaled, expansion, levels, scaled.ridge(features)


def _levels(rows: int, waves: int) -> Tensor:
    """`[rows, waves]`. With standard normal weights, they sum to an Ornstein-Uhlenbeck process."""
    times = (torch.arange(rows) + 0.5) / rows
    frequencies = math.pi * torch.arange(1, waves + 1)
    spectrum = 4 * _DRIFT_MEMORY / (1 + (frequencies * _DRIFT_MEMORY) ** 2)
    return torch.outer(times, frequencies).cos() * spectrum.sqrt()

"""The candidates that regress on a window's readings, whatever the edges."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from upriver.models.nn.diffusion.lag_regression import LagRegression
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure
from upriver.training.core.fitting import validation_loss
from upriver.training.core.grouped_ridge import GroupedRidge
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Fit
from upriver.training.diffusion.candidates.regression import clearly_less
from upriver.training.diffusion.candidates.windowed.scaling import WindowScaling
from upriver.training.diffusion.setup.window_rows import WindowRows, windowed

# These bound the time and memory of a fit, whatever the table and the window.
_MOST_FEATURES = 768
_MOST_VALUES_IN_A_PASS = 1 << 23
_FEWEST_ROWS_IN_A_PASS = 4 * _MOST_FEATURES
_MOST_CORRELATIONS = 1 << 24
# First guesses, which the evidence then corrects: the variance that the newest step of the
# predicted measurement explains, against the noise's, and the share that another measurement does.
_SIGNAL_TO_NOISE = 5.0
_OTHER_MEASUREMENT = 0.02


def fit_lags(problem: Problem, logarithmic: bool) -> Fit:
    regressor = LagRegressor(problem.structure, windowed(problem.train), logarithmic)
    parts = {robust: regressor.part(robust) for robust in (False, True)}
    plain_loss, robust_loss = (validation_loss(part, problem) for part in parts.values())
    robust = not clearly_less(plain_loss, robust_loss, problem)
    return Fit(parts[robust], partial(_refit, problem.structure, logarithmic, robust))


def lags_obstacle(problem: Problem) -> str | None:
    rows = windowed(problem.train)
    pairs = math.prod(rows.window_shape) * int(rows.weights.any(dim=0).sum())
    if pairs <= _MOST_CORRELATIONS:
        return None
    return f"it would have to weigh {pairs:,} pairs of a reading and a target"


def _refit(structure: Structure, logarithmic: bool, robust: bool, rows: Rows) -> Part:
    return LagRegressor(structure, windowed(rows), logarithmic).part(robust)


class LagRegressor:
    """Each measurement and each lag has its own penalty, so weak ones do not drown the useful."""

    def __init__(self, structure: Structure, rows: WindowRows, logarithmic: bool) -> None:
        most = max(_FEWEST_ROWS_IN_A_PASS, _MOST_VALUES_IN_A_PASS // math.prod(rows.window_shape))
        self.structure, self.predicted = structure, rows.weights.any(dim=0)
        self.scaling = WindowScaling.of(structure, rows, logarithmic)
        self.rows = rows[:: math.ceil(len(rows) / most)]
        targets = self.scaling.targets(self.rows.observed_targets())[:, self.predicted]

        length, nodes, _ = rows.window_shape
        steps, _, measurements = torch.unravel_index(
            torch.arange(math.prod(rows.window_shape)), rows.window_shape
        )
        lags = length - 1 - steps
        shares = torch.where(measurements == rows.measurement, 1, _OTHER_MEASUREMENT)
        prior = shares / (1 + lags) ** 2
        self.columns = self._most_promising(targets, prior)
        self.variances = _SIGNAL_TO_NOISE * prior[self.columns] / min(nodes, len(self.columns))
        self.groupings = [measurements[self.columns], lags[self.columns]]
        features = torch.cat([batch[:, self.columns] for batch in self._features()])
        self.ridge = GroupedRidge(features, targets)

    def part(self, robust: bool) -> Part:
        return self.scaling.around(self.regression(robust))

    def regression(self, robust: bool) -> LagRegression:
        """From scaled windows to scaled targets."""
        weights, offset = self.ridge.fit(self.variances, self.groupings, robust)
        part = LagRegression(self.structure, features=len(self.columns))
        part.columns = self.columns
        part.weights[:, self.predicted], part.offset[self.predicted] = weights, offset
        return part

    def _features(self) -> Iterator[Tensor]:
        for batch in self.rows.batches():
            yield self.scaling.entry(batch.network_inputs()).flatten(1)

    def _most_promising(self, targets: Tensor, prior: Tensor) -> Tensor:
        """The columns that go with some target beyond chance, and then those that `prior` favours.

        The best of many columns of noise would pass for signal with the evidence.
        """
        products, start = torch.zeros(len(prior), targets.shape[1]), 0
        for features in self._features():
            products.addmm_(features.T, targets[start : start + len(features)].nan_to_num())
            start += len(features)
        deviations = (products.abs() / targets.isfinite().sum(dim=0).sqrt()).amax(dim=1)
        beyond_chance = deviations > math.sqrt(2 * math.log(products.numel()))
        promise = prior + beyond_chance * (1 + deviations * prior**0.25)
        used = ~self.rows.series.filler.ignored.expand(self.rows.window_shape).flatten()
        count = min(_MOST_FEATURES, int(used.sum()))
        return promise.where(used, -1).argsort(descending=True, stable=True)[:count].sort().values

"""The candidates that ignore the edges: linear and log-linear regression."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from torch import Tensor

from upriver.models.nn.diffusion.regression import Regression
from upriver.models.nn.part import Chain, Part
from upriver.models.nn.structure import Structure
from upriver.training.core.fitting import predictions, validation_loss
from upriver.training.core.problem import Problem
from upriver.training.core.ridge import STRENGTHS, Ridge, RidgeFit
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Fit
from upriver.training.diffusion.candidates.units import (
    fit_logarithm,
    per_node_scaling,
    shared_scaling,
    takes_both_signs,
)

# A few rows may favour anything by luck, such as a plain fit if they hold no outlier. So a default
# has to be beaten by this many rows' worth of loss, or else by this share of it.
_REQUIRED_ROWS, _MOST_REQUIRED = 4, 0.25
_ROWS_FOR_BLOCKS = 100
_NEARBY_FACTOR = 3
_MOST_WEIGHTS = 4_000_000


def fit_linear(problem: Problem) -> Fit:
    return _tune(problem, _Design(), _Design(shared_units=True))


def fit_log_linear(problem: Problem) -> Fit:
    return _tune(problem, _Design(logarithmic=True))


def size_obstacle(problem: Problem) -> str | None:
    nodes = len(problem.structure)
    weights = nodes * min(nodes, len(problem.train) + len(problem.validation))
    return f"it would need {weights:,} weights" if weights > _MOST_WEIGHTS else None


def logarithm_obstacle(problem: Problem) -> str | None:
    tables = (problem.train.inputs, problem.train.targets)
    return "the readings take both signs" if any(map(takes_both_signs, tables)) else None


def clearly_less(loss: float, default_loss: float, problem: Problem) -> bool:
    return loss < default_loss * (1 - min(_REQUIRED_ROWS / len(problem.validation), _MOST_REQUIRED))


class RegressionRows:
    """Some rows in a regression's units, and the way from a fit to them back to the user's."""

    def __init__(
        self, structure: Structure, rows: Rows, logarithmic: bool, shared_units: bool = False
    ) -> None:
        self.structure = structure
        self.before: list[Part] = []
        self.after: list[Part] = []
        if logarithmic:
            self.before = [fit_logarithm(structure, rows.inputs)]
            self.after = [fit_logarithm(structure, rows.observed_targets(), inverse=True)]
            targets = fit_logarithm(structure, rows.observed_targets())(rows.targets)
            rows = Rows(self.before[0](rows.inputs), targets, rows.weights)
        self.scaling = (shared_scaling if shared_units else per_node_scaling)(rows)
        self.rows = self.scaling.rows(rows)

    def ridge(self, features: Tensor) -> Ridge:
        return Ridge(features, self.rows.targets, self.rows.weights > 0)

    def part(self, fitted: RidgeFit, expansion: Regression | None = None) -> Part:
        """`expansion` gave the features, if they were not the inputs."""
        rank, waves = len(fitted.weights), 0 if expansion is None else len(expansion.phases)
        factored = 2 * rank < len(self.structure)
        part = Regression(self.structure, waves=waves, rank=rank if factored else None)
        if expansion is not None:
            part.frequencies, part.phases = expansion.frequencies, expansion.phases
            part.amplitude = expansion.amplitude
        part.directions = fitted.directions if factored else None
        part.weights = fitted.weights if factored else fitted.directions @ fitted.weights
        part.offset = fitted.offset
        return Chain(*self.before, self.scaling.around(part, self.structure), *self.after)


@dataclass(frozen=True)
class _Design:
    logarithmic: bool = False
    shared_units: bool = False


class _Regressor:
    """One design, decomposed on some rows and ready for any penalty."""

    def __init__(self, structure: Structure, design: _Design, rows: Rows) -> None:
        self.scaled = RegressionRows(structure, rows, design.logarithmic, design.shared_units)
        self.ridge = self.scaled.ridge(self.scaled.rows.inputs)

    def part(self, strength: float, robust: bool) -> Part:
        return self.scaled.part(self.ridge.fit(self.ridge.penalty(strength), robust))


def _tune(problem: Problem, design: _Design, other: _Design | None = None) -> Fit:
    """The `other` design is taken if it is clearly better."""
    # A short series has too few later rows to settle a penalty, so all its rows take a turn.
    in_order = problem.in_time_order and len(problem.validation) >= _ROWS_FOR_BLOCKS
    folds = list(replace(problem, in_time_order=in_order).folds())
    loss, fit_to = _best_settings(problem, folds, design)
    if other is not None:
        other_loss, fit_other = _best_settings(problem, folds, other)
        fit_to = fit_other if clearly_less(other_loss, loss, problem) else fit_to
    return Fit(fit_to(problem.train), fit_to)


def _best_settings(
    problem: Problem, folds: list[Problem], design: _Design
) -> tuple[float, Callable[[Rows], Part]]:
    """The loss over the folds, and what fits those settings to any rows."""
    regressors = [_Regressor(problem.structure, design, fold.train) for fold in folds]

    def total(loss: Callable[[Part, Problem], float], strength: float, robust: bool) -> float:
        parts = (regressor.part(strength, robust) for regressor in regressors)
        return sum(map(loss, parts, folds))

    plain = min(STRENGTHS, key=partial(total, _absolute_error, robust=False))
    nearby = (plain / _NEARBY_FACTOR, plain, plain * _NEARBY_FACTOR)
    robust = min(nearby, key=partial(total, _absolute_error, robust=True))
    plain_loss = total(validation_loss, plain, False)
    robust_loss = total(validation_loss, robust, True)
    if clearly_less(plain_loss, robust_loss, problem):
        return plain_loss, partial(_refit, problem.structure, design, plain, False)
    return robust_loss, partial(_refit, problem.structure, design, robust, True)


def _absolute_error(part: Part, fold: Problem) -> float:
    """Unlike the squared error, it does not let a few rows choose the penalty."""
    rows = fold.validation
    errors = (predictions(part, rows) - rows.targets).abs() * rows.weights.sqrt()
    return float(errors.sum(dim=1).mean().nan_to_num(math.inf))


def _refit(
    structure: Structure, design: _Design, strength: float, robust: bool, rows: Rows
) -> Part:
    return _Regressor(structure, design, rows).part(strength, robust)

"""The graph networks over a window. Each learns what the regression on lags leaves over."""

from dataclasses import dataclass, replace
from typing import Self

from upriver.models.nn.diffusion.lag_regression import LagRegression
from upriver.models.nn.layers.window_encoder import Squeeze, WindowEncoder
from upriver.models.nn.part import Chain, Part, Sum
from upriver.models.nn.transforms.affine import Affine
from upriver.training.core.aagcn import fit_with_bypass, new_aagcn
from upriver.training.core.dcn import new_residual_dcn
from upriver.training.core.fitting import AdamSettings, fit, predictions, validation_loss
from upriver.training.core.problem import Problem
from upriver.training.core.scaling import Units
from upriver.training.core.selection import Fit
from upriver.training.diffusion.candidates.aagcn import PENALTY_FACTOR
from upriver.training.diffusion.candidates.polynomial import best_polynomial
from upriver.training.diffusion.candidates.regression import logarithm_obstacle
from upriver.training.diffusion.candidates.windowed.lags import LagRegressor, lags_obstacle
from upriver.training.diffusion.candidates.windowed.scaling import WindowScaling
from upriver.training.diffusion.setup.window_rows import snapshot_problem, windowed

ENCODER_FEATURES = 8
_DCN_SETTINGS = AdamSettings(rate=5e-3, epochs=60, batch=32, weight_decay=0, patience=12)


def fit_window_dcn(problem: Problem, transposed: bool = False) -> Fit:
    rest = _Surroundings.of(problem)
    dcn = new_residual_dcn(snapshot_problem(problem), transposed, rest.features)
    network = rest.around(Chain(dcn, Squeeze(problem.structure), rest.resize))
    return Fit(fit(network, rest.problem, _DCN_SETTINGS))


def fit_window_aagcn(problem: Problem) -> Fit:
    rest = _Surroundings.of(problem)
    shifts = best_polynomial(snapshot_problem(problem))[0].settings["shifts"]
    compressed = new_aagcn(problem, shifts, PENALTY_FACTOR, rest.features)
    return Fit(fit_with_bypass(compressed, shifts, rest.resize, rest.problem, rest.around))


@dataclass(frozen=True)
class _Surroundings:
    """All but the graph network."""

    problem: Problem
    """Weighted so that the regression's loss is 1, whatever the penalties are set against."""
    scaling: WindowScaling
    regression: LagRegression
    encoder: WindowEncoder
    resize: Affine
    """To the size of the regression's errors."""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        structure, rows = problem.structure, windowed(problem.train)
        scales = (False,) if logarithm_obstacle(problem) else (False, True)
        trials = [_regression(problem, logarithmic) for logarithmic in scales]
        losses = [validation_loss(scaling.around(part), problem) for scaling, part in trials]
        loss = min(losses)
        scaling, regression = trials[losses.index(loss)]
        fitted = predictions(Chain(scaling.entry, regression), rows)
        errors = scaling.targets(rows.observed_targets()) - fitted
        resize = Affine.of(structure, factor=Units.shared(errors).scale)

        length, _, measurements = rows.window_shape
        features = min(
            length * measurements, 1 if problem.options.single_filter else ENCODER_FEATURES
        )
        encoder = WindowEncoder(
            structure, length=length, measurements=measurements, features=features
        )
        train, validation = (
            replace(part, weights=part.weights / (loss or 1.0))
            for part in (problem.train, problem.validation)
        )
        weighted = replace(problem, train=train, validation=validation)
        return cls(weighted, scaling, regression, encoder, resize)

    @property
    def features(self) -> int:
        return self.encoder.filters.out_features

    def around(self, network: Part) -> Part:
        return self.scaling.around(Sum(self.regression, Chain(self.encoder, network)))


def _regression(problem: Problem, logarithmic: bool) -> tuple[WindowScaling, LagRegression]:
    """On a graph too large for a regression, this is one that predicts the mean."""
    structure, rows = problem.structure, windowed(problem.train)
    if lags_obstacle(problem):
        return WindowScaling.of(structure, rows, logarithmic), LagRegression(structure, features=1)
    regressor = LagRegressor(structure, rows, logarithmic)
    return regressor.scaling, regressor.regression(robust=True)

"""Scoring forecasts from the held-out origins, in the readings' own units."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from upriver.models.arrays import Doubles, Floats
from upriver.models.data.forecasts import Outcomes, carried_forward, steps_after
from upriver.models.errors import InputError
from upriver.models.metrics import chance_difference, coverage
from upriver.models.nn.forecast.features import ForecastFeatures
from upriver.models.nn.forecast.network import ForecastNetwork
from upriver.models.scores import Scores
from upriver.training.core.selection import OVERFLOWED
from upriver.training.forecast.baselines import baseline_forecasts
from upriver.training.forecast.features.origins import Origins
from upriver.training.forecast.features.setup import ForecastSetup
from upriver.training.forecast.objective import Pinball
from upriver.training.forecast.trained import Backtest


class ForecastScorer:
    """It takes `changes`: a candidate's or a blend's outputs for the `origins`."""

    def __init__(self, setup: ForecastSetup, features: ForecastFeatures, origins: Origins) -> None:
        history, positions = setup.history, origins.positions
        self._history, self._origins, self._network = history, origins, ForecastNetwork(features)
        self._floor = np.where(history.never_negative, 0, -np.inf).astype(np.float32)
        actual = steps_after(history.windows(1).take(positions), history.horizon, history.series)
        persistence = carried_forward(history.series)[positions]
        self._outcomes = Outcomes(actual, persistence, setup.mean_changes)
        self._baselines = baseline_forecasts(setup, positions)

    def errors(self, changes: Tensor) -> Doubles:
        """The relative error at each origin."""
        return self._outcomes.by_origin(self._answers(changes)[0])

    def errors_at(self, steps: slice) -> Callable[[Tensor], Doubles]:
        """The same, from the changes for only these steps."""
        outcomes = self._outcomes.at(steps)
        return lambda changes: outcomes.by_origin(self._answers(changes)[0])

    def backtest(self, changes: Tensor) -> Backtest:
        forecast, lower, upper = self._answers(changes)
        positions, actual = self._origins.positions, self._outcomes.actual
        return Backtest(self._history, positions, forecast, lower, upper, actual)

    def scores(self, backtest: Backtest) -> Scores:
        ours = self._outcomes.by_origin(backtest.forecast)
        theirs = {name: self._outcomes.by_origin(each) for name, each in self._baselines.items()}
        if not np.isfinite([ours, *theirs.values()]).all():
            raise InputError(OVERFLOWED)
        return Scores(
            metric=Pinball.metric,
            model=ours.mean(),
            baselines={name: errors.mean() for name, errors in theirs.items()},
            rows=len(ours),
            chance={name: chance_difference(ours, errors) for name, errors in theirs.items()},
            coverage=coverage(backtest.lower, backtest.upper, backtest.actual),
        )

    def by_step(self, backtest: Backtest) -> dict[str, tuple[float, ...]]:
        """The relative error of the model, and of each baseline."""
        forecasts = {"model": backtest.forecast, **self._baselines}
        return {name: tuple(self._outcomes.by_step(each)) for name, each in forecasts.items()}

    def _answers(self, changes: Tensor) -> Floats:
        """`[3, origins, steps, nodes]`: the forecast, and the ends of its interval."""
        own_units = self._network.in_own_units(changes, self._origins.levels).numpy(force=True)
        return np.asarray(np.maximum(own_units, self._floor).swapaxes(0, 1))

"""The simple forecasts that a model has to beat, in the readings' own units."""

import numpy as np
import torch
from scipy.sparse import csr_array

from upriver.models.arrays import Floats, Indices
from upriver.models.data.forecasts import carried_forward, steps_after
from upriver.models.data.statistics import mean
from upriver.training.core.batched_ridge import median_ridge, with_constant
from upriver.training.forecast.features.origins import training_positions
from upriver.training.forecast.features.setup import ForecastSetup

_LAGS, _ORIGINS_FOR_EACH_LAG = 12, 8
_PENALTY = 1.0


def baseline_forecasts(setup: ForecastSetup, origins: Indices) -> dict[str, Floats]:
    """Each is `[origins, steps, nodes]`, or broadcasts to it."""
    carried = carried_forward(setup.history.series)
    means = np.nan_to_num(mean(setup.history.series[: setup.rows])).astype(np.float32)
    carried = np.where(np.isnan(carried), means, carried)
    return {
        "persistence": carried[origins, None],
        "seasonal mean": _seasonal_mean(setup, origins, means),
        "ridge on lags": _ridge_on_lags(setup, carried - means, origins) + means,
    }


def _seasonal_mean(setup: ForecastSetup, origins: Indices, means: Floats) -> Floats:
    """The mean at the same point of the strongest season, or the plain mean if there is none."""
    if not setup.seasons:
        return means[None, None]
    period = max(setup.seasons, key=lambda season: season.explained).cycle.period
    history, points = setup.history, round(period)
    clock = history.clock
    coming = clock[origins, None] + np.arange(1, history.horizon + 1)
    known, wanted = (np.rint(x / period * points) % points for x in (clock[: setup.rows], coming))
    distinct, groups = np.unique(np.r_[known, wanted.ravel()], return_inverse=True)
    rows = np.arange(setup.rows)
    members = csr_array((np.ones(len(rows)), (groups[rows], rows)), (len(distinct), len(rows)))
    series = history.series[: setup.rows]
    totals, counts = members @ np.nan_to_num(series), members @ ~np.isnan(series)
    profile = np.where(counts > 0, totals / counts.clip(min=1), means).astype(np.float32)
    return profile[groups[len(rows) :].reshape(wanted.shape)]


def _ridge_on_lags(setup: ForecastSetup, centred: Floats, origins: Indices) -> Floats:
    """For each node, on its own latest rows."""
    sizes = np.abs(centred[: setup.rows]).mean(axis=0).clip(min=1e-30)
    series = torch.as_tensor(centred / sizes).T
    train = training_positions(setup)
    lags = np.arange(min(_LAGS, max(1, len(train) // _ORIGINS_FOR_EACH_LAG)))
    train = train[train + setup.history.horizon < setup.rows]

    def lagged(rows: Indices) -> torch.Tensor:
        return with_constant(series[:, (rows[:, None] - lags).clip(min=0)])

    windows = setup.history.windows(1).take(train)
    targets = torch.as_tensor(steps_after(windows, setup.history.horizon, centred) / sizes)
    targets = targets.permute(2, 0, 1)
    known = (~targets.isnan()).float()
    weights = median_ridge(lagged(train), targets.nan_to_num(), known, _PENALTY, rounds=0)
    forecast: Floats = (lagged(origins) @ weights).permute(1, 2, 0).numpy(force=True) * sizes
    return forecast

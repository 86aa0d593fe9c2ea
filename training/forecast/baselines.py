"""The simple forecasts that a model has to beat, in the readings' own units."""

import numpy as np
import torch
from torch.nn.functional import pad

from upriver.models.arrays import Floats, Indices
from upriver.models.data.forecasts import Outcomes, carried_forward, steps_after
from upriver.training.core.batched_ridge import median_ridge
from upriver.training.forecast.features.setup import ForecastSetup

_LAGS = 12
_PENALTY = 1.0


def outcomes_after(setup: ForecastSetup, origins: Indices) -> Outcomes:
    history = setup.history
    actual = steps_after(history.windows(1).take(origins), history.horizon, history.series)
    return Outcomes(actual, carried_forward(history.series)[origins], setup.mean_changes)


def baseline_forecasts(setup: ForecastSetup, train: Indices, origins: Indices) -> dict[str, Floats]:
    """Each is `[origins, steps, nodes]`, or broadcasts to it."""
    carried = carried_forward(setup.history.series)
    means = _means(setup.history.series[: setup.rows], np.zeros(carried.shape[1], np.float32))
    carried = np.where(np.isnan(carried), means, carried)
    return {
        "persistence": carried[origins, None],
        "seasonal mean": _seasonal_mean(setup, origins, means),
        "ridge on lags": _ridge_on_lags(setup, carried - means, train, origins) + means,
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
    forecast = np.empty((*wanted.shape, len(means)), np.float32)
    for point in np.unique(wanted):
        forecast[wanted == point] = _means(history.series[: setup.rows][known == point], means)
    return forecast


def _ridge_on_lags(
    setup: ForecastSetup, centred: Floats, train: Indices, origins: Indices
) -> Floats:
    """For each node, on its own latest rows."""
    sizes = np.abs(centred[: setup.rows]).mean(axis=0).clip(min=1e-30)
    series = torch.as_tensor(centred / sizes).T
    lags = np.arange(min(_LAGS, max(1, len(train) // 8)))
    train = train[train + setup.history.horizon < setup.rows]

    def lagged(rows: Indices) -> torch.Tensor:
        return pad(series[:, (rows[:, None] - lags).clip(min=0)], (0, 1), value=1.0)

    windows = setup.history.windows(1).take(train)
    targets = torch.as_tensor(steps_after(windows, setup.history.horizon, centred) / sizes)
    targets = targets.permute(2, 0, 1)
    known = (~targets.isnan()).float()
    weights = median_ridge(lagged(train), targets.nan_to_num(), known, _PENALTY, rounds=0)
    forecast: Floats = (lagged(origins) @ weights).permute(1, 2, 0).numpy(force=True) * sizes
    return forecast


def _means(rows: Floats, otherwise: Floats) -> Floats:
    counts = (~np.isnan(rows)).sum(axis=0)
    means = np.nansum(rows, axis=0, dtype=np.float64) / counts.clip(min=1)
    return np.where(counts > 0, means, otherwise).astype(np.float32)

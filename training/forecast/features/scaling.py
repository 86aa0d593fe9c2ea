"""Choosing the scale on which each measurement is forecast."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from upriver.models.arrays import Doubles, Floats
from upriver.models.data.forecasts import mean_change
from upriver.models.data.statistics import mean
from upriver.models.nn.forecast.scale import ForecastScale
from upriver.training.forecast.history import ForecastHistory

# A knee is this share of a node's mean size. One far above all readings makes the scale linear.
_LINEAR = 1e3
_KNEES = (1.0, 0.2, 0.02)
# In log likelihood: less than this over all readings is no reason to leave the linear scale.
_WORTHWHILE = 0.5
_NODES_SAMPLED = 256
# Of the typical node's unit: so little that a node that never moved is forecast to stay.
_CONSTANT_UNIT = 1e-3


@dataclass(frozen=True)
class ChosenScale:
    scale: ForecastScale
    logarithmic: bool
    """Of the measurement that is forecast."""


def choose_scale(history: ForecastHistory) -> ChosenScale:
    _, nodes, measurements = history.readings.values.shape
    scale, logarithmic = ForecastScale(nodes, measurements), False
    for index in range(measurements):
        series = history.readings.values[:, :, index]
        is_forecast = index == history.measurement
        # What an input adds is often in proportion to it, so only its peaks are compressed.
        share = _knee_share(series, _KNEES if is_forecast else _KNEES[:1])
        logarithmic |= is_forecast and share != _LINEAR
        knee = _knees(series, share)
        unit = mean_change(np.arcsinh(series / knee.astype(np.float32)))
        typical = _typical(unit, 1 / share)
        constant = (~np.isnan(series)).sum(axis=0) > 1
        unit = np.where(np.isnan(unit), typical * np.where(constant, _CONSTANT_UNIT, 1), unit)
        scale.knee[:, index], scale.unit[:, index] = torch.as_tensor(knee), torch.as_tensor(unit)
    return ChosenScale(scale, logarithmic)


def mean_sizes(series: Floats) -> Doubles:
    """Each node's mean absolute reading, or the typical node's where that says nothing."""
    sizes = mean(np.abs(series))
    return np.where(sizes > 0, sizes, _typical(sizes[sizes > 0], 1.0))


def _knee_share(series: Floats, shares: tuple[float, ...]) -> float:
    """The one under which changes are likeliest, if each node's have one Laplace distribution."""
    if (series < 0).any():
        return _LINEAR
    sample = series[:, :: math.ceil(series.shape[1] / _NODES_SAMPLED)]
    sample = sample[:, ~np.isnan(mean_change(sample))]
    if not sample.size:
        return _LINEAR

    def cost(share: float) -> float:
        knee = _knees(sample, share)
        stretch = np.nanmean(np.log(np.hypot(sample, knee)), axis=0)
        misfit = np.log(mean_change(np.arcsinh(sample / knee))) + stretch
        return float(misfit.mean()) + _WORTHWHILE / sample.size * (share != _LINEAR)

    return min((_LINEAR, *shares), key=cost)


def _knees(series: Floats, share: float) -> Doubles:
    knees = share * mean_sizes(series)
    # Between 0 and the smallest count there is nothing for a logarithm to spread out.
    smallest = np.where(series > 0, series, np.inf).min(axis=0)
    counts = (series == 0).any(axis=0) & np.isfinite(smallest)
    return np.where(counts, np.maximum(knees, 2 * smallest), knees).clip(1e-30, 1e37)


def _typical(values: Doubles, default: float) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else default

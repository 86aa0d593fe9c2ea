"""Learning how errors grow with a prediction's size, and which inputs are ordinary."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from upriver.models.nn.diffusion.network import DiffusionNetwork
from upriver.models.nn.diffusion.uncertainty import Uncertainty
from upriver.models.nn.structure import Structure
from upriver.training.core.gaps import fit_gaussian
from upriver.training.core.scaling import Units
from upriver.training.diffusion.candidates.units import fit_logarithm

_LEVEL_POWERS = (0.25, 0.5, 0.75, 1.0, 1.25, 1.5)
_NOVELTY_POWERS = (0.0, 0.25, 0.5)
# Even a prediction of zero has some error: that of a level this share of the mean one.
_LEAST_LEVELS = (0.02, 0.1, 0.5)
# In log-likelihood: what it costs to follow the level or the novelty, or to outgrow the level.
_PARAMETER_COST = 2.0
# From the middle of an input's range, in lengths of that range. Beyond it, intervals widen.
_REACH = 0.75
# For inputs as far again out, an interval widens by this many of the node's deviations.
_DEVIATIONS = 3.0
_GAUSSIAN_NOISE = 0.01
_MOST_VALUES = 500_000


class _Powers(NamedTuple):
    level_power: float
    least_level: float
    novelty_power: float


def learn_ranges(network: DiffusionNetwork, readings: Tensor, truths: Tensor) -> None:
    """From the inputs' time steps, and the true values of every node, with NaN for a gap."""
    uncertainty = network.uncertainty
    lowest = readings.nan_to_num(torch.inf).amin(dim=0)
    highest = readings.nan_to_num(-torch.inf).amax(dim=0)
    span = (highest - lowest).where(highest > lowest, highest.abs())
    known = network.used & (span > 0) & (highest >= lowest)
    uncertainty.middle = (lowest / 2 + highest / 2).where(known, 0)
    uncertainty.reach = (_REACH * span).where(known, torch.finfo().max)
    uncertainty.spread = _DEVIATIONS * Units.per_node(truths).scale
    network.floor = torch.where((truths < 0).any(dim=0), torch.finfo().min, 0.0)


def new_uncertainty(
    structure: Structure, newest: Tensor, ignored: Tensor, series: Sequence[int]
) -> Uncertainty:
    """`newest` are the training rows' readings of the predicted measurement."""
    logarithm, logarithmic = fit_logarithm(structure, newest), ~(newest < 0).any()
    values = logarithm(newest).where(logarithmic, newest)
    uncertainty = Uncertainty(
        fit_gaussian(structure, values, ignored, _GAUSSIAN_NOISE), series=series
    )
    uncertainty.logarithmic, uncertainty.knee = logarithmic, logarithm.knee
    return uncertainty


def learn_difficulty(
    uncertainty: Uncertainty, predicted: Tensor, novelty: Tensor, errors: Tensor
) -> None:
    """The likeliest powers of the level and the novelty, for errors with Laplace's law."""
    sizes = predicted.double().abs().mean(dim=0).float()
    uncertainty.mean_size = sizes.where(sizes > 0, 1.0)
    uncertainty.median_novelty.fill_(float(novelty.median()) or 1.0)
    few = slice(None, None, 1 + errors.numel() // _MOST_VALUES)
    predicted, novelty, errors = predicted[few], novelty[few], errors[few]
    judged, counts = errors.nansum(dim=0) > 0, errors.isfinite().sum(dim=0)

    def use(powers: _Powers) -> None:
        for name, value in powers._asdict().items():
            uncertainty.get_buffer(name).fill_(value)

    def cost(powers: _Powers) -> float:
        use(powers)
        scales = uncertainty.difficulty(predicted, novelty).where(errors.isfinite(), torch.nan)
        costs = scales.log().nansum(dim=0) + counts * (errors / scales).nanmean(dim=0).log()
        parameters = math.ceil(powers.level_power) + math.ceil(powers.novelty_power)
        return float(costs[judged].double().sum()) + _PARAMETER_COST * parameters

    levels = [(0.0, 1.0), *product(_LEVEL_POWERS, _LEAST_LEVELS)]
    use(min((_Powers(*level, power) for level in levels for power in _NOVELTY_POWERS), key=cost))

"""Forecast origins as rows to learn from. Their features are worked out once, and kept."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from upriver.models.arrays import Indices
from upriver.models.data.forecasts import steps_after, thinned
from upriver.models.nn.forecast.features import ForecastFeatures
from upriver.models.nn.forecast.gaps import Gaps
from upriver.training.core.fitting import batches
from upriver.training.core.rows import Rows
from upriver.training.forecast.features.setup import ForecastSetup

# A case is one node at one origin. More than this many would not be learned from in time anyway.
MOST_CASES = 400_000
# A large graph gets up to so many times the cases, so that its origins are not too few.
_MOST_STRETCH, _CASES_PER_ORIGIN = 3, 4_000
_FEWEST_ORIGINS = 12
_ORDINARY_CASE_SIZE, _SIZE_OF_A_MEASUREMENT = 24, 4
_DAMAGED_SHARE = 0.06
_DEAD_SHARE = 0.15
_LARGEST_WEIGHT = 4.0

Use = Literal["training", "damaged", "held out", "drivers unknown"]


@dataclass(frozen=True)
class Origins:
    positions: Indices
    """Rows of the history."""
    rows: Rows
    """Features `[origins, nodes, features]`, and scaled changes `[origins, nodes, steps]`."""
    levels: Tensor
    """What the changes start from."""


def rows_to_learn(setup: ForecastSetup, features: ForecastFeatures) -> Rows:
    """The training origins, and a few of them again with short windows or dead gauges."""
    intact = training_origins(setup, features)
    count = len(intact.positions)
    chosen = torch.randperm(count)[: int(_DAMAGED_SHARE * count) + 1].numpy(force=True)
    return intact.rows + _origins(setup, features, intact.positions[chosen], "damaged").rows


def training_positions(setup: ForecastSetup, cases: int = MOST_CASES) -> Indices:
    return _sample(setup, setup.history.origins(1, setup.rows), cases)


def training_origins(
    setup: ForecastSetup, features: ForecastFeatures, cases: int = MOST_CASES
) -> Origins:
    """Each sees a mean and a profile that its own outcome had no part in, as a real origin will."""
    return _origins(setup, features, training_positions(setup, cases), "training")


def held_out_origins(
    setup: ForecastSetup, features: ForecastFeatures, cases: int = MOST_CASES // 4
) -> Origins:
    positions = _sample(setup, setup.history.origins(setup.rows - 1, len(setup.history)), cases)
    return _origins(setup, features, positions, "held out")


def without_coming_drivers(
    setup: ForecastSetup, features: ForecastFeatures, held_out: Origins
) -> Origins:
    """The same origins, for a user who does not know the drivers' coming values."""
    return _origins(setup, features, held_out.positions, "drivers unknown")


def _sample(setup: ForecastSetup, positions: Indices, cases: int) -> Indices:
    history, nodes = setup.history, len(setup.structure)
    origins = max(cases // nodes, min(_MOST_STRETCH * cases // nodes, cases // _CASES_PER_ORIGIN))
    # Each step, driver and measurement makes a case larger.
    measurements = len(history.readings.measurements)
    size = history.horizon * (1 + len(history.drivers)) + _SIZE_OF_A_MEASUREMENT * measurements
    origins = origins * _ORDINARY_CASE_SIZE // max(size, _ORDINARY_CASE_SIZE)
    return thinned(positions, max(_FEWEST_ORIGINS, origins))


@torch.no_grad()
def _origins(
    setup: ForecastSetup, features: ForecastFeatures, positions: Indices, use: Use
) -> Origins:
    history, measurement = setup.history, setup.history.measurement
    windows = history.windows(features.length)
    row_numbers = np.arange(len(history), dtype=np.float32)
    for_training = use in ("training", "damaged")
    described, levels, outcomes = [], [], []
    for batch in batches(len(positions), int(np.prod(windows.shape[1:]))):
        taken, rows = windows.take(positions[batch]), torch.as_tensor(positions[batch])
        window = torch.as_tensor(taken[:])
        following = torch.as_tensor(steps_after(taken, history.horizon, windows.values))
        outcome = features.centred(following)[:, :, measurement]
        centred = features.centred(_damaged(window) if use == "damaged" else window)
        out_of_sample = None
        if for_training:
            later = steps_after(taken, history.horizon, row_numbers) >= setup.rows
            outcome = outcome.where(~torch.as_tensor(later).unsqueeze(1), torch.nan)
            following, out_of_sample = _partly_known(following), setup.out_of_sample_at(rows)
        if use == "drivers unknown":
            following = torch.full_like(following, torch.nan)
        waves, profile = _seasons(setup, features, setup.clock[rows], for_training)
        own, level = features.describe_window(
            centred,
            Gaps(centred[:, :, measurement]),
            waves,
            profile,
            following if features.drivers else None,
            out_of_sample,
        )
        described.append(own)
        levels.append(level)
        outcomes.append(outcome + features.centre[:, measurement, None])
    level = torch.cat(levels)
    changes = torch.cat(outcomes) - level.unsqueeze(2)
    weights = _weights(setup, level).unsqueeze(2) * ~changes.isnan()
    return Origins(positions, Rows(torch.cat(described), changes.nan_to_num(), weights), level)


def _seasons(
    setup: ForecastSetup, features: ForecastFeatures, clock: Tensor, out_of_fold: bool
) -> tuple[Tensor, Tensor] | tuple[None, None]:
    """The waves, and the profile."""
    if features.seasons is None:
        return None, None
    amplitudes = features.seasons.amplitudes
    if out_of_fold:
        each = [season.without_own_fold(clock) for season in setup.seasons]
        amplitudes = torch.cat(each, dim=1).mT
    waves = features.seasons.waves_at(clock.float().unsqueeze(1))
    return waves, amplitudes @ waves


def _weights(setup: ForecastSetup, levels: Tensor) -> Tensor:
    """The root of what an error on the forecast's scale costs in the readings' own units.

    The full cost would leave a few floods or epidemics to decide everything.
    """
    scale, measurement = setup.scaling.scale, setup.history.measurement
    knee, unit = scale.knee[:, measurement], scale.unit[:, measurement]
    slopes = (levels * unit).cosh() * (knee * unit / torch.as_tensor(setup.mean_changes)).float()
    return slopes.nan_to_num(1.0).sqrt().clamp(max=_LARGEST_WEIGHT)


def _damaged(window: Tensor) -> Tensor:
    origins, length, nodes, _ = window.shape
    ages = torch.arange(length).flip(0).view(1, -1, 1, 1)
    kept = length ** (2 * torch.rand(origins, 1, 1, 1))  # half are whole, and many very short
    dead_for = (2 * length) ** torch.rand(origins, 1, nodes, 1)
    dead = (torch.rand(origins, 1, nodes, 1) < _DEAD_SHARE) & (ages < dead_for - 1)
    return window.where((ages < kept - 1).logical_or(ages == 0) & ~dead, torch.nan)


def _partly_known(coming: Tensor) -> Tensor:
    """So that one model serves with the drivers' coming values, without them, or with a few."""
    origins, horizon = coming.shape[:2]
    # Two fifths of the origins know no step, and two fifths know all.
    known_steps = (5 * torch.rand(origins, 1, 1, 1) - 2) * horizon
    return coming.where(torch.arange(horizon).view(1, -1, 1, 1) < known_steps, torch.nan)

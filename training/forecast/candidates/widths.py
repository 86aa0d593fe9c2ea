"""Fitting the intervals of a candidate that learns only a median."""

from typing import TypeVar

import torch
from torch import Tensor

from upriver.models.nn.forecast.widths import MOVEMENT_AFTER_AGE, MedianForecast
from upriver.training.core.fitting import predict
from upriver.training.core.rows import Rows
from upriver.training.forecast.objective import TAIL, Pinball
from upriver.training.forecast.sample_size import sampled

_CASES_SAMPLED = 10_000
# Never 0, so that intervals widen when a series moves more than it ever did in training.
_SENSITIVITIES = (0.35, 0.7, 1.0)
_PRIOR_ORIGINS = 20
# Errors on the rows that a model learned from are smaller than later ones, if the rows are few.
_CASES_USED_UP = 10
# In mean changes: more than rounding.
_LEAST_MOVE = 0.05

Fitted = TypeVar("Fitted", bound=MedianForecast)


def with_widths(part: Fitted, rows: Rows) -> Fitted:
    """The quantiles of its errors on these rows, made to widen with the step."""
    rows = sampled(rows, _CASES_SAMPLED)
    median, stale, _ = predict(part, rows.inputs).unbind(dim=2)
    log_movement = rows.inputs[:, :, part.age_column + MOVEMENT_AFTER_AGE, None]
    misses = (rows.targets - median).where(informative(rows), torch.nan)
    optimism = 1 + _CASES_USED_UP / max(float((~misses[:, :, 0].isnan()).sum()), _CASES_USED_UP)

    def fitted(sensitivity: float) -> tuple[float, float, Tensor]:
        growth = stale * (sensitivity * log_movement).exp()
        errors = misses / growth
        sizes = _sizes(errors)
        tails = torch.tensor([TAIL, 1 - TAIL])
        low, high = (errors / sizes).flatten(0, 1).nanquantile(tails, dim=0).nan_to_num()
        widths = torch.stack([-low, high]).clamp(min=0) * (optimism * sizes.unsqueeze(1))
        widths = widths.cummax(dim=2).values
        outputs = torch.cat([median.unsqueeze(2), widths * growth.unsqueeze(2)], dim=2)
        return float(Pinball().loss(outputs, rows)), sensitivity, widths

    _, part.sensitivity[0], part.widths = min(map(fitted, _SENSITIVITIES))
    return part


def informative(rows: Rows) -> Tensor:
    """The targets that say how wide an interval must be. Any interval holds a still node."""
    observed = rows.weights > 0
    moves = (rows.targets.abs() * observed).amax(dim=(0, 2), keepdim=True) > _LEAST_MOVE
    return observed & moves


def _sizes(errors: Tensor) -> Tensor:
    """`[nodes, steps]`: each node's mean error, drawn towards that of all nodes."""
    overall = errors.abs().nanmean(dim=(0, 1)).nan_to_num().clamp(min=1e-6)
    totals, counts = errors.abs().nansum(dim=0), (~errors.isnan()).sum(dim=0)
    return (totals + _PRIOR_ORIGINS * overall) / (counts + _PRIOR_ORIGINS)

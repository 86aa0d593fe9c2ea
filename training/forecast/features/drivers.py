"""Fitting each node's response to its drivers."""

from torch import Tensor

from upriver.models.nn.forecast.drivers import Drivers
from upriver.training.core.batched_ridge import sparse_ridge

_CELLS_SAMPLED = 20_000_000
_FEWEST_ROWS = 200


def fit_responses(drivers: Drivers, readings: Tensor, in_knees: Tensor) -> None:
    """Regress the changes of `in_knees`, `[time, nodes]`, on the drivers' latest values."""
    rows = max(_FEWEST_ROWS, _CELLS_SAMPLED // drivers.responses.numel())
    readings, in_knees = readings[-rows:], in_knees[-rows:]
    drivers.medians = readings[..., drivers.positions].nanmedian(dim=0).values.nan_to_num()
    excess = drivers.excess(readings).permute(1, 2, 0)
    excess = excess - excess.mean(dim=2, keepdim=True)
    changes = in_knees.diff(dim=0).T
    changes = changes - changes.nanmean(dim=1, keepdim=True)
    sizes, change_sizes = _sizes(excess), _sizes(changes)
    lagged = drivers.lagged(excess / sizes)
    slopes = sparse_ridge(lagged[:, :, 1:].transpose(1, 2).flatten(2), changes / change_sizes)
    responses = slopes.view_as(drivers.responses).cumsum(dim=2)
    drivers.responses = responses * (change_sizes.unsqueeze(2) / sizes)


def _sizes(series: Tensor) -> Tensor:
    sizes = series.abs().nanmean(dim=-1, keepdim=True)
    return sizes.where(sizes > 0, 1.0)

"""Choosing how many steps a forecast looks back."""

from upriver.models.errors import InputError
from upriver.training.core.batched_ridge import with_constant
from upriver.training.forecast.candidates.linear import shared_ridge
from upriver.training.forecast.features.origins import held_out_origins, training_origins
from upriver.training.forecast.features.setup import ForecastSetup
from upriver.training.forecast.features.standardiser import Standardiser
from upriver.training.forecast.history import ForecastHistory

_LENGTHS = (16, 32, 64)
_SHORTEST, _LONGEST = 2, 1_024
_WINDOWS_IN_HISTORY = 4
_CASES = 20_000
# A longer window makes every request larger, so it has to lower the error by this share.
_WORTHWHILE = 0.005


def check_window(length: int, history: ForecastHistory) -> None:
    longest = min(_LONGEST, history.training_rows)
    if not _SHORTEST <= length <= longest:
        raise InputError(
            f"`window` must be from {_SHORTEST} to {longest:,} steps with this history, "
            f"not {length:,}"
        )


def choose_window(setup: ForecastSetup) -> int:
    """The length with which a ridge that all nodes share does best on the held-out rows."""
    least = setup.routes.routing.lags if setup.routes else 0
    most = max(min(_LENGTHS[0], setup.rows // 2), setup.rows // _WINDOWS_IN_HISTORY)
    lengths = sorted({max(least, min(length, most)) for length in _LENGTHS})
    if setup.history.timeline.kind == "rows" and setup.seasons:
        # Without times, only the window can say where in its season it lies.
        period = max(season.cycle.period for season in setup.seasons)
        lengths = [length for length in lengths if length >= period] or lengths[-1:]
    if len(lengths) == 1:
        return lengths[0]
    errors = {length: _error(setup, length) for length in lengths}
    return min(
        lengths, key=lambda length: errors[length] * (1 + _WORTHWHILE * lengths.index(length))
    )


def _error(setup: ForecastSetup, length: int) -> float:
    features = setup.features(length)
    train = training_origins(setup, features, _CASES).rows
    held_out = held_out_origins(setup, features, _CASES).rows
    units = Standardiser(train.inputs)
    changes = with_constant(units(held_out.inputs)) @ shared_ridge(units, train)
    return float((held_out.weights * (held_out.targets - changes).abs()).sum())

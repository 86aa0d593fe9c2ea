"""The linear candidate: a ridge for each node."""

from functools import partial

from torch import Tensor

from upriver.models.nn.forecast.filters import TRENDS
from upriver.models.nn.forecast.linear import LinearForecast
from upriver.training.core.batched_ridge import median_ridge, one_ridge, with_constant
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Fit
from upriver.training.forecast.candidates.widths import with_widths
from upriver.training.forecast.features.standardiser import Standardiser
from upriver.training.forecast.sample_size import sampled

_SHARED_PENALTY = 30.0
_OWN_PENALTY = 300.0
_MOST_PRODUCTS = 40_000_000
_CASES_SAMPLED = 60_000
# The anomaly, and the last three changes.
_EXCHANGED = [0, TRENDS, TRENDS + 1, TRENDS + 2]
_ROWS_FOR_EACH_WEIGHT = 20


def linear_obstacle(problem: Problem) -> str | None:
    _, nodes, features = problem.train.inputs.shape
    if nodes * features**2 > _MOST_PRODUCTS:
        return f"a ridge on {features:,} features at each of {nodes:,} nodes takes too much memory"
    return None


def fit_linear(age_column: int, problem: Problem) -> Fit:
    again = partial(_node_ridge, problem, age_column)
    return Fit(again(problem.train), again)


def _node_ridge(problem: Problem, age_column: int, rows: Rows) -> LinearForecast:
    """Each node's weights are drawn towards those that fit all nodes together."""
    units = Standardiser(rows.inputs)
    shared = shared_ridge(units, rows)
    inputs = with_constant(units(rows.inputs.transpose(0, 1)))
    left = rows.targets.transpose(0, 1) - inputs @ shared
    weights = shared + median_ridge(inputs, left, rows.weights.transpose(0, 1), _OWN_PENALTY)
    origins, nodes, features = rows.inputs.shape
    exchanged = _EXCHANGED if origins >= _ROWS_FOR_EACH_WEIGHT * nodes * len(_EXCHANGED) else []
    sizes = {"features": features, "horizon": rows.targets.shape[2]}
    part = LinearForecast(
        problem.structure, **sizes, shared=False, age_column=age_column, exchanged=exchanged
    )
    part.lowest, part.highest = units.lowest, units.highest
    part.weights = weights[:, :-1] / units.spread.unsqueeze(1)
    part.offsets = weights[:, -1] - units.centre @ part.weights
    if exchanged:
        _fit_across(part, units, rows)
    return with_widths(part, rows)


def _fit_across(part: LinearForecast, units: Standardiser, rows: Rows) -> None:
    """What is left over at each node, from the latest changes at all of them."""
    bounded = rows.inputs[:, :, part.exchanged].clamp(
        units.lowest[part.exchanged], units.highest[part.exchanged]
    )
    left = rows.targets - part.median(rows.inputs)
    cases = (
        with_constant(bounded.flatten(1)),
        left.flatten(1),
        (rows.weights > 0).float().flatten(1),
    )
    solution = one_ridge(cases, _OWN_PENALTY)
    part.across = solution[:-1].contiguous()
    part.offsets += solution[-1].view_as(part.offsets)


def shared_ridge(units: Standardiser, rows: Rows) -> Tensor:
    """`[features + 1, steps]`, for standardised features and then a constant."""
    rows = sampled(rows, _CASES_SAMPLED)
    cases = (with_constant(units(rows.inputs)), rows.targets, rows.weights)
    return one_ridge([each.flatten(0, 1) for each in cases], _SHARED_PENALTY)

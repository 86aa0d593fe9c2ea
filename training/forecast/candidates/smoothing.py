"""The simplest candidate: classical rules of thumb, each weighted by how likely it makes the rows.

No rule has a weight to fit, so every origin is a fair test of it, and 40 rows are enough.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import torch
from torch import Tensor

from upriver.models.nn.forecast import anchors
from upriver.models.nn.forecast.features import FeatureColumns
from upriver.models.nn.forecast.filters import ABOVE_SHORT_MEAN, ANOMALY, LAST_CHANGE, SHORT_SPAN
from upriver.models.nn.forecast.linear import LinearForecast
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Fit
from upriver.training.forecast.candidates.widths import with_widths
from upriver.training.forecast.sample_size import effective_nodes, sampled

# How much of the way from a level, or of a change, is left after a step.
_KEPT_FROM_RECENT = (0.0, 0.5, 0.8)
_KEPT_FROM_LONG_RUN = (0.0, 0.3, 0.5, 0.7, 0.85, 0.93)
_KEPT_OF_A_CHANGE = (0.3, 0.6, 0.8, 0.95)
# Prior log odds against a rule. Chance must not draw a short random walk from persistence.
_PERSISTENCE_PENALTY = -4.5
_LONG_RUN_PENALTY, _RECENT_PENALTY, _SLOPE_PENALTY, _ROUTING_PENALTY = 1.7, 2.5, 2.5, 1.0
# A return to the mean from any distance is far out once a series has moved for good.
_FAR_RETURN_PENALTY = 5.5
# Successive origins share their outcomes, so each counts for less than a case of its own.
_WEIGHT_OF_AN_ORIGIN = 0.7
_SHARES_OF_EXCEPTIONS = (0.01, 0.2, 0.5, 0.9)
# In mean changes. A node that stands still for long must not decide for the others.
_LEAST_ERROR = 0.02
_NEGLIGIBLE_SHARE = 0.02
_MOST_WEIGHTS = 3_000_000
_MOST_PADDING = 0.65
_CASES_SAMPLED, _STEPS_SAMPLED = 20_000, 6


@dataclass(frozen=True)
class Rule:
    penalty: float
    weights: dict[int, Tensor]
    """By feature: its weight at each step."""
    seasonal: bool = True


def fit_smoothing(columns: FeatureColumns, problem: Problem) -> Fit:
    again = partial(smoothing, problem.structure, columns)
    return Fit(again(problem.train), again)


def smoothing(structure: Structure, columns: FeatureColumns, rows: Rows) -> LinearForecast:
    rows = sampled(rows, _CASES_SAMPLED)
    whole_enough = rows.inputs[:, :, columns.padding, None] <= _MOST_PADDING
    rows = replace(rows, weights=rows.weights * whole_enough)
    features, horizon = rows.inputs.shape[2], rows.targets.shape[2]
    rules = list(_rules(columns, torch.arange(1.0, horizon + 1)))
    weights = torch.stack([_matrix(rule, columns, features, horizon) for rule in rules])
    prior = -torch.tensor([rule.penalty for rule in rules])
    likelihoods = _log_likelihoods(weights, rows)
    weight = effective_nodes(rows.targets[:, :, 0]) / len(likelihoods)
    pooled = (prior + weight * likelihoods.sum(dim=0)).log_softmax(dim=0)
    shares = pooled.exp().unsqueeze(0)
    if len(likelihoods) * features * horizon <= _MOST_WEIGHTS:
        shares = _shares_by_node(likelihoods, pooled, prior.log_softmax(dim=0))
    part = LinearForecast(
        structure,
        features=features,
        horizon=horizon,
        age_column=columns.age,
        shared=len(shares) == 1,
    )
    part.weights = torch.tensordot(shares, weights, dims=1)
    return with_widths(part, rows)


def uses_routing(part: Part, columns: FeatureColumns) -> bool:
    """Whether what `smoothing` gave has a node that follows the routed changes."""
    assert isinstance(part, LinearForecast)
    return bool(part.weights[:, -columns.routed_steps :].amax() > _NEGLIGIBLE_SHARE)


def _rules(columns: FeatureColumns, steps: Tensor) -> Iterator[Rule]:
    first, recent = columns.anchors, columns.recent_steps
    smoothed_age = float(torch.arange(recent - 1.0, -1, -1) @ anchors.smoothing_weights(recent))
    # Each recent level, and how many steps it lags behind a steady slope.
    ages = {
        ABOVE_SHORT_MEAN: (min(SHORT_SPAN, recent) - 1) / 2,
        first + anchors.SMOOTHED: smoothed_age,
        first + anchors.WINDOW_MEDIAN: (min(anchors.MEDIAN_STEPS, recent) - 1) / 2,
    }
    slopes = (first + anchors.OWN_SLOPE, first + anchors.COMMON_SLOPE)
    yield Rule(_PERSISTENCE_PENALTY, {})
    for slope in slopes:
        yield Rule(_SLOPE_PENALTY, {slope: steps})
    for (level, age), kept in product(ages.items(), _KEPT_FROM_RECENT):
        back = 1 - kept**steps
        yield Rule(_RECENT_PENALTY, {level: -back})
        for slope in slopes:
            yield Rule(_RECENT_PENALTY + _SLOPE_PENALTY, {level: -back, slope: steps + back * age})
    for level, kept in product(
        (anchors.LONG_RUN_MEAN, anchors.LONG_RUN_MEDIAN), _KEPT_FROM_LONG_RUN
    ):
        yield Rule(_LONG_RUN_PENALTY, {first + level: kept**steps - 1})
    for kept in _KEPT_FROM_LONG_RUN:
        yield Rule(_FAR_RETURN_PENALTY, {ANOMALY: kept**steps - 1})
    for kept in _KEPT_OF_A_CHANGE:
        onward = (kept**steps).cumsum(dim=0)
        yield Rule(_RECENT_PENALTY, {LAST_CHANGE: onward})
        yield Rule(_RECENT_PENALTY, {ABOVE_SHORT_MEAN: onward / ages[ABOVE_SHORT_MEAN]})
    if routed := columns.routed_steps:
        # The routed changes are the last features. The last of them also serves for later steps.
        served = steps.clamp(max=routed) - 1
        each = {step - routed: (served == step).float() for step in range(routed)}
        yield Rule(_ROUTING_PENALTY, each, seasonal=False)


def _matrix(rule: Rule, columns: FeatureColumns, features: int, horizon: int) -> Tensor:
    weights = torch.zeros(features, horizon)
    if rule.seasonal:  # the profile's move to each step
        weights[columns.age - horizon : columns.age] = torch.eye(horizon)
    for feature, at_each_step in rule.weights.items():
        weights[feature] = at_each_step
    return weights


def _log_likelihoods(weights: Tensor, rows: Rows) -> Tensor:
    """`[nodes, rules]`, if a node's errors at each step have a Laplace distribution."""
    log_errors = []
    for step in range(0, weights.shape[2], math.ceil(weights.shape[2] / _STEPS_SAMPLED)):
        misses = rows.inputs @ weights[:, :, step].T - rows.targets[:, :, step, None]
        counted = rows.weights[:, :, step, None]
        errors = (counted * misses.abs()).sum(dim=0) / counted.sum(dim=0).clamp(min=1e-6)
        log_errors.append((errors + _LEAST_ERROR).log())
    origins = (rows.weights > 0).float().mean(dim=2).sum(dim=0).unsqueeze(1)
    return -_WEIGHT_OF_AN_ORIGIN * origins * torch.stack(log_errors).mean(dim=0)


def _shares_by_node(likelihoods: Tensor, pooled: Tensor, prior: Tensor) -> Tensor:
    """`[nodes, rules]`. A node follows the rules that suit them all, unless it is an exception."""
    odds = [
        likelihoods + (pooled + math.log(1 - share)).logaddexp(prior + math.log(share))
        for share in _SHARES_OF_EXCEPTIONS
    ]
    return max(odds, key=lambda each: float(each.logsumexp(dim=1).sum())).softmax(dim=1)

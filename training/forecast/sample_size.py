"""How many independent cases some rows hold, and taking a sample of them."""

import math

import torch
from torch import Tensor

from upriver.training.core.rows import Rows

_NODES_SAMPLED = 64
_FEWEST_ORIGINS = 16
_LEAST_SPREAD = 1e-3
_MOST_MEMORY = 0.9999


def effective_nodes(series: Tensor) -> float:
    """How many unrelated nodes would say as much as `[rows, nodes]`, which has no gaps."""
    moving = series[:, series.std(dim=0) > _LEAST_SPREAD]
    if moving.shape[1] < 2:
        return 1.0
    sample = moving[:, :: math.ceil(moving.shape[1] / _NODES_SAMPLED)]
    nodes = sample.shape[1]
    shared = (sample.T.corrcoef().square().sum() - nodes) / (nodes * (nodes - 1))
    beyond_chance = max(0.0, float(shared) - 1 / len(series))
    return moving.shape[1] / (1 + (moving.shape[1] - 1) * beyond_chance)


def autocorrelation_time(series: Tensor) -> float:
    """How many successive rows say no more than a single fresh one. A gap counts as 0."""
    observed, pairs = float((~series.isnan()).float().mean()), series[1:] * series[:-1]
    # Pairs with a gap would make a series seem to forget sooner than it does.
    pairs_observed = float((~pairs.isnan()).float().mean())
    memory = float(pairs.nansum() / series.square().nansum().clamp(min=1e-20))
    memory = min(memory * observed / (pairs_observed or 1.0), _MOST_MEMORY)
    without_gaps = (1 + memory) / (1 - memory) if memory > 0 else 1.0
    return observed * without_gaps + (1 - observed)


def sampled(rows: Rows, cases: int) -> Rows:
    """Random origins, with about so many nodes among them."""
    most = max(_FEWEST_ORIGINS, cases // rows.inputs.shape[1])
    return rows if len(rows) <= most else rows[torch.randperm(len(rows))[:most]]

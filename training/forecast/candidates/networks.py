"""Fitting the networks among a forecast's candidates."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from upriver.models.nn.forecast.mixers import FlowWeightedDcn
from upriver.models.nn.forecast.quantiles import Mixing, QuantileNetwork
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure
from upriver.training.core.budget import default_budget
from upriver.training.core.fitting import AdamSettings, fit
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Fit
from upriver.training.forecast.features.standardiser import Standardiser
from upriver.training.options import TrainingOptions

_ADAM = AdamSettings(rate=1e-2, epochs=30, weight_decay=1e-5, patience=30)
_CASES_IN_A_BATCH = 2_048
_FEWEST_BATCHES = 12
_CASES_CHECKED = 5_000
_LEAST_OWN_INFLOW = 0.01

# With fewer cases, a network needs restraint, and there is time for a mean of several throughout.
_SMALL_DATA = 50_000
_DROPOUT, _WEIGHT_DECAY = 0.2, 2e-4
_SMALL_MEMBERS, _FINAL_MEMBERS = 4, 3
# From so many origins on, a node can have weights of its own, and from so many more for each
# node, one for every other node.
_ORIGINS_PER_NODE_WEIGHTS = 3_000
_ORIGINS_PER_PAIR_WEIGHT = 50

# The final networks, with their several members and all the rows, take the rest of a budget.
_SEARCH_SHARE = 0.22
_TIMES_THE_DEFAULT_BUDGET = 2.4
_LARGEST_BUDGET = 100.0


def search_options(options: TrainingOptions, nodes: int) -> TrainingOptions:
    """With the part of the budget that comparing the candidates may use."""
    default = min(_TIMES_THE_DEFAULT_BUDGET * default_budget(nodes), _LARGEST_BUDGET)
    return replace(options, budget=_SEARCH_SHARE * (options.budget or default))


def fit_network(mixing: Mixing, left_out: int, sizes: Tensor, problem: Problem) -> Fit:
    """It leaves out so many of the last features. `sizes` are the nodes' weights in a DCN."""
    origins, nodes, features = problem.train.inputs.shape
    small = origins * nodes < _SMALL_DATA
    per_node = origins >= _ORIGINS_PER_NODE_WEIGHTS
    if mixing == "means" and per_node and origins >= _ORIGINS_PER_PAIR_WEIGHT * nodes:
        mixing = "sums"
    new = partial(
        QuantileNetwork,
        problem.structure,
        horizon=problem.train.targets.shape[2],
        width=problem.options.width,
        layers=problem.options.layers,
        mixing=mixing,
        per_node=per_node,
        dropout=_DROPOUT if small and not per_node else 0.0,
    )
    adam = replace(_ADAM, batch=max(1, min(_CASES_IN_A_BATCH // nodes, origins // _FEWEST_BATCHES)))
    if small and not per_node:
        adam = replace(adam, weight_decay=_WEIGHT_DECAY)
    network = new(features=features - left_out, members=_SMALL_MEMBERS if small else 1)
    _fitted(network, sizes, problem, adam)

    # The rate falls to zero along a run, so a shorter run needs longer to get as far.
    curve = problem.progress.curve
    options = replace(problem.options, epochs=min(len(curve), 2 * (1 + curve.index(min(curve)))))
    structure, objective = problem.structure, problem.objective

    def again(rows: Rows) -> Part:
        """The rows that it checks on are among its own, and only catch a divergence."""
        checked = rows[:: max(1, len(rows) * nodes // _CASES_CHECKED)]
        # More rows can show more of the seasons' waves, and so give more features.
        used = rows.inputs.shape[2] - left_out
        final = new(features=used, members=_SMALL_MEMBERS if small else _FINAL_MEMBERS)
        return _fitted(final, sizes, Problem(structure, rows, checked, objective, options), adam)

    return Fit(network, again)


def _fitted(network: QuantileNetwork, sizes: Tensor, problem: Problem, adam: AdamSettings) -> Part:
    units = Standardiser(problem.train.inputs[:, :, : network.features])
    network.lowest, network.highest = units.lowest, units.highest
    network.centre, network.spread = units.centre, units.spread
    if isinstance(network.mixer, FlowWeightedDcn):
        network.mixer.flow = _flows(problem.structure, sizes)
    return fit(network, problem, adam)


@torch.no_grad()
def _flows(structure: Structure, sizes: Tensor) -> Tensor:
    """Close to `sizes`, but never less than what flows in from upstream."""
    sizes = (sizes / sizes.max()).unsqueeze(1)
    inflows = structure.operator.causes(sizes).maximum(_LEAST_OWN_INFLOW * sizes)
    return structure.operator.spread(inflows).abs().maximum(sizes).clamp(min=1e-6)

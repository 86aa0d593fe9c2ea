"""The least-squares polynomial filter, which finds the shift and units that suit a diffusion."""

from dataclasses import replace

import torch

from upriver.models.nn.gcn import Gcn
from upriver.models.nn.operators.shift_matrices import SHIFTS
from upriver.training.core.fitting import validation_loss
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.scaling import Scaling, Units

_ORDER = 10
# All nodes share the few coefficients, so this many readings settle them.
_READINGS = 1 << 17
# Powers of a shift are nearly collinear, and large coefficients would cancel badly in float32.
_RIDGE = 1e-8


def best_polynomial(problem: Problem) -> tuple[Gcn, Scaling]:
    """The linear filter with the least validation loss, and the units in which it works."""
    few = slice(max(2, _READINGS // len(problem.structure)))
    sample = replace(problem, train=problem.train[few], validation=problem.validation[few])

    def loss(trial: tuple[Gcn, Scaling]) -> float:
        linear, scaling = trial
        _solve(linear, scaling.rows(sample.train))
        return validation_loss(scaling.around(linear, problem.structure), sample)

    inputs, targets = problem.train.inputs, problem.train.observed_targets()
    scalings = [Scaling(units(inputs), units(targets)) for units in (Units.shared, Units.per_node)]
    filters = (Gcn(problem.structure, features=(1, 1), order=_ORDER, shifts=[s]) for s in SHIFTS)
    best = min(((linear, scaling) for linear in filters for scaling in scalings), key=loss)
    _solve(best[0], best[1].rows(sample.train))
    return best


@torch.no_grad()
def _solve(linear: Gcn, rows: Rows) -> None:
    (graph_filter,) = linear.layers
    roots = rows.weights.T.double().sqrt().reshape(-1, 1)
    taps = roots * graph_filter.taps(rows.inputs.T.unsqueeze(2), linear.shifts.each()).flatten(0, 1)
    normal = taps.T @ taps
    normal.diagonal().add_(_RIDGE * normal.trace() + 1e-30)
    right = taps.T @ (roots * rows.targets.T.reshape(-1, 1))
    graph_filter.coefficients[:] = torch.linalg.solve(normal, right)

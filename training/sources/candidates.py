"""The architectures that can learn sources from labelled readings."""

from collections.abc import Callable
from functools import partial

import torch

from upriver.models.nn.affine import Affine
from upriver.models.nn.part import Chain, Part
from upriver.training.dcn import new_dcn
from upriver.training.fitting import Schedule, fit
from upriver.training.problem import Problem
from upriver.training.scaling import Scaling, Units
from upriver.training.selection import Candidate, Fit

_WIDEST_SHARED_RANGE = 100


def _by_descent(new: Callable[[Problem], Part], schedule: Schedule, problem: Problem) -> Fit:
    scaling = Scaling(_units(problem.train.inputs))
    scaled = scaling.problem(problem)
    part = fit(Chain(new(scaled), _prior(problem)), scaled, schedule)
    return Fit(scaling.around(part, problem.structure))


def _units(inputs: torch.Tensor) -> Units:
    """One scale keeps the proportions along the edges, so use it unless nodes differ widely."""
    own = Units.per_node(inputs)
    if own.scale.max() > _WIDEST_SHARED_RANGE * own.scale.quantile(0.25):
        return own
    return Units(own.centre, Units.shared(inputs - own.centre).scale)


def _prior(problem: Problem) -> Affine:
    """Adds how often each node was a source. One that never was stays possible."""
    counts = problem.train.targets.sum(dim=0) + 1 / len(problem.structure)
    return Affine.of(problem.structure, offset=(counts / len(problem.train)).log())


_DCN = Schedule(rate=5e-3, epochs=200, weight_decay=1e-4, patience=60)

CANDIDATES = (
    Candidate("dcn-t", partial(_by_descent, partial(new_dcn, transposed=True), _DCN), True),
    Candidate("dcn", partial(_by_descent, partial(new_dcn, transposed=False), _DCN), True, 0),
)

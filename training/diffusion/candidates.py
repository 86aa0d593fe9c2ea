"""The architectures that can predict diffusion."""

from collections.abc import Callable
from functools import partial

from upriver.models.nn.part import Part
from upriver.training.dcn import new_dcn
from upriver.training.diffusion.units import choose_scaling
from upriver.training.fitting import Schedule, fit
from upriver.training.problem import Problem
from upriver.training.selection import Candidate, Fit


def _by_descent(new: Callable[[Problem], Part], schedule: Schedule, problem: Problem) -> Fit:
    scaling = choose_scaling(problem)
    scaled = scaling.problem(problem)
    return Fit(scaling.around(fit(new(scaled), scaled, schedule), problem.structure))


_DCN = Schedule(rate=5e-3, epochs=100, weight_decay=1e-4)

CANDIDATES = (
    Candidate("dcn", partial(_by_descent, partial(new_dcn, transposed=False), _DCN), True),
    Candidate("dcn-t", partial(_by_descent, partial(new_dcn, transposed=True), _DCN), True, 0),
)

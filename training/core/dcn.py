"""The DCN and the PDCN that the training options ask for."""

import torch

from upriver.models.nn.dcn import Dcn
from upriver.models.nn.pdcn import Pdcn
from upriver.training.core.memory import features_obstacle
from upriver.training.core.problem import Problem
from upriver.training.core.shift_choice import choose_shifts

# PDCN runs its MLP once for each shift, so all of them would take time in the square of the nodes.
_PDCN_SHIFTS = 16


def new_dcn(problem: Problem, transposed: bool, inputs: int = 1) -> Dcn:
    options = problem.options
    hidden = 1 if options.single_filter else options.width
    return Dcn(
        problem.structure,
        features=[inputs, *[hidden] * (options.layers - 1), 1],
        single_filter=options.single_filter,
        shifts=_dcn_shifts(problem, transposed),
        transposed=transposed,
    )


def new_residual_dcn(problem: Problem, transposed: bool = False, inputs: int = 1) -> Dcn:
    """It starts from an answer of zero, to learn what another model leaves over."""
    dcn = new_dcn(problem, transposed, inputs)
    for parameter in dcn.layers[-1].parameters():
        torch.nn.init.zeros_(parameter)
    return dcn


def new_pdcn(problem: Problem, transposed: bool) -> Pdcn:
    options = problem.options
    return Pdcn(
        problem.structure,
        shifts=choose_shifts(problem, options.shifts or _PDCN_SHIFTS, transposed),
        hidden=[options.width] * (options.layers - 1),
        transposed=transposed,
    )


def pdcn_obstacle(problem: Problem) -> str | None:
    shifts = min(problem.options.shifts or _PDCN_SHIFTS, len(problem.structure))
    return features_obstacle(problem, branches=shifts)


def _dcn_shifts(problem: Problem, transposed: bool) -> list[int] | None:
    """None learns each node's response freely, which spans the same filters as all the shifts.

    That trains better, except for the transposed network, where the shifts share weights usefully.
    """
    count, nodes = problem.options.shifts, len(problem.structure)
    if count is not None and count < nodes:
        return choose_shifts(problem, count, transposed)
    return list(range(nodes)) if transposed and problem.structure.dense else None

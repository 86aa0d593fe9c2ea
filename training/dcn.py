"""The DCN that the training options ask for."""

import torch

from upriver.models.nn.dcn import Dcn
from upriver.training.problem import Problem


def new_dcn(problem: Problem, transposed: bool) -> Dcn:
    options = problem.options
    hidden = 1 if options.single_filter else options.width
    return Dcn(
        problem.structure,
        features=[1, *[hidden] * (options.layers - 1), 1],
        single_filter=options.single_filter,
        shifts=choose_shifts(problem, transposed),
        transposed=transposed,
    )


def choose_shifts(problem: Problem, transposed: bool) -> list[int]:
    """The subset U of the shift operators."""
    count, nodes = problem.options.shifts, len(problem.structure)
    if count is None or count >= nodes:
        return list(range(nodes))
    return sorted(torch.randperm(nodes)[:count].tolist())

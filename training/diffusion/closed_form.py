"""The least-squares DAG filter, which needs no gradient descent."""

import torch
from torch import Tensor

from upriver.models.nn.dag_filter import DagFilter
from upriver.models.nn.structure import Structure
from upriver.training.fitting import validation_loss
from upriver.training.problem import Problem, Rows

_PENALTIES = (1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0)


class FilterEquations:
    """`((Wᵀ D W) ∘ (Cᵀ C) + λ I) φ = colsum((Y D W) ∘ C)`, with the causes `C = X Bᵀ`.

    `D` weights each node by how often it was observed. Rows are centred, which frees the offset.
    """

    @torch.no_grad()
    def __init__(self, structure: Structure, rows: Rows, offset: bool = True) -> None:
        self.structure = structure
        operator = structure.operator
        row_weights = rows.weights.amax(dim=1, keepdim=True)
        node_totals = rows.weights.sum(dim=0)
        self.input_centre = offset * (row_weights * rows.inputs).sum(dim=0) / row_weights.sum()
        self.target_centre = offset * ((rows.weights * rows.targets).sum(dim=0) / node_totals)
        self.target_centre = self.target_centre.nan_to_num()

        causes = operator.causes((rows.inputs - self.input_centre).T)
        gathered = operator.spread((rows.weights * (rows.targets - self.target_centre)).T, True)
        closure = operator.spread(torch.eye(len(structure)))
        overlaps = (closure.T * (node_totals / row_weights.sum())) @ closure
        self.normal = (overlaps * ((causes * row_weights.T) @ causes.T)).double()
        self.right = (gathered * causes).sum(dim=1).double()

    @torch.no_grad()
    def solve(self, penalty: float) -> DagFilter:
        """`penalty` is relative to how much the data says about a typical node."""
        information = self.normal.diagonal()
        typical = information[information > 1e-9 * information.max()].median().nan_to_num(1.0)
        damped = self.normal + torch.diag(penalty * typical + 1e-6 * information)
        fitted = DagFilter(self.structure)
        fitted.response[:, 0] = torch.linalg.solve(damped, self.right)
        centre: Tensor = fitted(self.input_centre.unsqueeze(0))
        fitted.offset[:] = self.target_centre - centre[0]
        return fitted


def best_filter(problem: Problem, offset: bool = True) -> tuple[DagFilter, float]:
    """The filter with the least validation loss, and its penalty."""
    equations = FilterEquations(problem.structure, problem.train, offset)
    trials = [(equations.solve(penalty), penalty) for penalty in _PENALTIES]
    return min(trials, key=lambda trial: validation_loss(trial[0], problem))

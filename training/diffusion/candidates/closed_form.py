"""The least-squares DAG filter, which needs no gradient descent."""

from dataclasses import dataclass

import torch
from torch import Tensor

from upriver.models.nn.diffusion.dag_filter import DagFilter
from upriver.models.nn.structure import Structure
from upriver.training.core.fitting import validation_loss
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows

_PENALTIES = (1e-5, 1e-3, 1e-2, 1e-1, 1.0, 10.0)
# Against the largest entry of the diagonal, and against each entry itself.
_NEGLIGIBLE, _OWN_DAMPING = 1e-9, 1e-5


@dataclass(frozen=True)
class FilterForm:
    driven: bool
    offset: bool
    penalty: float
    """Relative to how much the data says about a typical node."""

    def fit(self, structure: Structure, rows: Rows) -> DagFilter:
        return _Equations(structure, rows, self.driven, self.offset).solve(self.penalty)


def best_form(problem: Problem, offset: bool = True) -> tuple[FilterForm, DagFilter]:
    """The form with the least validation loss, and its filter."""
    trials = []
    penalties = _PENALTIES if problem.structure.dense else _PENALTIES[::2]
    for driven in (False, True):
        equations = _Equations(problem.structure, problem.train, driven, offset)
        trials += [(FilterForm(driven, offset, p), equations.solve(p)) for p in penalties]
    return min(trials, key=lambda trial: validation_loss(trial[1], problem))


class _Equations:
    """`((Wᵀ D W) ∘ (Cᵀ C) + λ I) φ = colsum((Y D W) ∘ C)`, with the causes `C = X Bᵀ`.

    `D` weights each node by how often it was observed. A driven filter has `[C, X]` for `C`.
    A large graph has no room for that matrix, so there the error is measured on the causes:
    `B y = φ ∘ B x` is a separate equation for each node.
    """

    @torch.no_grad()
    def __init__(self, structure: Structure, rows: Rows, driven: bool, offset: bool) -> None:
        self.structure, self.driven = structure, driven
        operator = structure.operator
        row_weights, node_totals = rows.weights.amax(dim=1), rows.weights.sum(dim=0)
        # Centring the rows frees the offset from the equations. Without one, the centres are 0.
        self.input_centre = offset * (row_weights @ rows.inputs) / row_weights.sum()
        target_totals = (rows.weights * rows.targets).sum(dim=0)
        self.target_centre = offset * (target_totals / node_totals).nan_to_num()

        terms = DagFilter(structure, driven=driven).terms(rows.inputs - self.input_centre)
        weighted = (rows.weights * (rows.targets - self.target_centre)).T
        # Both forms are batches of systems: one large system, or a tiny one for each node.
        if structure.dense:
            closure = operator.spread(torch.eye(len(structure))).repeat(1, len(terms))
            overlaps = (closure.T * (node_totals / row_weights.sum())) @ closure
            stacked = torch.cat(terms)
            self.normal = (overlaps * ((stacked * row_weights) @ stacked.T)).unsqueeze(0)
            gathered = operator.spread(weighted, transposed=True)
            self.right = torch.cat([(gathered * term).sum(dim=1) for term in terms]).unsqueeze(0)
        else:
            products = [(first * second) @ row_weights for first in terms for second in terms]
            self.normal = torch.stack(products, dim=1).view(-1, len(terms), len(terms))
            causes = operator.causes(weighted)
            self.right = torch.stack([(causes * term).sum(dim=1) for term in terms], dim=1)

    @torch.no_grad()
    def solve(self, penalty: float) -> DagFilter:
        information = self.normal.diagonal(dim1=1, dim2=2)
        typical = (
            information[information > _NEGLIGIBLE * information.max()].median().nan_to_num(1.0)
        )
        damped = (
            self.normal.double() + (penalty * typical + _OWN_DAMPING * information).diag_embed()
        )
        solution: Tensor = torch.linalg.solve_ex(damped, self.right.double()).result
        fitted = DagFilter(self.structure, driven=self.driven)
        by_term = solution if self.structure.dense else solution.T
        fitted.responses[:] = by_term.reshape(fitted.responses.shape)
        fitted.offset[:] = self.target_centre - fitted(self.input_centre.unsqueeze(0))[0]
        return fitted

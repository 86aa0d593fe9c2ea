"""Many small ridge regressions at once, in which large errors count less."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

_ROUNDS = 8
# Of the diagonal. It keeps collinear features solvable, in spite of float32's rounding.
_JITTER = 1e-5
_SPARSE_ROUNDS, _FIRST_PENALTY, _MOST_PENALTY = 7, 3.0, 1e7
# At 1 the penalties would make the rows likeliest. More drops the terms that are in doubt.
_STRICTNESS = 2.0


def with_constant(features: Tensor) -> Tensor:
    """With a last feature of 1, whose weight is the intercept."""
    return pad(features, (0, 1), value=1.0)


def median_ridge(
    features: Tensor, targets: Tensor, weights: Tensor, penalty: float, rounds: int = _ROUNDS
) -> Tensor:
    """`[groups, features, outputs]`, from tensors `[groups, rows, ...]`.

    A target whose weight is 0 is a gap. Each round draws the large errors in towards the fit,
    which converges to Huber's loss. With no rounds it is least squares.
    """
    weighted = (features * weights.amax(dim=2, keepdim=True)).mT
    gram = (weighted @ features).double()
    ridge = penalty + _JITTER * gram.diagonal(dim1=1, dim2=2)
    factor = torch.linalg.cholesky(gram + ridge.diag_embed())
    known = weights > 0

    def solve(working: Tensor) -> Tensor:
        return torch.cholesky_solve((weighted @ working).double(), factor).float()

    solution = solve(targets * known)
    for _ in range(rounds):
        fitted = features @ solution
        errors = (targets - fitted) * known
        limit = errors.abs().sum(dim=1, keepdim=True) / known.sum(dim=1, keepdim=True).clamp(min=1)
        solution = solve(fitted + errors.clamp(-limit, limit))
    return solution


def one_ridge(cases: Sequence[Tensor], penalty: float) -> Tensor:
    """`median_ridge` of a single group's features, targets and weights."""
    features, targets, weights = (each.unsqueeze(0) for each in cases)
    return median_ridge(features, targets, weights, penalty)[0]


def sparse_ridge(features: Tensor, targets: Tensor) -> Tensor:
    """`[groups, features]`, from `[groups, rows, ...]`. A target that is NaN is a gap.

    Each feature has a penalty of its own, found by MacKay's automatic relevance determination,
    which grows without bound unless the feature helps. Rows with large errors count less.
    """
    known = (~targets.isnan()).float().unsqueeze(2)
    targets, rows = targets.nan_to_num().unsqueeze(2), known.sum(dim=1).clamp(min=1)
    sizes = ((features.square() * known).sum(dim=1) / rows).double().clamp(min=1e-6)
    penalties, weights = _FIRST_PENALTY * sizes, known
    for _ in range(_SPARSE_ROUNDS):
        weighted = (features * weights).mT
        gram = (weighted @ features).double()
        inverse = (gram + (penalties + _JITTER * rows * sizes).diag_embed()).inverse()
        solution = inverse @ (weighted @ targets).double()
        errors = (targets - features @ solution.float()).abs()
        used = (1 - penalties * inverse.diagonal(dim1=1, dim2=2)).clamp(1e-6, 1)
        freedom = (rows - used.sum(dim=1, keepdim=True)).maximum(rows / 4)
        variance = ((weights * errors.square()).sum(dim=1) / freedom).clamp(min=1e-12)
        penalties = _STRICTNESS * used * variance / solution[:, :, 0].square()
        penalties = penalties.minimum(_MOST_PENALTY * sizes)
        typical = (errors * known).sum(dim=1, keepdim=True) / rows.unsqueeze(2)
        weights = known / (2 * errors / typical.clamp(min=1e-6)).clamp(min=1)
    return solution[:, :, 0].float()

"""Ridge regression with gaps and outliers in its targets, for any number of nodes."""

from dataclasses import dataclass

import torch
from torch import Tensor

_ROUNDS = 12
_HUBER_LIMIT = 1.345 * 1.4826  # the usual 1.345 standard deviations, in median absolute errors


@dataclass(frozen=True)
class RidgeFit:
    """`inputs · directions · weights + offset`, factored so that no `[nodes, nodes]` is needed."""

    directions: Tensor
    weights: Tensor
    offset: Tensor

    def __call__(self, inputs: Tensor) -> Tensor:
        return inputs @ self.directions @ self.weights + self.offset


class Ridge:
    """One decomposition of the inputs serves every penalty."""

    def __init__(self, inputs: Tensor, targets: Tensor, observed: Tensor) -> None:
        self.centre = inputs.mean(dim=0)
        self.left, self.variances, self.directions = _principal(inputs - self.centre)
        self.observed = observed | ~observed.any(dim=0)
        self.targets = targets.where(observed, 0)

    def penalties(self) -> list[float]:
        """From negligible to overwhelming, against the largest variance."""
        largest = float(self.variances.max()) or 1.0
        return [largest * 10 ** (step / 2) for step in (-14, -12, *range(-10, 3), 6)]

    def fit(self, penalty: float, robust: bool = False) -> RidgeFit:
        """`robust` uses Huber's loss, so that a wild target moves the fit only so far."""
        shrink = (1 / (self.variances + penalty)).unsqueeze(1)
        mean = self.targets.sum(dim=0) / self.observed.sum(dim=0)
        working = self.targets.where(self.observed, mean)
        # Refitting to the fit plus its errors, none at gaps and clipped if robust, converges to
        # the exact answer for every node at once.
        for _ in range(_ROUNDS if robust or not self.observed.all() else 0):
            fitted = self.left @ (shrink * (self.left.T @ working)) + working.mean(dim=0)
            errors = (self.targets - fitted).where(self.observed, torch.nan)
            if robust:
                limit = _HUBER_LIMIT * errors.abs().nanmedian(dim=0).values
                errors = errors.clamp(-limit, limit)
            working = fitted + errors.nan_to_num()
        mean = working.mean(dim=0)
        weights = shrink * (self.left.T @ (working - mean))
        return RidgeFit(self.directions, weights, mean - self.centre @ self.directions @ weights)


def _principal(centred: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`centred = left · directionsᵀ`, and the squared norms of `left`'s orthogonal columns.

    It decomposes the smaller Gram matrix, which is many times quicker than an SVD of a wide table.
    """
    wide = centred.shape[0] < centred.shape[1]
    pieces = (centred.T if wide else centred).split(1 << 14)
    variances, vectors = torch.linalg.eigh(sum(p.double().T @ p.double() for p in pieces))
    kept = variances >= 1e-10 * variances.max()
    variances, vectors = variances[kept].float().clamp(min=1e-30), vectors[:, kept].float()
    if wide:
        return vectors * variances.sqrt(), variances, centred.T @ (vectors / variances.sqrt())
    return centred @ vectors, variances, vectors

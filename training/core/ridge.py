"""Ridge regression with gaps and outliers in its targets, for any number of nodes."""

from dataclasses import dataclass

import torch
from torch import Tensor

STRENGTHS = tuple(10 ** (step / 2) for step in (-14, -12, *range(-10, 3), 6))
"""Penalties from negligible to overwhelming, against the largest variance of the inputs."""

_MIDDLING_STRENGTH = 1e-2
_TINY = 1e-30
# Against the first residual of conjugate gradients, and against the largest variance.
_NEGLIGIBLE = 1e-10
_ROWS_AT_ONCE = 1 << 14
_ROBUST_ROUNDS = 12
_MOST_GRADIENT_STEPS = 40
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
        self.answered = observed.any(dim=0)
        self.observed = observed[:, self.answered]
        self.targets = targets[:, self.answered].masked_fill_(~self.observed, 0)

    def penalty(self, strength: float) -> float:
        return strength * (float(self.variances.max()) or 1.0)

    def penalties(self) -> list[float]:
        return [self.penalty(strength) for strength in STRENGTHS]

    def likeliest(self) -> tuple[Tensor, float]:
        """The penalty with the most evidence for each answered node, and what they cost in all.

        The cost is -2 log evidence, less a constant, with the noise at its likeliest. A gap counts
        as the share of a row that it is, after it has been filled under a middling penalty.
        """
        rows, shares = len(self.left), self.observed.float().mean(dim=0)
        working = self._filled(self.penalty(_MIDDLING_STRENGTH))
        centred, variances = working - working.mean(dim=0), self.variances.unsqueeze(1)
        coefficients = self.left.T @ centred / variances
        unexplained = (centred - self.left @ coefficients).square().sum(dim=0)
        penalties = torch.tensor(self.penalties())
        shrunk = (penalties / (variances + penalties)).T
        squares = unexplained + shrunk @ (variances * coefficients.square())
        costs = (rows - 1) * squares.clamp(min=_TINY).log() - shrunk.log().sum(dim=1, keepdim=True)
        least = (shares * costs).min(dim=0)
        return penalties[least.indices], float(least.values.sum())

    def fit(self, penalty: float | Tensor, robust: bool = False) -> RidgeFit:
        """`robust` uses Huber's loss, so that a wild target moves the fit only so far.

        A tensor gives each answered node a penalty of its own.
        """
        shrink = 1 / (self.variances.unsqueeze(1) + penalty)
        working = self._filled(penalty)
        # Refitting to the fit plus its clipped errors converges for every node at once.
        for _ in range(_ROBUST_ROUNDS if robust else 0):
            fitted = self.left @ (shrink * (self.left.T @ working)) + working.mean(dim=0)
            errors = (self.targets - fitted).where(self.observed, torch.nan)
            limit = huber_limit(errors)
            working = fitted + errors.clamp(-limit, limit).nan_to_num()
        mean = working.new_zeros(len(self.answered))
        weights = working.new_zeros(len(shrink), len(mean))
        mean[self.answered] = working.mean(dim=0)
        weights[:, self.answered] = (self.left.T @ (working - working.mean(dim=0))).mul_(shrink)
        return RidgeFit(self.directions, weights, mean - self.centre @ self.directions @ weights)

    def _filled(self, penalty: float | Tensor) -> Tensor:
        """The targets, with each node's gaps taken from the fit to its observed rows alone.

        Conjugate gradients solve for every node at once, preconditioned by the gapless equations.
        """
        if self.observed.all():
            return self.targets
        features = torch.cat([self.left, torch.ones(len(self.left), 1)], dim=1)
        penalties = torch.cat([torch.ones_like(self.variances), torch.zeros(1)])[:, None] * penalty
        share = self.observed.float().mean(dim=0)
        damping = 1 / (features.square().sum(dim=0)[:, None] * share + penalties)
        fitted = self.targets.mean(dim=0) / share
        residual = features.T @ (self.observed * (self.targets - fitted))
        direction = damping * residual
        size = first_size = (residual * direction).sum(dim=0)
        for _ in range(_MOST_GRADIENT_STEPS):
            change = features @ direction
            response = features.T @ (self.observed * change) + penalties * direction
            step = (size / (direction * response).sum(dim=0)).nan_to_num(0, 0, 0)
            fitted, residual = fitted + step * change, residual - step * response
            earlier, size = size, (damping * residual * residual).sum(dim=0)
            if (size <= _NEGLIGIBLE * first_size).all():
                break
            direction = damping * residual + (size / earlier).nan_to_num(0, 0, 0) * direction
        return self.targets.where(self.observed, fitted)


def huber_limit(errors: Tensor) -> Tensor:
    """For each column, the size beyond which an error counts as wild. NaN is left out."""
    return _HUBER_LIMIT * errors.abs().nanmedian(dim=0).values


def _principal(centred: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`centred = left · directionsᵀ`, and the squared norms of `left`'s orthogonal columns.

    It decomposes the smaller Gram matrix, which is many times quicker than an SVD of a wide table.
    """
    wide = centred.shape[0] < centred.shape[1]
    pieces = (centred.T if wide else centred).split(_ROWS_AT_ONCE)
    variances, vectors = torch.linalg.eigh(sum(p.double().T @ p.double() for p in pieces))
    kept = variances >= _NEGLIGIBLE * variances.max()
    variances, vectors = variances[kept].float().clamp(min=_TINY), vectors[:, kept].float()
    if wide:
        return vectors * variances.sqrt(), variances, centred.T @ (vectors / variances.sqrt())
    return centred @ vectors, variances, vectors

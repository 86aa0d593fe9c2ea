"""Ridge regression with gaps in its targets, for any number of nodes and many penalties."""

import torch
from torch import Tensor

_FILL_ROUNDS = 15


class Ridge:
    """One decomposition of the inputs serves every penalty. No `[nodes, nodes]` array is built."""

    def __init__(self, inputs: Tensor, targets: Tensor, observed: Tensor) -> None:
        self.centre = inputs.mean(dim=0)
        self.left, self.sizes, self.right = torch.linalg.svd(
            inputs - self.centre, full_matrices=False
        )
        self.observed = observed | ~observed.any(dim=0)
        self.targets = targets.where(observed, 0)

    def penalties(self) -> list[float]:
        """From far below the smallest useful variance to well above the largest."""
        largest = float(self.sizes[0]) ** 2 or 1.0
        return [largest * 10 ** (step / 2) for step in range(-16, 5)]

    def predict(self, inputs: Tensor, penalty: float) -> Tensor:
        shrink = (self.sizes / (self.sizes.square() + penalty)).unsqueeze(1)
        mean = self.targets.sum(dim=0) / self.observed.sum(dim=0)
        filled = self.targets.where(self.observed, mean)
        # Filling the gaps with the fit's own answers converges to the fit of the observed values.
        for _ in range(0 if self.observed.all() else _FILL_ROUNDS):
            fitted = self.left @ (self.sizes.unsqueeze(1) * shrink * (self.left.T @ filled))
            filled = self.targets.where(self.observed, fitted + filled.mean(dim=0))
        mean = filled.mean(dim=0)
        weights: Tensor = shrink * (self.left.T @ (filled - mean))
        predicted: Tensor = (inputs - self.centre) @ self.right.T @ weights + mean
        return predicted

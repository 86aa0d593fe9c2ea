"""The polynomial graph filter: equations 2 and 5 of the AA-GCN poster."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

Shift = Callable[[Tensor], Tensor]


def nodes_first(signal: Tensor) -> Tensor:
    """From `[batch, nodes]` or `[batch, nodes, features]` to `[nodes, batch, features]`."""
    return signal.unsqueeze(1).permute(2, 0, 1) if signal.dim() == 2 else signal.transpose(0, 1)


class GraphFilter(nn.Module):
    """`Σ_{k<order} Sᵏ X H_k`, from `[nodes, batch, inputs]` to `[nodes, batch, outputs]`.

    With several `shifts`, each has its own `H_k` for k > 0. They are passed to each call, because
    a learned one changes from step to step.
    """

    def __init__(self, inputs: int, outputs: int, order: int, shifts: int = 1) -> None:
        super().__init__()
        self.inputs, self.outputs, self.order = inputs, outputs, order
        taps = 1 + shifts * (order - 1)
        bound = (taps * inputs) ** -0.5
        self.coefficients = nn.Parameter(
            torch.empty(taps * inputs, outputs).uniform_(-bound, bound)
        )

    def taps(self, features: Tensor, shifts: Iterable[Shift]) -> Tensor:
        """Every `Sᵏ X` side by side, which `coefficients` then mix."""
        taps = [features]
        for shift in shifts:
            for power in range(1, self.order):
                taps.append(shift(features if power == 1 else taps[-1]))
        return torch.cat(taps, dim=2)

    def forward(self, features: Tensor, shifts: Iterable[Shift]) -> Tensor:
        if self.inputs <= self.outputs:
            return self.taps(features, shifts) @ self.coefficients
        # Mixing first leaves fewer features to shift, by Horner's rule.
        by_tap = self.coefficients.view(-1, self.inputs, self.outputs).transpose(0, 1).flatten(1)
        total, *terms = torch.split(features @ by_tap, self.outputs, dim=2)
        for shift in shifts:
            (*lower, shifted), terms = terms[: self.order - 1], terms[self.order - 1 :]
            for term in reversed(lower):
                shifted = term + shift(shifted)
            total = total + shift(shifted)
        return total

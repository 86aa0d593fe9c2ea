"""Adam and L-BFGS with early stopping, and running a part on many rows in bounded memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from upriver.models.nn.part import Part
from upriver.training.core.budget import seconds_of
from upriver.training.core.muon import Muon
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows

_VALUES_IN_CACHE = 1 << 14
_VALUES_IN_A_BATCH = 1 << 18
_VALUES_IN_MEMORY = 1 << 20
_ROWS_IN_A_SOLVE = 16
_LBFGS_STEPS = 6
_MOST_LBFGS_ROUNDS = 25
_LBFGS_PATIENCE = 3
# What validation, and for L-BFGS the line search too, makes of the time of the steps alone.
_ADAM_OVERHEAD, _LBFGS_OVERHEAD = 1.125, 1.5


@dataclass(frozen=True)
class AdamSettings:
    """Adam's settings. The option `epochs` replaces these; otherwise the budget can cut them."""

    rate: float = 5e-3
    epochs: int = 100
    batch: int = 25
    weight_decay: float = 1e-4
    patience: int = 25
    anneal: bool = True
    """Lower the rate to zero along a cosine."""
    matrix_rate: float | None = None
    """If given, `Muon` takes the weight matrices from Adam, at this rate."""


def fit(part: Part, problem: Problem, settings: AdamSettings) -> Part:
    """Train `part` in place, and leave it with the weights of its best validation loss."""
    muon = Muon(list(part.parameters())) if settings.matrix_rate else None
    optimiser = torch.optim.Adam(
        muon.others if muon else part.parameters(),
        settings.rate,
        weight_decay=settings.weight_decay,
        fused=True,
    )
    gradient = _Gradient(part, problem)
    per_epoch = math.ceil(len(problem.train) / settings.batch)
    affordable = problem.seconds / (
        _ADAM_OVERHEAD * gradient.seconds(problem.train[: settings.batch])
    )
    epochs = problem.options.epochs or max(1, int(min(settings.epochs, affordable / per_epoch)))
    if affordable < per_epoch and not problem.options.epochs:
        per_epoch = math.ceil(affordable)  # on a huge graph even one epoch is past the budget

    def run_epoch(epoch: int) -> None:
        shuffled = torch.randperm(len(problem.train)).split(settings.batch)
        for step, rows in enumerate(shuffled[:per_epoch]):
            done = (epoch - 1 + step / per_epoch) / epochs
            pace = math.cos(done * math.pi / 2) ** 2 if settings.anneal else 1.0
            optimiser.param_groups[0]["lr"] = settings.rate * pace
            gradient.compute(problem.train[rows])
            optimiser.step()
            if muon and settings.matrix_rate:
                muon.step(settings.matrix_rate * pace)
            for inner in gradient.parts:
                inner.constrain()

    return _keep_best(part, problem, run_epoch, epochs, settings.patience)


def refine(part: Part, problem: Problem) -> Part:
    """Like `fit`, by L-BFGS on all rows at once: the quickest way on from a good start."""
    optimiser = torch.optim.LBFGS(
        [parameter for parameter in part.parameters() if parameter.requires_grad],
        max_iter=_LBFGS_STEPS,
        history_size=20,
        line_search_fn="strong_wolfe",
        tolerance_grad=1e-10,
        tolerance_change=1e-12,
    )
    gradient = _Gradient(part, problem)
    round_seconds = _LBFGS_OVERHEAD * _LBFGS_STEPS * gradient.seconds(problem.train)
    rounds = int(min(_MOST_LBFGS_ROUNDS, problem.seconds / round_seconds + 0.5))

    def run_round(_: int) -> None:
        optimiser.step(lambda: gradient.compute(problem.train))

    return _keep_best(part, problem, run_round, rounds, _LBFGS_PATIENCE)


class _Gradient:
    """The gradient of the loss and the parts' penalties, a few rows at a time to bound memory."""

    def __init__(self, part: Part, problem: Problem) -> None:
        self.part, self.parts = part.train(), list(part.walk())
        self.loss, self.parameters = problem.objective.loss, list(part.parameters())
        self.piece = max(1, _VALUES_IN_MEMORY // len(problem.structure))

    def compute(self, rows: Rows) -> float:
        """Leave the gradient in the parameters, and return the loss."""
        for parameter in self.parameters:
            parameter.grad = None
        if len(rows) <= self.piece:
            return self._add(rows, 1.0)
        pieces = (rows[start : start + self.piece] for start in range(0, len(rows), self.piece))
        return sum(self._add(piece, len(piece) / len(rows)) for piece in pieces)

    def seconds(self, rows: Rows) -> float:
        first = rows[: self.piece]
        return seconds_of(lambda: self.compute(first)) * len(rows) / len(first)

    def _add(self, rows: Rows, share: float) -> float:
        loss = self.loss(self.part(rows.network_inputs()), rows)
        loss = share * (loss + sum(part.penalty() for part in self.parts))
        loss.backward()
        return loss.item()


def _keep_best(
    part: Part, problem: Problem, run_epoch: Callable[[int], None], epochs: int, patience: int
) -> Part:
    best_loss, best_epoch, best_state = validation_loss(part, problem), 0, _snapshot(part)
    for epoch in range(1, epochs + 1):
        part.train()
        run_epoch(epoch)
        answers = predictions(part, problem.validation)
        loss = _finite(problem.objective.loss(answers, problem.validation))
        shown = _finite(problem.curve_loss(answers)) if problem.curve_loss else loss
        problem.progress.epoch(epoch, epochs, shown)
        if loss < best_loss:
            best_loss, best_epoch, best_state = loss, epoch, _snapshot(part)
        elif epoch - best_epoch >= patience:
            break
    part.load_state_dict(best_state)
    return part


@torch.no_grad()
def predict(part: torch.nn.Module, inputs: Tensor) -> Tensor:
    part.eval()
    return torch.cat([part(rows) for rows in inputs.split(rows_at_once(inputs))])


def predictions(part: torch.nn.Module, rows: Rows) -> Tensor:
    return torch.cat([predict(part, batch.network_inputs()) for batch in rows.batches()])


def rows_at_once(inputs: Tensor) -> int:
    """Few enough for hidden features to stay in cache, or else enough to share a sparse solve."""
    values = math.prod(inputs.shape[1:])
    return max(_VALUES_IN_CACHE // values, _rows_that_share_a_solve(values))


def batches(count: int, values_in_each: int) -> Iterator[slice]:
    """Slices of `count` rows, which hold about as many values however large a row is."""
    size = max(_rows_that_share_a_solve(values_in_each), _VALUES_IN_A_BATCH // values_in_each)
    return (slice(start, start + size) for start in range(0, count, size))


def _rows_that_share_a_solve(values_in_each: int) -> int:
    return max(1, min(_ROWS_IN_A_SOLVE, _VALUES_IN_MEMORY // values_in_each))


def validation_loss(part: Part, problem: Problem) -> float:
    """Infinite for a part that has diverged."""
    answers = predictions(part, problem.validation)
    return _finite(problem.objective.loss(answers, problem.validation))


def _finite(loss: Tensor) -> float:
    return float(loss) if loss.isfinite() else math.inf


def _snapshot(part: Part) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in part.state_dict().items()}

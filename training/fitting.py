"""Adam and L-BFGS, with early stopping."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from upriver.models.nn.part import Part
from upriver.training.budget import seconds_of
from upriver.training.problem import Problem, Rows

_NODE_ROWS_AT_ONCE = 1 << 14
_VALUES_PER_GRADIENT = 1 << 20
_LBFGS_STEPS = 6
_MOST_LBFGS_ROUNDS = 25


@dataclass(frozen=True)
class Schedule:
    """Adam's settings. `--epochs` replaces `epochs`; otherwise the time budget can cut them."""

    rate: float = 5e-3
    epochs: int = 100
    batch: int = 25
    weight_decay: float = 1e-4
    patience: int = 25
    anneal: bool = True
    """Lower the rate to zero along a cosine."""


def fit(part: Part, problem: Problem, schedule: Schedule) -> Part:
    """Train `part` in place, and leave it with the weights of its best validation loss."""
    parts = list(part.walk())
    optimiser = torch.optim.Adam(
        part.parameters(), schedule.rate, weight_decay=schedule.weight_decay, fused=True
    )

    def learn(rows: Rows) -> None:
        optimiser.zero_grad()
        loss = problem.loss(part(rows.inputs), rows)
        (loss + sum(inner.penalty() for inner in parts)).backward()

    part.train()
    batches = math.ceil(len(problem.train) / schedule.batch)
    step_seconds = seconds_of(lambda: learn(problem.train[: schedule.batch]))
    # Validating adds about an eighth to an epoch.
    affordable = problem.seconds / (1.125 * batches * step_seconds)
    epochs = problem.options.epochs or max(1, int(min(schedule.epochs, affordable)))

    def run_epoch(epoch: int) -> None:
        for step, rows in enumerate(torch.randperm(len(problem.train)).split(schedule.batch)):
            if schedule.anneal:
                done = (epoch - 1 + step / batches) / epochs
                optimiser.param_groups[0]["lr"] = schedule.rate * math.cos(done * math.pi / 2) ** 2
            learn(problem.train[rows])
            optimiser.step()
            for inner in parts:
                inner.constrain()

    return _keep_best(part, problem, run_epoch, epochs, schedule.patience)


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
    train, step = problem.train, max(8, _VALUES_PER_GRADIENT // len(problem.structure))
    pieces = [train[start : start + step] for start in range(0, len(train), step)]

    def learn(rows: Rows) -> float:
        loss = problem.loss(part(rows.inputs), rows) * len(rows) / len(train)
        loss.backward()
        return loss.item()

    def total_loss() -> float:
        optimiser.zero_grad()
        return sum(map(learn, pieces))

    # The line search and validation add about half to the steps.
    round_seconds = 1.5 * _LBFGS_STEPS * len(pieces) * seconds_of(lambda: learn(pieces[0]))
    rounds = int(min(_MOST_LBFGS_ROUNDS, max(1, problem.seconds / round_seconds)))
    return _keep_best(part, problem, lambda _: optimiser.step(total_loss), rounds, patience=3)


def _keep_best(
    part: Part, problem: Problem, run_epoch: Callable[[int], object], epochs: int, patience: int
) -> Part:
    best_loss, best_epoch, best_state = validation_loss(part, problem), 0, _snapshot(part)
    for epoch in range(1, epochs + 1):
        part.train()
        run_epoch(epoch)
        loss = validation_loss(part, problem)
        problem.progress.epoch(epoch, epochs, loss)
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


def rows_at_once(inputs: Tensor) -> int:
    """A batch small enough for its hidden features to stay in the processor's cache."""
    return max(1, _NODE_ROWS_AT_ONCE // inputs.shape[1])


def validation_loss(part: Part, problem: Problem) -> float:
    """Infinite for a part that has diverged."""
    loss = float(problem.loss(predict(part, problem.validation.inputs), problem.validation))
    return loss if math.isfinite(loss) else math.inf


def _snapshot(part: Part) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in part.state_dict().items()}

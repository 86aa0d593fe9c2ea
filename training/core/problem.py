"""What a candidate model is given to learn from. It never sees the test rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from upriver.models.nn.structure import Structure
from upriver.training.core.objective import Objective
from upriver.training.core.progress import Progress
from upriver.training.core.rows import Rows
from upriver.training.options import TrainingOptions

_VALUES_IN_A_SAMPLE = 2_000_000
_FEWEST_TRAINING_ROWS, _FEWEST_VALIDATION_ROWS = 16, 4
_FOLDS = 4
# Shuffled rows are all alike, so this many validation rows settle a choice.
_ENOUGH_SHUFFLED_ROWS = 100
_MOST_NODES_FOR_FOLDS, _MOST_VALUES_FOR_FOLDS = 300, 400_000


@dataclass(frozen=True)
class Problem:
    structure: Structure
    train: Rows
    validation: Rows
    objective: Objective
    options: TrainingOptions
    in_time_order: bool = False
    seconds: float = float("inf")
    """The work that this candidate may do, as `budget.seconds_of` counts it."""
    progress: Progress = field(default_factory=Progress)
    curve_loss: Callable[[Tensor], Tensor] | None = None
    """Turns answers for the validation rows into the leaderboard's loss, if the units differ."""

    def sample(self) -> Self:
        """On a large table, a few of its rows: enough for a quick choice between settings."""
        rows = _VALUES_IN_A_SAMPLE // len(self.structure)
        train = self.train[-max(_FEWEST_TRAINING_ROWS, rows) :]
        validation = self.validation[: max(_FEWEST_VALIDATION_ROWS, rows // 10)]
        return replace(self, train=train, validation=validation, curve_loss=None)

    def folds(self) -> Iterator[Self]:
        """Several splits of the same rows, so that no choice rests on one block of them.

        The later half of a series is judged a block at a time, from all earlier rows. Shuffled
        rows are cross-validated. A large table has only its own split.
        """
        count, nodes = len(self.train) + len(self.validation), len(self.structure)
        large = nodes > _MOST_NODES_FOR_FOLDS or count * nodes > _MOST_VALUES_FOR_FOLDS
        if large or (not self.in_time_order and len(self.validation) >= _ENOUGH_SHUFFLED_ROWS):
            yield self
            return
        known, positions = self.train + self.validation, torch.arange(count)
        for number, block in enumerate(positions[count // 2 :].tensor_split(_FOLDS)):
            if self.in_time_order:
                train, validation = known[: int(block[0])], known[block]
            else:
                judged = positions % _FOLDS == number
                train, validation = known[~judged], known[judged]
            # A node that has no true value to learn from cannot tell one choice from another.
            weights = validation.weights * train.weights.any(dim=0)
            yield replace(self, train=train, validation=replace(validation, weights=weights))

    def with_answers_through(self, restore: Callable[[Tensor], Tensor]) -> Self:
        """For a part whose answers for the validation rows `restore` turns into this problem's."""
        if (loss := self.curve_loss) is None:
            return self
        return replace(self, curve_loss=lambda answers: loss(restore(answers)))

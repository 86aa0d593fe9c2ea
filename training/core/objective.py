"""What a model is trained to do: a loss to descend, and a score to report."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from upriver.models.metrics import accuracy, mean_average_precision, rmse
from upriver.models.scores import Metric
from upriver.training.core.calibration import Calibration, fit_sigmoid, fit_softmax
from upriver.training.core.rows import Rows
from upriver.training.core.shift_moments import (
    ShiftedRows,
    least_squares_moments,
    source_energy_moments,
)


class Objective(ABC):
    metric: ClassVar[Metric]
    """The name of the score."""

    @abstractmethod
    def loss(self, outputs: Tensor, rows: Rows) -> Tensor: ...

    @abstractmethod
    def score(self, outputs: Tensor, rows: Rows) -> float: ...

    def shift_moments(self, batches: ShiftedRows, train: Rows) -> tuple[Tensor, Tensor]:
        """What a shift operator has to explain to be chosen for a DAG network."""
        return least_squares_moments(batches)


class SquaredError(Objective):
    """Predicting a value at each node."""

    metric = "rmse"

    def loss(self, outputs: Tensor, rows: Rows) -> Tensor:
        return self.row_losses(outputs, rows).mean()

    def row_losses(self, outputs: Tensor, rows: Rows) -> Tensor:
        return (rows.weights * (outputs - rows.targets).square()).sum(dim=1)

    def score(self, outputs: Tensor, rows: Rows) -> float:
        return rmse(outputs.numpy(force=True), rows.observed_targets().numpy(force=True))


class Ranking(Objective):
    """Giving each node a logit. The targets are 1 at each source, and a row of zeros is normal."""

    multiple: ClassVar[bool]
    """Whether each node has a probability of its own, as the network and the manifest record."""

    @abstractmethod
    def shares(self, sources: Tensor) -> Tensor:
        """The probabilities that a perfect model would give."""

    @abstractmethod
    def temperature(self, scores: Tensor, sources: Tensor) -> Calibration:
        """What turns `scores` into calibrated logits, judged on the rows that have a source."""

    @abstractmethod
    def score_ranking(self, ranking: Tensor, sources: Tensor) -> float:
        """The `metric`, on the rows that have a source."""

    def score(self, outputs: Tensor, rows: Rows) -> float:
        return self.score_ranking(outputs, rows.targets)

    def with_normal_rows(self) -> "Ranking":
        """The same, but with a loss that also lowers all the logits of a normal row."""
        return self

    def shift_moments(self, batches: ShiftedRows, train: Rows) -> tuple[Tensor, Tensor]:
        return source_energy_moments(batches, train)


class OneSource(Ranking):
    """A softmax over the nodes. Where a row has several sources, they share the probability."""

    metric, multiple = "accuracy", False

    def loss(self, outputs: Tensor, rows: Rows) -> Tensor:
        return -(rows.weights * rows.targets * outputs.log_softmax(dim=1)).sum() / len(rows)

    def shares(self, sources: Tensor) -> Tensor:
        return sources / sources.sum(dim=1, keepdim=True).clamp(min=1)

    def temperature(self, scores: Tensor, sources: Tensor) -> Calibration:
        return fit_softmax(*_incidents(scores, self.shares(sources)))

    def score_ranking(self, ranking: Tensor, sources: Tensor) -> float:
        ranking, sources = _incidents(ranking, sources.bool())
        return accuracy(ranking.numpy(force=True), sources.numpy(force=True))

    def with_normal_rows(self) -> Ranking:
        return _OneSourceOrNone()


class _OneSourceOrNone(OneSource):
    """Cross-entropy with one more class, of logit 0, for the rows that are normal."""

    def loss(self, outputs: Tensor, rows: Rows) -> Tensor:
        total = outputs.logsumexp(dim=1)
        alarm = softplus(torch.where(rows.targets.any(dim=1), -total, total)).mean()
        return super().loss(outputs, rows) + alarm


class SeveralSources(Ranking):
    """A sigmoid at each node."""

    metric, multiple = "mean average precision", True

    def loss(self, outputs: Tensor, rows: Rows) -> Tensor:
        total = binary_cross_entropy_with_logits(
            outputs, rows.targets, rows.weights, reduction="sum"
        )
        return total / len(rows)

    def shares(self, sources: Tensor) -> Tensor:
        return sources.float()

    def temperature(self, scores: Tensor, sources: Tensor) -> Calibration:
        return fit_sigmoid(*_incidents(scores, sources))

    def score_ranking(self, ranking: Tensor, sources: Tensor) -> float:
        ranking, sources = _incidents(ranking, sources.bool())
        return mean_average_precision(ranking.numpy(force=True), sources.numpy(force=True))


def _incidents(values: Tensor, sources: Tensor) -> tuple[Tensor, Tensor]:
    """Both, without the normal rows."""
    incidents = sources.any(dim=1)
    return values[incidents], sources[incidents]

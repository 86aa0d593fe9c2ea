"""Fitting a `SpreadNetwork`: first the vote of the estimators, and then the whole."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from upriver.models.nn.part import Part
from upriver.models.nn.sources.simulated.network import SpreadNetwork, split_outputs
from upriver.training.core.fitting import AdamSettings, fit, rows_at_once
from upriver.training.core.objective import Objective, OneSource
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows

_NODE_ROWS_IN_A_STEP = 2_000
_LARGEST_BATCH = 48
_VOTE_READINGS, _VOTE_ROWS, _FEWEST_VOTE_ROWS = 150_000, 1_500, 16
_VOTE_ITERATIONS = 30
_VOTE_PENALTY = 5.0
_UNREACHED_KEPT = 0.1


class SpreadObjective(Objective):
    """Cross-entropy of the kind of reading, and of its sources given that kind."""

    metric = "accuracy"

    def loss(self, outputs: Tensor, rows: Rows) -> Tensor:
        one, several, kinds = split_outputs(outputs)
        counts = rows.targets.sum(dim=1).clamp(max=2).long()
        return _source_loss(one, several, rows.targets) + cross_entropy(kinds, counts)

    def score(self, outputs: Tensor, rows: Rows) -> float:
        return OneSource().score(split_outputs(outputs)[0], rows)


def fit_vote(network: SpreadNetwork, train: Rows) -> None:
    """This is logistic regression, so a few hundred rows bring it to its best."""
    count = min(_VOTE_ROWS, _VOTE_READINGS // train.inputs.shape[1])
    rows = train[: max(_FEWEST_VOTE_ROWS, count)]
    with torch.no_grad():
        pieces = rows.inputs.split(rows_at_once(rows.inputs))
        votes = torch.cat([network.evidence(piece) for piece in pieces], dim=1).transpose(0, 1)
        votes, vote = votes.contiguous(), network.vote
        # Nodes that were not reached are many, and easy to rule out.
        vote.adapt_to(votes[(rows.inputs != 0) | (torch.rand(rows.inputs.shape) < _UNREACHED_KEPT)])
    optimiser = torch.optim.LBFGS(
        [vote.weight, vote.bias], max_iter=_VOTE_ITERATIONS, line_search_fn="strong_wolfe"
    )

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        one, several = vote(votes).unbind(dim=2)
        penalty = _VOTE_PENALTY / len(rows) * vote.weight.square().sum()
        loss = _source_loss(one, several, rows.targets) + penalty
        loss.backward()
        return loss.detach()

    optimiser.step(evaluate)


def fit_network(
    network: SpreadNetwork, problem: Problem, rate: float, matrix_rate: float | None = None
) -> Part:
    rows = _NODE_ROWS_IN_A_STEP // len(problem.structure)
    batch = max(1, min(rows, len(problem.train) // 8, _LARGEST_BATCH))
    schedule = AdamSettings(
        rate, epochs=30, batch=batch, weight_decay=1e-5, patience=10, matrix_rate=matrix_rate
    )
    return fit(network, problem, schedule)


def _source_loss(one: Tensor, several: Tensor, sources: Tensor) -> Tensor:
    """A row counts about the same, however many sources it has."""
    counts = sources.sum(dim=1)
    alone = -(sources * one.log_softmax(dim=1)).sum(dim=1)
    each = binary_cross_entropy_with_logits(several, sources, reduction="none").sum(dim=1)
    return (alone * (counts == 1) + each * (counts > 1) / counts.clamp(min=1).sqrt()).mean()

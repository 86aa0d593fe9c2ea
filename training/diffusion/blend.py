"""Choosing among the candidates, which is mostly a matter of weighting them in an average."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from upriver.models.metrics import chance_difference
from upriver.models.nn.part import Chain, Part, Sum
from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.affine import Affine
from upriver.training.core.fitting import predictions, validation_loss
from upriver.training.core.objective import SquaredError
from upriver.training.core.problem import Problem
from upriver.training.core.selection import Entry

# A candidate with 12% more loss than another gets half its weight.
_SHARPNESS = 6
# Every member costs time in each request.
_LEAST_WEIGHT, _MOST_MEMBERS, _LEAST_GAIN = 0.1, 4, 0.02
_VOTES = 4
# A short stretch of a series can favour a network throughout, and the next one not at all. So a
# network has to gain this many rows' worth of loss there, or else this share of it.
_REQUIRED_ROWS, _MOST_REQUIRED = 20, 0.5

_Weights = dict[str, float]


@dataclass(frozen=True)
class Blend:
    members: list[Entry]
    weights: list[float]

    @property
    def name(self) -> str:
        return "+".join(member.name for member in self.members)

    def average(self, structure: Structure, parts: list[Part] | None = None) -> Part:
        """Of the members' own parts, or of others in their place."""
        parts = parts or [member.fit.part for member in self.members]
        if len(parts) == 1:
            return parts[0]
        factors = [Affine.of(structure, factor=weight) for weight in self.weights]
        return Sum(*map(Chain, parts, factors))


def choose_blend(entries: list[Entry], problem: Problem) -> Blend:
    """Closed-form candidates are weighted by several blocks of rows.

    A network is fitted once and stops where it suits the validation rows, so it joins or replaces
    them only if it gains there by more than chance.
    """
    if len(entries) == 1:
        return Blend(entries, [1.0])
    closed = [entry for entry in entries if entry.fit.again]
    start = _by_folds(closed, problem) if closed else {entries[0].name: 1.0}
    rivals = [entry for entry in entries if not (entry.fit.again and problem.in_time_order)]
    weights = _improved(start, rivals, entries, problem)
    names = sorted(weights, key=lambda name: -weights[name])
    by_name = {entry.name: entry for entry in entries}
    return Blend([by_name[name] for name in names], [weights[name] for name in names])


def _by_folds(entries: list[Entry], problem: Problem) -> _Weights:
    folds = list(problem.folds())

    def losses(entry: Entry) -> list[float]:
        if len(folds) == 1 or entry.fit.again is None:
            return [entry.loss]
        return [validation_loss(entry.fit.again(fold.train), fold) for fold in folds]

    # By their geometric mean, so that the block with a flood does not decide alone.
    table = torch.tensor([losses(entry) for entry in entries], dtype=torch.float64)
    weights = (-_SHARPNESS * table.clamp(1e-30, 1e30).log().mean(dim=1)).softmax(dim=0)
    order = weights.argsort(descending=True, stable=True)[:_MOST_MEMBERS]
    kept = order[weights[order] >= _LEAST_WEIGHT * weights.max()]
    return {entries[i].name: float(weights[i] / weights[kept].sum()) for i in kept.tolist()}


def _improved(
    start: _Weights, rivals: list[Entry], entries: list[Entry], problem: Problem
) -> _Weights:
    """Greedy ensemble selection: each vote goes to `start` or a rival, whichever helps the most.

    The fewest votes that come close to the best loss are taken, if they beat `start` clearly.
    """
    answers = {entry.name: predictions(entry.fit.part, problem.validation) for entry in entries}
    options = [start, *({rival.name: 1.0} for rival in rivals)]

    def weights(votes: list[int]) -> _Weights:
        totals: _Weights = {}
        for option, count in Counter(votes).items():
            for name, weight in options[option].items():
                totals[name] = totals.get(name, 0.0) + weight * count / len(votes)
        return totals

    def row_losses(votes: list[int]) -> Tensor:
        terms = (weight * answers[name] for name, weight in weights(votes).items())
        return SquaredError().row_losses(sum(terms, start=torch.zeros(())), problem.validation)

    def loss(votes: list[int]) -> float:
        return float(row_losses(votes).mean())

    rounds: list[list[int]] = [[]]
    for _ in range(_VOTES):
        rounds.append(min(([*rounds[-1], option] for option in range(len(options))), key=loss))
    least = min(map(loss, rounds[1:]))
    votes = next(tally for tally in rounds[1:] if not (1 - _LEAST_GAIN) * loss(tally) > least)
    only_start = [0]
    before, after = (row_losses(each).double().numpy(force=True) for each in (only_start, votes))
    required = chance_difference(before, after)
    if problem.in_time_order:
        required = max(
            required, loss(only_start) * min(_REQUIRED_ROWS / len(before), _MOST_REQUIRED)
        )
    else:
        required /= 2  # shuffled rows stand for all rows, as one stretch of a series does not
    return weights(votes) if loss(only_start) - loss(votes) > required else start

"""The held-out score, and the simple predictions that a diffusion model has to beat."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from upriver.models.errors import InputError
from upriver.models.metrics import coverage, nmse, rmse, rmse_by_chance
from upriver.models.scores import Scores
from upriver.training.core.problem import Problem
from upriver.training.core.ridge import Ridge
from upriver.training.core.rows import Rows
from upriver.training.core.scaling import Units
from upriver.training.core.selection import OVERFLOWED
from upriver.training.core.trained import HeldOut
from upriver.training.diffusion.setup.base import Setup


def held_out_scores(held_out: HeldOut, problem: Problem, setup: Setup) -> Scores:
    answers, actual = held_out.answers, held_out.actual
    ours = answers["prediction"]
    simple = {
        name: (setup.answer_unit * values).numpy(force=True)
        for name, values in _baselines(problem, setup.rows(setup.split.test).inputs).items()
    }
    if not all(np.isfinite(values).all() for values in (ours, *simple.values())):
        raise InputError(OVERFLOWED)
    return Scores(
        metric="rmse",
        model=rmse(ours, actual),
        baselines={name: rmse(theirs, actual) for name, theirs in simple.items()},
        rows=len(actual),
        chance={name: rmse_by_chance(ours, theirs, actual) for name, theirs in simple.items()},
        coverage=coverage(answers["lower"], answers["upper"], actual),
        nmse=nmse(ours, actual),
    )


def _baselines(problem: Problem, inputs: Tensor) -> dict[str, Tensor]:
    """Ridge picks its penalty and units on the validation rows. Both then learn from those too."""
    tuning = problem if problem.structure.dense else problem.sample()
    choices = (Units.shared(problem.train.inputs), Units.per_node(problem.train.inputs))
    _, penalty, units = min(((*_tuned(tuning, u), u) for u in choices), key=lambda t: t[0])
    known = problem.train, problem.validation
    mean = Units.per_node(torch.cat([rows.observed_targets() for rows in known])).centre
    ridge = _ridge(known, units).fit(penalty)
    return {"mean": mean.expand_as(inputs), "ridge": ridge(units.standardise(inputs))}


def _tuned(problem: Problem, units: Units) -> tuple[float, float]:
    """The least validation loss, and its penalty."""
    ridge, inputs = _ridge([problem.train], units), units.standardise(problem.validation.inputs)
    return min(
        (float(problem.objective.loss(ridge.fit(penalty)(inputs), problem.validation)), penalty)
        for penalty in ridge.penalties()
    )


def _ridge(blocks: Sequence[Rows], units: Units) -> Ridge:
    """Joining the `Rows` themselves would keep one more copy of a large table."""
    return Ridge(
        torch.cat([units.standardise(rows.inputs) for rows in blocks]),
        torch.cat([rows.targets for rows in blocks]),
        torch.cat([rows.weights > 0 for rows in blocks]),
    )

"""Once the choices are made, the rows that judged them are free to learn from."""

from dataclasses import replace

import torch

from upriver.models.arrays import Indices
from upriver.models.nn.part import Part
from upriver.training.core.budget import default_budget
from upriver.training.core.fitting import AdamSettings, fit, predictions
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.diffusion.blend import Blend
from upriver.training.diffusion.offsets import following_drift, with_totals_restored
from upriver.training.diffusion.setup.base import Setup

_SETTINGS = AdamSettings(rate=1e-3, epochs=12, batch=32, weight_decay=0, patience=4)
_SHARE_OF_BUDGET = 0.15
_ROWS_TO_EACH_CHECK = 3
_MOST_VALUES = 15_000_000


def refitted(blend: Blend, problem: Problem, rows: Rows) -> Part:
    """The blend, with its closed-form members fitted to `rows`."""
    fits = [member.fit for member in blend.members]
    part = blend.average(problem.structure, [f.again(rows) if f.again else f.part for f in fits])
    part = with_totals_restored(problem.structure, part, rows)
    return following_drift(problem.structure, part, rows) if problem.in_time_order else part


def resume_networks(blend: Blend, problem: Problem, setup: Setup, every: Indices) -> None:
    """Train the blend's networks on, in place. `every` begins with the rows that they learned.

    One in three of the later rows is kept to stop on, so that a network cannot get worse unseen.
    """
    networks = [member.fit.part for member in blend.members if not member.fit.again]
    if not networks:
        return
    checks = torch.zeros(len(every), dtype=torch.bool)
    checks[len(problem.train) :: _ROWS_TO_EACH_CHECK] = True
    # The rows are copied below, so of a huge table only the newest are kept.
    kept = max(len(every) - len(problem.train), _MOST_VALUES // len(problem.structure))
    rows, checks = setup.rows(every[-kept:]), checks[-kept:]
    budget = problem.options.budget or default_budget(len(problem.structure))
    for network in networks:
        # Nodes count alike, whatever their units.
        errors = (predictions(network, rows) - rows.observed_targets()).square().nanmean(dim=0)
        weights = ((rows.weights > 0) / errors / errors.isfinite().sum()).nan_to_num(0, 0, 0)
        weighted = replace(rows, weights=weights)
        later = Problem(
            problem.structure,
            weighted[~checks],
            weighted[checks],
            problem.objective,
            replace(problem.options, epochs=None),
            seconds=_SHARE_OF_BUDGET * budget / len(networks),
        )
        fit(network, later, _SETTINGS)

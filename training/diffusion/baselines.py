"""The simple predictions that a diffusion model has to beat."""

from dataclasses import replace

from torch import Tensor

from upriver.training.problem import Problem, Rows
from upriver.training.ridge import Ridge
from upriver.training.scaling import Units


def baseline_predictions(problem: Problem, inputs: Tensor) -> dict[str, Tensor]:
    """Ridge picks its penalty and units on the validation rows. Both then learn from those too."""
    known = problem.train + problem.validation
    mean = Units.per_node(known.observed_targets()).centre
    return {"mean": mean.expand_as(inputs), "ridge": _tuned_ridge(problem, known, inputs)}


def _tuned_ridge(problem: Problem, known: Rows, inputs: Tensor) -> Tensor:
    def ridge_on(rows: Rows, units: Units) -> Ridge:
        return Ridge(units.standardise(rows.inputs), rows.targets, rows.weights > 0)

    trials = []
    for units in (Units.shared(problem.train.inputs), Units.per_node(problem.train.inputs)):
        ridge = ridge_on(problem.train, units)
        unseen = replace(problem.validation, inputs=units.standardise(problem.validation.inputs))
        for penalty in ridge.penalties():
            loss = float(problem.loss(ridge.predict(unseen.inputs, penalty), unseen))
            trials.append((loss, units, penalty))
    _, units, penalty = min(trials, key=lambda trial: trial[0])
    return ridge_on(known, units).predict(units.standardise(inputs), penalty)

"""Whether a diffusion network sees all nodes in one unit, or each in its own."""

from upriver.training.diffusion.closed_form import best_filter
from upriver.training.fitting import validation_loss
from upriver.training.problem import Problem
from upriver.training.scaling import Scaling, Units


def per_node_scaling(problem: Problem) -> Scaling:
    train = problem.train
    return Scaling(Units.per_node(train.inputs), Units.per_node(train.observed_targets()))


def shared_scaling(problem: Problem) -> Scaling:
    train = problem.train
    return Scaling(Units.shared(train.inputs), Units.shared(train.observed_targets()))


def choose_scaling(problem: Problem) -> Scaling:
    """The units in which the graph explains the data better, as the closed-form filter judges.

    The filter gets no offset, because a network in shared units has none for each node either.
    """
    if not problem.structure.acyclic:
        return per_node_scaling(problem)

    def loss(scaling: Scaling) -> float:
        fitted, _ = best_filter(scaling.problem(problem), offset=False)
        return validation_loss(scaling.around(fitted, problem.structure), problem)

    return min(shared_scaling(problem), per_node_scaling(problem), key=loss)

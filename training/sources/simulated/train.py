"""From a graph alone to a trained model, by learning from simulated spreads."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

import torch
from torch import Tensor

from upriver.models.bundle.manifest import Trial
from upriver.models.data.spreads import Process
from upriver.models.errors import InputError, listing, quoted
from upriver.models.examples import node_mask
from upriver.models.nn.sources.simulated.encoder import UNOBSERVED
from upriver.models.nn.sources.simulated.network import SimulatedScorer, SpreadNetwork
from upriver.models.nn.structure import Structure
from upriver.training.core.fitting import predict
from upriver.training.core.objective import SeveralSources
from upriver.training.core.problem import Problem
from upriver.training.core.selection import Fit, search
from upriver.training.core.trained import TrainedModel
from upriver.training.options import TrainingOptions
from upriver.training.sources.candidates.architectures import CANDIDATES, SHARED
from upriver.training.sources.candidates.search import learned_from, search_calibrated
from upriver.training.sources.feed import Cases, Feed, Learned
from upriver.training.sources.pipeline import source_model
from upriver.training.sources.simulated.baselines import label_propagation
from upriver.training.sources.simulated.learning import SpreadObjective, fit_network, fit_vote
from upriver.training.sources.simulated.simulation import Simulation
from upriver.training.sources.sizing import affordable_rows, budget_seconds

# The number of sources in a spread is unknown.
_OBJECTIVE = SeveralSources()

_SHARE_FOR_THE_SUBGRAPH = 0.8
_RATE, _RATE_AFTER_THE_SUBGRAPH = 5e-3, 1e-3
_MATRIX_RATE = 0.02
_NOISE_ROWS, _NOISE_READINGS, _FEWEST_NOISE_ROWS = 1_000, 200_000, 8


def train_on_simulation(
    structure: Structure, process: Process, observed: Sequence[str | int], options: TrainingOptions
) -> TrainedModel:
    """Only the `observed` nodes, or all if there are none, will have readings."""
    if process not in get_args(Process):
        known = listing(get_args(Process))
        raise InputError(f"`simulate` has no process {quoted(process)}; choose from {known}")
    sensors = node_mask(structure.graph, observed) | (len(observed) == 0)
    simulation = Simulation(structure, process, sensors, options)
    share = 1 - _SHARE_FOR_THE_SUBGRAPH * simulation.is_large
    problem, validation = simulation.problem(share * budget_seconds(structure, options))
    test = simulation.draw(len(problem.validation))
    if options.arch in ("auto", SHARED.name):
        learned = _learn(simulation, problem)
    else:
        # These learn each node's weights apart, which so broad a family of spreads defeats.
        problem = replace(problem, objective=_OBJECTIVE)
        entries = search_calibrated(CANDIDATES, problem, _OBJECTIVE)
        learned = learned_from(entries, simulation.encoder, problem, _OBJECTIVE)

    feed = Feed(
        learned,
        validation,
        test,
        _baselines(simulation, test),
        data=[values.numpy(force=True) for values in (*test.inputs, test.sources)],
        test_is_simulated=True,
        normal_inputs=_pure_noise(simulation) if process == "heat" else None,
        facts={"process": process},
    )
    return source_model(structure, feed, options)


def _learn(simulation: Simulation, problem: Problem) -> Learned:
    (entry,) = search([replace(SHARED, fit=partial(_fit, simulation))], problem)
    network, validation = entry.fit.part, problem.validation
    score = SpreadObjective().score(predict(network, validation.inputs), validation)
    return Learned(
        entry.name,
        SimulatedScorer(simulation.encoder, network),
        _OBJECTIVE,
        curves={entry.name: entry.curve},
        leaderboard=(Trial(name=entry.name, loss=entry.loss, score=score),),
    )


def _fit(simulation: Simulation, problem: Problem) -> Fit:
    network = simulation.new_network()
    if not simulation.is_large:
        fit_vote(network, problem.train)
        return Fit(fit_network(network, problem, _RATE, _MATRIX_RATE))
    subgraph, small_simulation = simulation.on_a_subgraph()
    share = _SHARE_FOR_THE_SUBGRAPH * problem.seconds
    # The default budget grows with the graph, and the subgraph does not.
    seconds = min(share, budget_seconds(subgraph.structure, problem.options))
    small_problem = replace(small_simulation.problem(seconds)[0], seconds=seconds)

    def learn(small: SpreadNetwork) -> None:
        fit_vote(small, small_problem.train)
        fit_network(small, small_problem, _RATE)

    subgraph.pretrain(network, learn)
    rest = replace(problem, seconds=problem.seconds - share)
    return Fit(fit_network(network, rest, _RATE_AFTER_THE_SUBGRAPH))


def _baselines(simulation: Simulation, test: Cases) -> dict[str, Tensor]:
    encoded = predict(simulation.encoder, *test.inputs)
    if simulation.process == "arrivals":
        return {"earliest arrival": encoded}
    labels = torch.where(encoded == UNOBSERVED, 0, 2 * encoded - 1).numpy(force=True)
    propagated = torch.as_tensor(label_propagation(simulation.structure.graph, labels))
    return {"largest reading": encoded, "label propagation": propagated}


def _pure_noise(simulation: Simulation) -> list[Tensor]:
    rows = affordable_rows(
        simulation.structure, _NOISE_ROWS, readings=_NOISE_READINGS, fewest=_FEWEST_NOISE_ROWS
    )
    return [torch.as_tensor(simulation.simulator.pure_noise(rows))]

"""From a graph alone to a trained model, by learning from simulated spreads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from upriver.models.bundle.manifest import Trial
from upriver.models.data.spreads import Process
from upriver.models.errors import InputError, listing, quoted
from upriver.models.examples import node_mask
from upriver.models.nn.sources.simulated.encoder import UNOBSERVED
from upriver.models.nn.sources.simulated.evidence import SpreadEvidence
from upriver.models.nn.sources.simulated.scorer import SimulatedScorer
from upriver.models.nn.structure import Structure
from upriver.training.core.fitting import predict
from upriver.training.core.memory import require_memory
from upriver.training.core.objective import OneSource, SeveralSources
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Candidate, search
from upriver.training.core.trained import TrainedModel
from upriver.training.options import TrainingOptions
from upriver.training.sources.candidates.architectures import CANDIDATES, SHARED
from upriver.training.sources.candidates.search import encoded_rows, learned_from, search_calibrated
from upriver.training.sources.feed import Cases, Feed, Learned, run_scorer
from upriver.training.sources.pipeline import source_model
from upriver.training.sources.simulated.baselines import label_propagation
from upriver.training.sources.simulated.learning import (
    SimulatedSources,
    SpreadObjective,
    fit_ranker,
)
from upriver.training.sources.simulated.simulation import Simulation
from upriver.training.sources.simulated.simulator import NORMAL_EVERY
from upriver.training.sources.sizing import affordable_rows, budget_seconds

# The number of sources in a spread is unknown.
_OBJECTIVE = SeveralSources()

# Simulating and computing the evidence take this share of the budget, at about these rates.
_SHARE_FOR_ROWS = 0.55
_READINGS_PER_SECOND, _ROWS_PER_SECOND = 400_000, 3_600
_FEWEST_ROWS, _MOST_ROWS = 16, 60_000
# On a large graph fitting needs far less than its share, which leaves this for more rows.
_SHARE_FOR_THE_SUBGRAPH = 0.4
# In nodes. Only the larger shows how little each of a huge graph's quiet nodes may count.
_SMALL_SUBGRAPH, _LARGE_SUBGRAPH, _SUBGRAPHS_IN_A_HUGE_GRAPH = 256, 2_000, 3
_HELD_OUT_SHARE = 0.1
_HELD_OUT_ROWS_PER_SECOND, _FEWEST_HELD_OUT_ROWS, _HELD_OUT_READINGS = 80, 200, 200_000
# The other architectures keep every reading of their rows.
_MOST_READINGS = 20_000_000
_NOISE_ROWS, _NOISE_READINGS, _FEWEST_NOISE_ROWS = 1_000, 200_000, 8


def train_on_simulation(
    structure: Structure, process: Process, observed: Sequence[str | int], options: TrainingOptions
) -> TrainedModel:
    """Only the `observed` nodes, or all if there are none, will have readings."""
    if process not in get_args(Process):
        known = listing(get_args(Process))
        raise InputError(f"`simulate` has no process {quoted(process)}; choose from {known}")
    sensors = node_mask(structure.graph, observed) | (len(observed) == 0)
    simulation = Simulation(structure, process, sensors, np.random.default_rng(options.seed))
    seconds = budget_seconds(structure, options)
    held_out = affordable_rows(
        structure,
        _FEWEST_HELD_OUT_ROWS + _HELD_OUT_ROWS_PER_SECOND * seconds,
        readings=_HELD_OUT_READINGS,
        fewest=NORMAL_EVERY + 1,
    )
    require_memory(structure.graph, 2 * held_out, options)
    validation, test = simulation.draw(held_out), simulation.draw(held_out)
    learn = _learn_ranker if options.arch in ("auto", SHARED.name) else _learn_named
    learned = learn(simulation, validation, seconds, options)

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


def _learn_ranker(
    simulation: Simulation, validation: Cases, seconds: float, options: TrainingOptions
) -> Learned:
    evidence = simulation.new_evidence()
    train, held_out = _learning_rows(simulation, evidence, validation, seconds, options)
    fitting = replace(options, budget=(1 - _SHARE_FOR_ROWS) * seconds)
    problem = Problem(simulation.structure, train, held_out, SpreadObjective(), fitting)
    (entry,) = search([Candidate(SHARED.name, fit_ranker)], problem)
    scorer = SimulatedScorer(simulation.encoder, evidence, entry.fit.part)
    score = OneSource().score_ranking(run_scorer(scorer, validation.inputs)[0], validation.sources)
    trial = Trial(name=entry.name, loss=entry.loss, score=score)
    return Learned(entry.name, scorer, SimulatedSources(), {entry.name: entry.curve}, (trial,))


def _learning_rows(
    simulation: Simulation,
    evidence: SpreadEvidence,
    validation: Cases,
    seconds: float,
    options: TrainingOptions,
) -> tuple[Rows, Rows]:
    """To fit to, and to choose an epoch by. A large graph affords too few of its own for either."""
    for_rows, subgraphs = _SHARE_FOR_ROWS * seconds, []
    if simulation.is_large:
        small = simulation.on_a_subgraph(_SMALL_SUBGRAPH)
        # The default budget grows with the graph, and the subgraph does not.
        small_seconds = min(seconds, budget_seconds(small.structure, options))
        subgraphs.append((small, _SHARE_FOR_THE_SUBGRAPH * small_seconds))
    if len(simulation.structure) > _SUBGRAPHS_IN_A_HUGE_GRAPH * _LARGE_SUBGRAPH:
        for_rows /= 2
        subgraphs.append((simulation.on_a_subgraph(_LARGE_SUBGRAPH), for_rows))

    train = simulation.new_rows(evidence, _row_count(simulation.structure, for_rows))
    held_out = simulation.rows_of(evidence, validation)
    for part, part_seconds in subgraphs:
        its_evidence = SpreadEvidence(part.structure, **evidence.settings)
        # Its walks may become too dense sooner, and it then has other features.
        if its_evidence.settings == evidence.settings:
            count = _row_count(part.structure, part_seconds)
            train += part.new_rows(its_evidence, count)
            held_out += part.new_rows(its_evidence, 1 + int(_HELD_OUT_SHARE * count))
    return train, held_out


def _learn_named(
    simulation: Simulation, validation: Cases, seconds: float, options: TrainingOptions
) -> Learned:
    """These learn each node's weights apart, which so broad a family of spreads defeats."""
    structure, encoder = simulation.structure, simulation.encoder
    count = _row_count(structure, _SHARE_FOR_ROWS * seconds)
    count = affordable_rows(structure, count, readings=_MOST_READINGS, fewest=_FEWEST_ROWS)
    require_memory(structure.graph, count, options)
    train, held_out = (encoded_rows(encoder, x) for x in (simulation.draw(count), validation))
    problem = Problem(structure, train, held_out, _OBJECTIVE, options)
    entries = search_calibrated(CANDIDATES, problem, _OBJECTIVE)
    return learned_from(entries, encoder, problem, _OBJECTIVE)


def _row_count(structure: Structure, seconds: float) -> int:
    wanted, readings = min(_ROWS_PER_SECOND * seconds, _MOST_ROWS), _READINGS_PER_SECOND * seconds
    return affordable_rows(structure, wanted, readings=readings, fewest=_FEWEST_ROWS)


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

"""From a graph alone to a trained model, by learning from simulated spreads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
import torch

from upriver.models.errors import InputError, listing, quoted
from upriver.models.examples import node_mask
from upriver.models.nn.spread_encoder import UNOBSERVED, SpreadEncoder
from upriver.models.nn.structure import Structure
from upriver.training.budget import default_budget
from upriver.training.options import TrainingOptions
from upriver.training.problem import Problem, Rows, binary_cross_entropy
from upriver.training.selection import Fit
from upriver.training.sources.baselines import label_propagation
from upriver.training.sources.candidates import CANDIDATES, SHARED, fit_shared
from upriver.training.sources.choice import Choice, source_rows
from upriver.training.sources.simulator import Process, Simulator
from upriver.training.trained import TrainedModel

_READINGS_PER_SECOND = 120_000
_MOST_READINGS = 25_000_000
_HELD_OUT_READINGS = 400_000

# The others learn each node's weights apart, which so broad a family of spreads defeats.
_CANDIDATES = [
    replace(SHARED, fit=lambda problem: Fit(fit_shared(problem))),
    *(replace(candidate, share=0) for candidate in CANDIDATES if candidate is not SHARED),
]


def train_on_simulation(
    structure: Structure, process: Process, observed: Sequence[str], options: TrainingOptions
) -> TrainedModel:
    """Only the `observed` nodes, or all if there are none, will have readings."""
    if process not in get_args(Process):
        known = listing(get_args(Process))
        raise InputError(f"--simulate has no process {quoted(process)}; choose from {known}")
    graph, nodes = structure.graph, len(structure)
    sensors = node_mask(graph, observed) if observed else np.ones(nodes, np.bool_)
    encoder = SpreadEncoder(structure, ambient=process == "heat")
    encoder.ignored = torch.as_tensor(~sensors)
    simulator = Simulator(graph, process, sensors, np.random.default_rng(options.seed))

    def draw(readings: float, fewest: int, most: int) -> Rows:
        inputs, sources = simulator.draw(int(np.clip(readings / nodes, fewest, most)))
        return source_rows(torch.as_tensor(inputs), torch.as_tensor(sources).float())

    seconds = options.budget or default_budget(nodes)
    train = draw(min(_READINGS_PER_SECOND * seconds, _MOST_READINGS), 40, int(1_500 * seconds) + 40)
    validation, test = (draw(_HELD_OUT_READINGS, 20, len(train) // 8 + 200) for _ in range(2))
    train, validation = (replace(x, inputs=encoder(x.inputs)) for x in (train, validation))
    choice = Choice(Problem(structure, train, validation, binary_cross_entropy, options), encoder)
    entries = choice.search(_CANDIDATES)

    encoded = encoder(test.inputs).numpy(force=True)
    labels = np.where(encoded == UNOBSERVED, 0, 2 * encoded - 1)
    baselines = {"largest reading": encoded, "label propagation": label_propagation(graph, labels)}
    network = choice.network(entries[0].fit)
    return choice.trained(network, entries, test, baselines, accepts_gaps=True, simulated=True)

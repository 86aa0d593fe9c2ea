"""A graph with its sensors, and what there is to learn from the spreads that happen on it."""

import numpy as np
import torch

from upriver.models.arrays import Mask
from upriver.models.data.spreads import Process
from upriver.models.graph.shifts import DENSE_NODES
from upriver.models.nn.sources.simulated.encoder import ArrivalEncoder, HeatEncoder, SpreadEncoder
from upriver.models.nn.sources.simulated.network import SpreadNetwork
from upriver.models.nn.sources.simulated.travel_times import TravelFits
from upriver.models.nn.structure import Structure
from upriver.training.core.memory import require_memory
from upriver.training.core.problem import Problem
from upriver.training.options import TrainingOptions
from upriver.training.sources.candidates.search import encoded_rows
from upriver.training.sources.feed import Cases
from upriver.training.sources.simulated.arrivals import delay_covariance, travel_tables
from upriver.training.sources.simulated.learning import SpreadObjective
from upriver.training.sources.simulated.simulator import NORMAL_EVERY, Simulator
from upriver.training.sources.sizing import affordable_rows
from upriver.training.sources.subgraph import Subgraph

_ENCODERS = {"heat": HeatEncoder, "arrivals": ArrivalEncoder}

# About one pass of the network, which learns most from rows that it has not seen.
_READINGS_PER_SECOND = 170_000
_ROWS_PER_SECOND = 1_500
_MOST_READINGS = 20_000_000
_FEWEST_ROWS = 16
_HELD_OUT_READINGS = 200_000
_HELD_OUT_SHARE, _EXTRA_HELD_OUT_ROWS = 1 / 16, 200

# A larger graph has no tables of all pairs of nodes, and learns on a subgraph first.
_SMALL_NODES, _SUBGRAPH_NODES = 512, 256
# Hops that the estimators look along. Arrivals are seen at few nodes, and so from farther away.
_MOST_STEPS, _MOST_ARRIVAL_STEPS = 12, 24


class Simulation:
    def __init__(
        self, structure: Structure, process: Process, sensors: Mask, options: TrainingOptions
    ) -> None:
        self.structure, self.sensors, self.options = structure, sensors, options
        self.process: Process = process
        self.random = np.random.default_rng(options.seed)
        self.simulator = Simulator(structure.graph, process, sensors, self.random)
        self.encoder = _ENCODERS.get(process, SpreadEncoder)(structure)
        self.encoder.ignored = torch.as_tensor(~sensors)
        self.is_large = len(structure) > (DENSE_NODES if process == "arrivals" else _SMALL_NODES)

    def draw(self, rows: int) -> Cases:
        readings, sources = self.simulator.draw(rows)
        return Cases([torch.as_tensor(readings)], torch.as_tensor(sources))

    def problem(self, seconds: float) -> tuple[Problem, Cases]:
        """As many rows as take about so long to learn, and the raw validation cases."""
        rows = affordable_rows(
            self.structure,
            _ROWS_PER_SECOND * seconds,
            readings=min(_READINGS_PER_SECOND * seconds, _MOST_READINGS),
            fewest=_FEWEST_ROWS,
        )
        held_out = affordable_rows(
            self.structure,
            _HELD_OUT_SHARE * rows + _EXTRA_HELD_OUT_ROWS,
            readings=_HELD_OUT_READINGS,
            fewest=NORMAL_EVERY + 1,
        )
        require_memory(self.structure.graph, rows + 2 * held_out, self.options)
        train = encoded_rows(self.encoder, self.draw(rows))
        cases = self.draw(held_out)
        validation = encoded_rows(self.encoder, cases)
        return Problem(self.structure, train, validation, SpreadObjective(), self.options), cases

    def new_network(self) -> SpreadNetwork:
        most = _MOST_ARRIVAL_STEPS if self.process == "arrivals" else _MOST_STEPS
        network = SpreadNetwork(
            self.structure,
            process=self.process,
            width=self.options.width,
            layers=self.options.layers + 1,
            steps=min(self.simulator.diameter + 1, most),
            tables=not self.is_large,
        )
        if isinstance(fits := network.estimators[-1], TravelFits):
            weights = self.simulator.weights
            fits.travel = torch.as_tensor(travel_tables(weights, self.random))
            fits.covariance = torch.as_tensor(delay_covariance(weights))
        return network

    def on_a_subgraph(self) -> tuple[Subgraph, "Simulation"]:
        starts = self.random.permutation(np.flatnonzero(self.sensors))[:_SUBGRAPH_NODES]
        subgraph = Subgraph.around(self.structure, starts, _SUBGRAPH_NODES // 2, _SUBGRAPH_NODES)
        sensors = self.sensors[subgraph.nodes]
        return subgraph, Simulation(subgraph.structure, self.process, sensors, self.options)

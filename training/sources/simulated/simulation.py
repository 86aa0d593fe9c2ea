"""A graph with its sensors, and what there is to learn from the spreads that happen on it."""

from typing import Self

import numpy as np
import torch

from upriver.models.arrays import Mask
from upriver.models.data.spreads import Process
from upriver.models.graph.shifts import DENSE_NODES
from upriver.models.nn.sources.simulated.encoder import ArrivalEncoder, HeatEncoder, SpreadEncoder
from upriver.models.nn.sources.simulated.evidence import SpreadEvidence
from upriver.models.nn.sources.simulated.travel_times import TravelFits
from upriver.models.nn.structure import Structure
from upriver.training.core.fitting import rows_at_once
from upriver.training.core.rows import Rows
from upriver.training.sources.feed import Cases
from upriver.training.sources.simulated.arrivals import delay_covariance, travel_tables
from upriver.training.sources.simulated.learning import sampled_rows
from upriver.training.sources.simulated.simulator import Simulator
from upriver.training.sources.subgraph import Subgraph

_ENCODERS = {"heat": HeatEncoder, "arrivals": ArrivalEncoder}

# A larger graph has no tables of all pairs of nodes, and most of its rows come from a subgraph.
_SMALL_NODES = 512
# Hops that the estimators look along. Arrivals are seen at few nodes, and so from farther away.
_MOST_STEPS, _MOST_ARRIVAL_STEPS = 12, 24
_READINGS_AT_ONCE = 4_000_000


class Simulation:
    def __init__(
        self, structure: Structure, process: Process, sensors: Mask, random: np.random.Generator
    ) -> None:
        self.structure, self.sensors, self.random = structure, sensors, random
        self.process: Process = process
        self.simulator = Simulator(structure.graph, process, sensors, random)
        self.encoder = _ENCODERS.get(process, SpreadEncoder)(structure)
        self.encoder.ignored = torch.as_tensor(~sensors)
        self.is_large = len(structure) > (DENSE_NODES if process == "arrivals" else _SMALL_NODES)

    def draw(self, rows: int) -> Cases:
        readings, sources = self.simulator.draw(rows)
        return Cases([torch.as_tensor(readings)], torch.as_tensor(sources))

    def new_evidence(self) -> SpreadEvidence:
        most = _MOST_ARRIVAL_STEPS if self.process == "arrivals" else _MOST_STEPS
        steps = min(self.simulator.diameter + 1, most)
        evidence = SpreadEvidence(
            self.structure, process=self.process, steps=steps, tables=not self.is_large
        )
        if isinstance(fits := evidence.estimators[-1], TravelFits):
            weights = self.simulator.weights
            fits.travel, fits.steadiness = map(torch.as_tensor, travel_tables(weights, self.random))
            fits.covariance = torch.as_tensor(delay_covariance(weights))
        return evidence

    def rows_of(self, evidence: SpreadEvidence, cases: Cases) -> Rows:
        """The cases as the ranker learns from them."""
        (readings,), size = cases.inputs, rows_at_once(cases.sources)
        pieces = zip(readings.split(size), cases.sources.split(size), strict=True)
        return _joined([sampled_rows(evidence(self.encoder(x)), sources) for x, sources in pieces])

    def new_rows(self, evidence: SpreadEvidence, count: int) -> Rows:
        size = max(1, _READINGS_AT_ONCE // len(self.structure))
        sizes = (min(size, count - start) for start in range(0, count, size))
        return _joined([self.rows_of(evidence, self.draw(rows)) for rows in sizes])

    def on_a_subgraph(self, nodes: int) -> Self:
        starts = self.random.permutation(np.flatnonzero(self.sensors))[:nodes]
        subgraph = Subgraph.around(self.structure, starts, nodes // 2, nodes)
        sensors = self.sensors[subgraph.nodes]
        return type(self)(subgraph.structure, self.process, sensors, self.random)


def _joined(pieces: list[Rows]) -> Rows:
    return Rows(
        torch.cat([piece.inputs for piece in pieces]),
        torch.cat([piece.targets for piece in pieces]),
        torch.cat([piece.weights for piece in pieces]),
    )

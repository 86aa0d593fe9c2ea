"""Random spreads on a graph, broad enough in rate, time and form to hold the user's own."""

import numpy as np
from scipy.sparse import csgraph, csr_array

from upriver.models.arrays import Doubles, Floats, Mask
from upriver.models.data.spreads import NOT_REACHED, Process
from upriver.models.graph.graph import Graph
from upriver.models.graph.reach import Matrix, links
from upriver.models.nn.sources.walks import conductances
from upriver.training.sources.draws import LogUniform
from upriver.training.sources.simulated.arrivals import arrivals
from upriver.training.sources.simulated.batch import SpreadBatch
from upriver.training.sources.simulated.heat import as_sensed, heat, heat_priors, pure_noise
from upriver.training.sources.simulated.infection import cascade, sir
from upriver.training.sources.simulated.priors import ARRIVALS, SPREADS

_INFECTIONS = {"cascade": cascade, "sir": sir}
_ROWS_IN_A_BATCH = 32
_VALUES_AT_ONCE = 1 << 18
NORMAL_EVERY = 24
# Only heat has noise, which takes many forms.
_NOISE_EVERY = 8
_FEWEST_BATCHES = 32
_DIAMETER_SAMPLES = 8


class Simulator:
    """Arrays are `[nodes, rows]` inside, and each row draws its own rate, sources and noise."""

    def __init__(
        self, graph: Graph, process: Process, observed: Mask, random: np.random.Generator
    ) -> None:
        self._process, self._observed, self._random = process, observed, random
        self._directed = graph.directed
        self.weights = _with_mean_one(conductances(graph))
        starts = random.integers(len(graph), size=_DIAMETER_SAMPLES)
        hops = csgraph.shortest_path(links(graph), directed=False, unweighted=True, indices=starts)
        self.diameter = int(hops[np.isfinite(hops)].max())
        self._steps = np.clip(SPREADS.diameters * self.diameter, *SPREADS.longest)
        to_a_sensor = csgraph.dijkstra(
            links(graph), indices=np.flatnonzero(observed), min_only=True
        )
        farthest = len(graph) if process == "arrivals" else self._steps
        self._eligible = to_a_sensor <= farthest
        self._strengths = self.weights.sum(axis=0) + 1e-9
        has_traffic = process != "heat" and len(np.unique(self.weights.data)) > 1
        self._at_hubs = SPREADS.at_busy_nodes if has_traffic else SPREADS.at_hubs

    def draw(self, rows: int) -> tuple[Floats, Mask]:
        """Readings, NaN where unobserved, and their sources, each as `[rows, nodes]`.

        The first row, and at least one in `NORMAL_EVERY`, has no spread.
        """
        size = max(
            1,
            min(_ROWS_IN_A_BATCH, _VALUES_AT_ONCE // len(self._observed), rows // _FEWEST_BATCHES),
        )
        every = _NOISE_EVERY if self._process == "heat" else NORMAL_EVERY
        batches = np.split(np.arange(rows) % every > 0, range(size, rows, size))
        readings, sources = zip(*map(self._rows, batches), strict=True)
        return np.concatenate(readings, dtype=np.float32), np.concatenate(sources)

    def pure_noise(self, rows: int) -> Floats:
        values = pure_noise(self._batch(np.zeros(rows, np.bool_))).T
        return np.where(self._observed, values, np.nan).astype(np.float32)

    def _rows(self, incidents: Mask) -> tuple[Doubles, Mask]:
        batch = self._batch(incidents)
        if self._process == "arrivals":
            readings = arrivals(batch)
            noticed = (readings < NOT_REACHED).any(axis=0)
        else:
            readings, noticed = self._snapshots(batch)
        for row in np.flatnonzero(batch.flawed(SPREADS.off_the_graph)):
            shuffled = self._random.permutation(np.flatnonzero(self._observed))
            readings[self._observed, row] = readings[shuffled, row]
            if self._random.random() < SPREADS.wrong_graph:
                batch.sources[self._observed, row] = batch.sources[shuffled, row]
        return readings.T, (batch.sources & noticed).T

    def _snapshots(self, batch: SpreadBatch) -> tuple[Doubles, Mask]:
        priors = heat_priors(batch) if self._process == "heat" else None
        state = heat(batch, priors) if priors else _INFECTIONS[self._process](batch)
        seen = self._observed[:, None] & ~batch.share(SPREADS.gaps, SPREADS.largest_gap_share)
        seen &= ~batch.share(SPREADS.mostly_gaps, 1)
        peak = (state * seen).max(axis=0)
        noticed = peak > SPREADS.noticeable * state.max(axis=0)
        state = state * noticed / np.where(noticed, peak, 1)
        if priors:
            state = as_sensed(batch, priors, state)
        return np.where(seen, state, np.nan), noticed

    def _batch(self, incidents: Mask) -> SpreadBatch:
        """Rows that share their edge weights, their form of spreading and their duration."""
        random, weights = self._random, self.weights.copy()
        weights.data **= random.choice(SPREADS.weight_powers)
        flawless = random.random() < SPREADS.flawless
        if not flawless:
            senders = random.lognormal(0, random.choice(SPREADS.node_sigmas), weights.shape[0])
            errors = random.lognormal(0, random.choice(SPREADS.weight_sigmas), weights.nnz)
            weights.data *= errors * senders[weights.indices]
            if random.random() < SPREADS.missing_edges:
                weights = weights + self._missing_edges(weights)
            if self._process == "heat" and self._directed and random.random() < SPREADS.backflow:
                weights = weights + weights.T * SPREADS.backflow_share.draw_array(random, 1)[0]
        steps = int(LogUniform(1, self._steps + 1).draw_array(random, 1)[0])
        at_hubs = random.random() < self._at_hubs
        origins = np.where(self._eligible, self._strengths if at_hubs else 1.0, 0.0)
        origins /= origins.sum()
        return SpreadBatch(
            _with_mean_one(weights),
            self._sources(incidents, origins),
            origins,
            self._observed,
            steps,
            self._directed,
            flawless,
            random,
        )

    def _missing_edges(self, weights: Matrix) -> Matrix:
        random = self._random
        known = weights.nnz if self._directed else weights.nnz / 2
        count = int(known * SPREADS.missing_share.draw_array(random, 1)[0])
        ends = random.integers(weights.shape[0], size=(2, count))
        edges = csr_array((random.choice(weights.data, count), tuple(ends)), weights.shape)
        return edges if self._directed else csr_array(edges + edges.T)

    def _sources(self, incidents: Mask, origins: Doubles) -> Mask:
        random, nodes, rows = self._random, int(self._eligible.sum()), len(incidents)
        lower, upper = SPREADS.most_sources
        upper += nodes // SPREADS.nodes_for_an_extra_source
        most = max(lower, min(nodes // SPREADS.nodes_for_a_source, upper))
        chance = SPREADS.several
        if self._process == "arrivals":
            most, chance = lower, ARRIVALS.several
        several = LogUniform(2, most + 1).draw_array(random, rows).astype(int)
        counts = incidents * np.where(random.random(rows) < chance, several, 1)
        owners = np.arange(rows).repeat(counts)
        sources = np.zeros((len(self._observed), rows), np.bool_)
        sources[random.choice(len(origins), len(owners), p=origins), owners] = True
        return sources


def _with_mean_one(weights: Matrix) -> Matrix:
    weights = weights * (weights.nnz / (weights.sum() or 1))
    weights.eliminate_zeros()
    return weights

"""The synthetic experiments of the DCN poster, which the demo, tests and benchmarks share."""

from dataclasses import dataclass

import numpy as np

from upriver.models.arrays import Doubles, Floats, Indices
from upriver.models.graph.graph import Graph
from upriver.models.graph.reach import reach_of

_SHIFTS, _SOURCES, _POSSIBLE_SOURCES = 25, 5, 25


@dataclass(frozen=True)
class DiffusionSamples:
    inputs: Floats
    outputs: Floats
    clean_outputs: Floats


@dataclass(frozen=True)
class SourceSamples:
    signals: Floats
    sources: Indices


@dataclass(frozen=True)
class DagProcess:
    """A random DAG, and the true filter that spreads causes over it."""

    graph: Graph
    filter: Doubles

    @classmethod
    def random(
        cls, random: np.random.Generator, nodes: int = 100, edge_probability: float = 0.2
    ) -> "DagProcess":
        """The filter sums 25 shifts from the later half of the nodes, each times U(-1, 1)."""
        graph = random_dag(random, nodes, edge_probability)
        later = np.arange(nodes // 2, nodes)
        shifts = random.choice(later, min(_SHIFTS, len(later)), replace=False)
        response = reach_of(graph, shifts.tolist()) @ random.uniform(-1, 1, len(shifts))
        fourier = np.eye(nodes) - graph.adjacency().toarray()
        return cls(graph, np.linalg.solve(fourier, response[:, None] * fourier).astype(np.float64))

    def diffusion(
        self, random: np.random.Generator, count: int = 2_000, noise: float = 0.05
    ) -> DiffusionSamples:
        """Five sources of size 1/√5, drawn with replacement from the first 25 nodes."""
        inputs = np.zeros((count, len(self.graph)))
        chosen = random.integers(min(_POSSIBLE_SOURCES, len(self.graph)), size=(count, _SOURCES))
        np.put_along_axis(inputs, chosen, 1 / np.sqrt(_SOURCES), axis=1)
        outputs = _unit_rows(inputs @ self.filter.T)
        noisy = _with_noise(random, inputs, noise), _with_noise(random, outputs, noise)
        return DiffusionSamples(*noisy, outputs.astype(np.float32))

    def sources(
        self,
        random: np.random.Generator,
        count: int = 2_000,
        noise: float = 0.05,
        candidates: int = 20,
    ) -> SourceSamples:
        """One source of either sign among the first nodes, whose own readings are then zeroed.

        Its size does not matter, because each output is scaled to unit norm.
        """
        sources = random.integers(candidates, size=count)
        signs = random.choice([-1.0, 1.0], size=(count, 1))
        signals = _with_noise(random, _unit_rows(signs * self.filter.T[sources]), noise)
        signals[:, :candidates] = 0
        return SourceSamples(signals, sources)


def random_dag(random: np.random.Generator, nodes: int, edge_probability: float) -> Graph:
    """Weights are U(0.2, 1), then scaled so that those out of each node sum to 1."""
    targets, sources = np.tril(random.random((nodes, nodes)) < edge_probability, -1).nonzero()
    weights = random.uniform(0.2, 1, len(sources))
    weights /= np.bincount(sources, weights)[sources]
    return Graph(tuple(f"n{node}" for node in range(nodes)), sources, targets, weights)


def _unit_rows(signals: Doubles) -> Doubles:
    norms: Doubles = np.linalg.norm(signals, axis=1, keepdims=True)
    return signals / np.where(norms > 1e-12, norms, np.inf)


def _with_noise(random: np.random.Generator, signals: Doubles, power: float) -> Floats:
    """Add noise whose norm is √power times each row's."""
    sizes = np.sqrt(power) * np.linalg.norm(signals, axis=1, keepdims=True)
    noisy: Doubles = signals + sizes * _unit_rows(random.standard_normal(signals.shape))
    return noisy.astype(np.float32)

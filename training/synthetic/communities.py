"""The synthetic experiment of the AA-GCN poster: which community did a diffusion start in?"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from upriver.models.arrays import Doubles, Floats, Indices
from upriver.models.graph.graph import Graph
from upriver.training.synthetic.dag_process import SourceSamples

_STEPS = 25


@dataclass(frozen=True)
class CommunityProcess:
    """An undirected graph, and every signal `(A / λ_max)ᵗ δ` that its `sources` can give."""

    graph: Graph
    sources: Indices
    signals: Doubles
    """`[sources, steps, nodes]`."""

    @classmethod
    def random(cls, random: np.random.Generator, nodes: int = 100, communities: int = 5) -> Self:
        """A block model, with edge probability 0.8 inside a community and 0.2 across."""
        membership = np.arange(nodes) * communities // nodes
        probability = np.where(membership[:, None] == membership, 0.8, 0.2)
        later, earlier = np.tril(random.random((nodes, nodes)) < probability, -1).nonzero()
        names = tuple(f"n{node}" for node in range(nodes))
        graph = Graph(names, earlier, later, np.ones(len(later)), directed=False)
        return cls.on(graph, membership, random)

    @classmethod
    def on(cls, graph: Graph, membership: Indices, random: np.random.Generator) -> Self:
        """Draw one source from each community."""
        members = [np.flatnonzero(membership == community) for community in np.unique(membership)]
        sources = np.array([random.choice(nodes) for nodes in members])
        adjacency = graph.adjacency().toarray()
        shift = adjacency / np.linalg.eigvalsh(adjacency)[-1]
        steps = [np.eye(len(graph))[sources]]
        for _ in range(1, _STEPS):
            steps.append(steps[-1] @ shift)
        return cls(graph, sources, np.stack(steps, axis=1))

    def samples(
        self, random: np.random.Generator, count: int = 10_450, snr: float = np.inf
    ) -> SourceSamples:
        """`snr` is the variance of the signals over that of the noise, in decibels."""
        chosen = random.integers(len(self.sources), size=count)
        clean = self.signals[chosen, random.integers(_STEPS, size=count)]
        noisy = clean + np.sqrt(self._noise_variance(snr)) * random.standard_normal(clean.shape)
        return SourceSamples(noisy.astype(np.float32), self.sources[chosen])

    def likeliest_sources(self, readings: Floats, snr: float = np.inf) -> Indices:
        """The Bayes classifier, which knows every clean signal and the noise. None does better."""
        clean = self.signals.reshape(-1, len(self.graph))
        closeness = readings @ clean.T - np.square(clean).sum(axis=1) / 2
        by_step = closeness.reshape(len(readings), -1, _STEPS) / (self._noise_variance(snr) + 1e-20)
        log_likelihoods = np.logaddexp.reduce(by_step, axis=2)
        likeliest: Indices = self.sources[log_likelihoods.argmax(axis=1)]
        return likeliest

    def _noise_variance(self, snr: float) -> float:
        return float(self.signals.var() / 10 ** (snr / 10))

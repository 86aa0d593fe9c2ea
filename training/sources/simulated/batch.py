"""What the rows of one batch of simulated spreads share."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph, csr_array

from upriver.models.arrays import Doubles, Indices, Mask
from upriver.models.graph.reach import Matrix
from upriver.training.sources.draws import LogUniform


@dataclass(frozen=True)
class SpreadBatch:
    """Arrays are `[nodes, rows]`, or `[rows]` for what each row draws once."""

    weights: Matrix
    """Row i holds the edges into i, whose mean is about 1."""
    sources: Mask
    origins: Doubles
    """`[nodes]`: the chance that a source is at each."""
    sensors: Mask
    """`[nodes]`."""
    steps: int
    directed: bool
    flawless: bool
    random: np.random.Generator

    @property
    def rows(self) -> int:
        return len(self.sources.T)

    def happens(self, chance: float) -> Mask:
        return self.random.random(self.rows) < chance

    def flawed(self, chance: float) -> Mask:
        return self.happens(0 if self.flawless else chance)

    def draw(self, prior: LogUniform) -> Doubles:
        return prior.draw_array(self.random, self.rows)

    def share(self, chance: float, largest: float) -> Mask:
        """In rows with a flaw of this `chance`, marks a share of the nodes up to the `largest`."""
        shares = self.flawed(chance) * self.random.uniform(0, largest, self.rows)
        return self.random.random(self.sources.shape) < shares

    def move_sources(self, rows: Mask) -> None:
        """Give each of these rows one new source, in place of those that it had."""
        self.sources[:, rows] = False
        nodes = self.random.choice(len(self.origins), rows.sum(), p=self.origins)
        self.sources[nodes, rows] = True

    def paths(self, lengths: Doubles) -> tuple[Doubles, Indices]:
        """The distance from each row's nearest source, and the node before on the way, or below 0.

        There is a length for each of the `weights`.
        """
        into = csr_array((lengths, self.weights.indices, self.weights.indptr), self.weights.shape)
        edges, counts = into.T.tocsr(), self.sources.sum(axis=0)
        distances = np.full(self.sources.T.shape, np.inf)
        before = np.full(self.sources.T.shape, -1)
        starts = self.sources[:, counts == 1].argmax(axis=0)
        distances[counts == 1], before[counts == 1] = csgraph.dijkstra(
            edges, indices=starts, return_predecessors=True
        )
        for row in np.flatnonzero(counts > 1):
            distances[row], before[row], _ = csgraph.dijkstra(
                edges,
                indices=np.flatnonzero(self.sources[:, row]),
                return_predecessors=True,
                min_only=True,
            )
        return distances.T, before.T

    def travelled(self, factors: Doubles | float = 1.0) -> tuple[Doubles, Indices, Doubles]:
        """The `paths` on which a typical edge is `factors` long, and how far each row has come."""
        lengths = 1 / self.weights.data.clip(min=1e-6)
        lengths /= np.median(lengths) if len(lengths) else 1
        return *self.paths(factors * lengths), 1 + self.steps * self.random.random(self.rows)

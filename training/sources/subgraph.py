"""Learning on a small subgraph, whose weights then serve the whole graph.

Most of a large graph is quiet in any one incident, so a network whose weights all nodes share
learns far sooner there.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from upriver.models.arrays import Indices
from upriver.models.graph.subgraph import induced, neighbourhoods
from upriver.models.nn.structure import Structure


@dataclass(frozen=True)
class Subgraph:
    structure: Structure
    nodes: Indices
    """Their positions in the whole graph."""

    @classmethod
    def around(cls, whole: Structure, starts: Iterable[int], each: int, most: int) -> Self:
        """The `each` nodes nearest to one start after another, up to `most` in all."""
        nodes = neighbourhoods(whole.graph, starts, each, most)
        return cls(Structure(induced(whole.graph, nodes)), nodes)

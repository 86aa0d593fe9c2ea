"""The answer to "where did it start?"."""

from dataclasses import dataclass, fields

import numpy as np

from upriver.app.tasks.sources.findings import Finding
from upriver.models.arrays import Doubles, Floats, Indices, Mask
from upriver.models.notices import Noticed

FINDING_FIELDS = tuple(field.name for field in fields(Finding))


@dataclass(slots=True, eq=False)
class Sources(Noticed):
    nodes: tuple[str, ...]
    """The model's, and after them any services that are new since training."""
    probabilities: Floats
    """`[batch, nodes]`."""
    top: Indices
    """`[batch, top_k]`: positions in `nodes`, the likeliest first."""
    possible: Mask | None = None
    """`[batch, nodes]`: false for what `alerted` rules out, which ranks last with probability 0,
    and for all of a row that has no readings."""
    unusual: Mask | None = None
    """`[batch]`: whether the reading holds an incident at all, for models that can tell. It is
    masked for a row that has no readings."""
    source_set: Mask | None = None
    """`[batch, nodes]`: the nodes among which the source lies with 90% probability."""
    causes: Doubles | None = None
    """`[batch, nodes]`: the part of each node's change that is its own, NaN where unobserved."""
    paths: list[dict[str, list[str]]] | None = None
    """For each row, the way from each ranked source to the nearest alerted node."""
    incidents: list[str] | None = None
    """The name of each row's incident, where a table names them."""
    findings: list[dict[str, Finding]] | None = None
    """For each window, what gave each ranked source away."""
    evidence: Floats | None = None
    """`[batch, nodes, measurements]`: `log(1 + spreads)` that each series moved, from a local model
    that can tell."""
    scores: Doubles | Floats | None = None
    """`[batch, nodes]`: what nodes are ranked by, which still differs where probabilities are 0."""

    def ranking(self, row: int = 0) -> list[tuple[str, float]]:
        """The likeliest nodes with their probabilities, less those that `alerted` rules out."""
        nodes, probability = self.nodes, self.probabilities.item
        return [(nodes[node], probability(row, node)) for node in self.ranked(row)]

    def members(self, row: int = 0) -> list[str]:
        """The names in `source_set`, the likeliest first."""
        members = np.flatnonzero(() if self.source_set is None else self.source_set[row])
        scores = self.probabilities if self.scores is None else self.scores
        order = np.argsort(-scores[row, members], kind="stable")
        return [self.nodes[node] for node in members[order]]

    def ranked(self, row: int) -> list[int]:
        top = self.top[row]
        nodes: list[int] = (top if self.possible is None else top[self.possible[row, top]]).tolist()
        return nodes

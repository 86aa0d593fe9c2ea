"""The causal graph shift operators (GSOs) of a DAG, held as their factors.

Node k has the operator `T_k = W D_k B`. `B = I - A` turns a signal into its causes, `W = B⁻¹`
spreads causes into a signal, and the diagonal `D_k` keeps k and its ancestors.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from upriver.models.arrays import Doubles, Floats, Indices, Mask
from upriver.models.graph.graph import Graph

if TYPE_CHECKING:
    from scipy.sparse import coo_array

# Up to this size a graph is in the dense form, and may have `[nodes, nodes]` arrays.
DENSE_NODES = 1_000

# Signals keep four or more digits in float32 while no node gathers more than this many times
# what it would gather from a tree.
_LARGEST_GAIN = 10.0


@dataclass(frozen=True, eq=False)
class ShiftFactors:
    """Everything that is precomputed for the shift operators of one DAG."""

    weights: Doubles
    """The entries of `A`, edge for edge with the graph: its weights, or a stable scaling."""
    levels: Indices
    """The solve schedule: a node depends only on nodes of lower levels."""
    closure: Floats
    """`W`, `[nodes, nodes]`."""
    reach: Mask
    """`R`, `[nodes, nodes]`: column k is the diagonal of `D_k`."""


def factorise(graph: Graph) -> ShiftFactors:
    """Precompute the factors of a DAG. A cycle is an `InputError` that names it.

    >>> factorise(Graph.from_edges([("a", "b", 0.5), ("b", "c", 0.5)])).closure[2].tolist()
    [0.25, 0.5, 1.0]
    """
    from upriver.models.graph.order import levels
    from upriver.models.graph.reach import links, upstream_of

    schedule = levels(graph)
    stable = replace(graph, weights=_stable_weights(graph, schedule))
    parents = links(graph)
    return ShiftFactors(
        weights=stable.weights,
        levels=schedule,
        closure=spread(stable, schedule, np.eye(len(graph))).astype(np.float32),
        reach=np.stack([upstream_of(parents, node) for node in range(len(graph))], axis=1),
    )


def spread(graph: Graph, levels: Indices, causes: Doubles) -> Doubles:
    """`W causes`, by a sparse triangular solve. `causes` has one row for each node."""
    from scipy.sparse.linalg import spsolve_triangular

    order = np.argsort(levels, kind="stable")
    lower = -graph.adjacency()[order][:, order]
    signal = np.empty_like(causes)
    signal[order] = spsolve_triangular(lower, causes[order], unit_diagonal=True)
    return signal


def shift_operator(graph: Graph, factors: ShiftFactors, node: int) -> "coo_array[np.float32]":
    """Rebuild `T_node` from the factors."""
    from scipy.sparse import coo_array, eye_array

    kept = np.flatnonzero(factors.reach[:, node])
    causes = (eye_array(len(graph)) - replace(graph, weights=factors.weights).adjacency()).tocsr()
    operator = factors.closure[:, kept] @ causes[kept]
    # Most terms cancel exactly in theory, and leave rounding noise in practice.
    operator[np.abs(operator) < 1e-6 * np.abs(factors.closure).max()] = 0
    return coo_array(operator.astype(np.float32))


def _stable_weights(graph: Graph, levels: Indices) -> Doubles:
    """The graph's own weights where they are safe, or else scaled so that no node amplifies.

    Path counts explode on a dense unweighted DAG, and `W` would overflow. Dividing the weights
    into each node by their absolute sum, where that exceeds 1, bounds `W` and keeps the signs.
    """
    sizes = np.abs(graph.weights)
    gathered = spread(replace(graph, weights=sizes), levels, np.ones(len(graph)))
    if gathered.max() <= _LARGEST_GAIN * len(graph):
        return graph.weights
    incoming = np.bincount(graph.targets, sizes, minlength=len(graph))
    return graph.weights / np.maximum(incoming, 1.0)[graph.targets]

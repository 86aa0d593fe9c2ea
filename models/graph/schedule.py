"""Applying `W = (I - A)⁻¹` to a large DAG as a short series of sparse products.

Solving level by level takes one step for each level, which is too many on a deep graph. So thin
levels are merged in pairs. With `E` the edges inside the pairs, `x = c + A x` is the same as

    x = (c + E c) + (A - E + E A) x

in which a node inherits the parents of its parents in the pair, and so need not wait for them.
Nodes left without children are set aside, to be filled in at the end. Each such round halves a
chain or a river, and rounds go on while the steps saved outweigh the edges added.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from upriver.models.arrays import Indices, Mask
from upriver.models.graph.reach import Matrix
from upriver.models.graph.shifts import NEGLIGIBLE

# The fixed cost of a step, as the number of edges that take as long.
STEP_COST = 800


@dataclass(frozen=True, eq=False)
class Schedule:
    """For each `step` in turn, `x[rows[step]] = matrix[step] @ x`."""

    matrix: "csr_array[Any]"
    rows: Indices | None
    """None for a plain product, whose one step is the whole answer."""
    steps: list[slice]


def product_schedule(matrix: Matrix) -> Schedule:
    return Schedule(matrix, None, [slice(0, matrix.shape[0])])


def solve_schedule(adjacency: Matrix, levels: Indices) -> Schedule:
    """The steps that turn causes `x` into `W x`, in place.

    >>> chain = csr_array(eye_array(1024, k=-1))
    >>> len(solve_schedule(chain, np.arange(1024)).steps)
    18
    """
    at_once = np.zeros_like(levels)
    before, after = [], []
    while (merged := _levels_to_merge(adjacency, levels)).any():
        levels = levels - merged.cumsum()[levels]
        children, parents = adjacency.tocoo().coords
        inside, between = _split(adjacency, levels[children] == levels[parents])
        adjacency = csr_array(between + inside @ adjacency)
        _, adjacency = _split(adjacency, np.abs(adjacency.data) < NEGLIGIBLE)
        childless = np.bincount(adjacency.indices, minlength=len(levels)) == 0
        set_aside, adjacency = _split(adjacency, childless.repeat(np.diff(adjacency.indptr)))
        before.append((inside, at_once))
        after.append((set_aside, at_once))
    return _join([*before, (adjacency, levels), *reversed(after)])


def _levels_to_merge(adjacency: Matrix, levels: Indices) -> Mask:
    """The odd levels that are cheap to merge with the level before, if a round is worthwhile."""
    children, parents = adjacency.tocoo().coords
    adjacent = parents[levels[children] == levels[parents] + 1]
    inherited = np.diff(adjacency.indptr)[adjacent]
    added = np.bincount(levels[adjacent] + 1, inherited + 1, minlength=levels.max() + 1)
    merged: Mask = (added < STEP_COST) & (np.arange(len(added)) % 2 == 1)
    # A round adds two steps of its own, and planning it visits every edge.
    merged &= (merged.sum() - 2) * STEP_COST > adjacency.nnz / 10
    return merged


def _split(matrix: Matrix, chosen: Mask) -> tuple[Matrix, Matrix]:
    """The chosen entries, and the others."""
    selected = matrix.copy()
    selected.data *= chosen
    selected.eliminate_zeros()
    return selected, csr_array(matrix - selected)


def _join(stages: list[tuple[Matrix, Indices]]) -> Schedule:
    """Each stage adds `edges @ x` to `x`, in one step for each of its levels."""
    identity = csr_array(eye_array(stages[0][0].shape[0]))
    rows, blocks, sizes = [], [], []
    for edges, levels in stages:
        changed = np.flatnonzero(np.diff(edges.indptr))
        changed = changed[np.argsort(levels[changed], kind="stable")]
        rows.append(changed)
        blocks.append(identity[changed] + edges[changed])
        sizes.append(np.unique(levels[changed], return_counts=True)[1])
    bounds = [0, *np.concatenate(sizes).cumsum().tolist()]
    steps = [slice(start, stop) for start, stop in pairwise(bounds)]
    return Schedule(csr_array(vstack(blocks)), np.concatenate(rows), steps)

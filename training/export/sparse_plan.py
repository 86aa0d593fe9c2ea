"""A sparse schedule, rearranged for the few operators that ONNX Runtime runs fast.

It can gather rows from anywhere, but can write in place only to rows that lie together. So the
input fills the first slots of a longer array, a slot of zeros follows, and every result takes the
next free slot.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array

from upriver.models.arrays import Floats, Indices
from upriver.models.graph.reach import Matrix
from upriver.models.graph.schedule import Schedule, product_schedule

Slots = NDArray[np.int32]

# A chunk this size stays in the processor's cache, with 32 features.
_CHUNK_ENTRIES = 8192
# Chunks grow beyond that on a huge graph, because each one makes the network slower to load.
_MOST_FULL_CHUNKS = 256
# The fixed cost of a chunk, as the number of entries that take as long.
_CHUNK_COST = 300


@dataclass(frozen=True)
class Chunk:
    """Rows of the result: `slots[copied] + Σ_d weights[d] · slots[sources[d]]`."""

    copied: Slots | None
    sources: Slots
    """`[degree, rows]`"""
    weights: Floats
    """`[degree, rows]`, or `[degree]` if the rows share them. Only then is the zero slot read."""

    @property
    def rows(self) -> int:
        return int(self.sources.shape[1])


@dataclass(frozen=True)
class SlotPlan:
    inputs: int
    chunks: list[Chunk]
    answer: Slots | None
    """The slot of each row of the result. None if that is just the chunks, which need no slots."""
    is_subtracted: bool = False
    """Whether those rows are then taken from the input's."""


def plan_slots(schedule: Schedule) -> SlotPlan:
    """`B x` is planned as `x - A x`, so that no row has to gather itself."""
    results, inputs = schedule.matrix.shape
    if schedule.rows is None and results == inputs and (schedule.matrix.diagonal() == 1).all():
        adjacency = csr_array(eye_array(inputs, dtype=np.float32) - schedule.matrix)
        return replace(_planned(product_schedule(adjacency)), is_subtracted=True)
    return _planned(schedule)


def _planned(schedule: Schedule) -> SlotPlan:
    matrix, rows = schedule.matrix, schedule.rows
    inputs = matrix.shape[1]
    degrees = np.diff(matrix.indptr)
    most_entries = max(_CHUNK_ENTRIES, matrix.nnz // _MOST_FULL_CHUNKS)
    latest = answer = np.arange(inputs, dtype=np.int32)
    needs_sum = np.ones(len(degrees), np.bool_)
    if rows is None:
        rows, answer = np.arange(len(degrees)), _slots_at_hand(matrix)
        needs_sum = answer < 0
        # Padding every row to the widest can cost less than putting the rows back in order.
        padded = len(rows) * degrees.max()
        if 0 < padded < degrees[needs_sum].sum() + len(rows):
            pieces = np.array_split(rows, min(1 + padded // most_entries, len(rows)))
            return SlotPlan(inputs, [_chunk(matrix, piece, latest) for piece in pieces], None)
    chunks, free = [], inputs + 1
    for step in schedule.steps:
        order = step.start + np.flatnonzero(needs_sum[step])
        order = order[np.argsort(-degrees[order], kind="stable")]
        for run in _similar_runs(degrees[order], most_entries):
            chunks.append(_chunk(matrix, order[run], latest))
        answer[rows[order]] = free + np.arange(len(order))
        free += len(order)
    return SlotPlan(inputs, chunks, answer)


def _slots_at_hand(matrix: Matrix) -> Slots:
    """Where each row of a product is already, if it is zero or a row of the input; or else -1."""
    degrees = np.diff(matrix.indptr)
    slots: Slots = np.where(degrees == 0, matrix.shape[1], -1).astype(np.int32)
    (single,) = (degrees == 1).nonzero()
    entries = matrix.indptr[single]
    slots[single] = np.where(matrix.data[entries] == 1, matrix.indices[entries], -1)
    return slots


def _similar_runs(degrees: NDArray[np.integer], most_entries: int) -> Iterator[slice]:
    """Cut falling degrees into runs, where padding would cost more than starting another."""
    start = 0
    while start < len(degrees):
        widest = degrees[start]
        padding = np.cumsum(widest - degrees[start : start + max(1, most_entries // widest)])
        stop = start + int(np.searchsorted(padding, _CHUNK_COST, side="right"))
        yield slice(start, stop)
        start = stop


def _chunk(matrix: Matrix, rows: Indices, latest: Slots) -> Chunk:
    """The rows, padded to the degree of the widest."""
    starts, stops = matrix.indptr[rows], matrix.indptr[rows + 1]
    entries = starts + np.arange(max(1, (stops - starts).max()))[:, None]
    real = entries < stops
    sources: Slots = np.zeros(real.shape, np.int32)
    weights: Floats = np.zeros(real.shape, np.float32)
    sources[real], weights[real] = latest[matrix.indices[entries[real]]], matrix.data[entries[real]]
    # Most rows read themselves with weight 1, which needs no multiplication. Padding stays last.
    ones_first = np.argsort(weights != 1, axis=0, kind="stable")
    sources = np.take_along_axis(sources, ones_first, axis=0)
    weights = np.take_along_axis(weights, ones_first, axis=0)
    of_widest = weights[:, (stops - starts).argmax()]
    if (weights == of_widest[:, None])[real].all():
        return Chunk(None, np.where(real, sources, np.int32(len(latest))), of_widest)
    if (weights[0] == 1).all():
        return Chunk(sources[0], sources[1:], weights[1:])
    return Chunk(None, sources, weights)

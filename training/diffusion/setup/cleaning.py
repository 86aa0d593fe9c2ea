"""Taking the wild cells out of a training table."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from upriver.models.arrays import Floats, Indices, Mask
from upriver.models.errors import quoted
from upriver.models.examples import Examples
from upriver.models.notices import NoticeLog
from upriver.training.diffusion.setup.wild_cells import mended, wild_cells

log = NoticeLog(__name__)

# The cells of a row are compared this many nodes at a time, which keeps the work linear.
_NODES_AT_ONCE = 64
_MOST_NAMED = 5


def without_wild_cells(examples: Examples, nodes: tuple[str, ...]) -> Examples:
    """Each measurement is judged apart, the predicted one together with the answers.

    A wild answer becomes a gap. A wild input is filled, or the model would start to accept gaps.
    """
    windows, predicted = examples.windows, examples.measurement
    inputs = examples.inputs[:, :, None] if windows is None else windows.values
    rows = np.arange(len(inputs)) if windows is None else windows.rows
    wild_inputs = np.zeros(inputs.shape, np.bool_)
    wild_answers = np.zeros(examples.answers.shape, np.bool_)
    blocks = np.array_split(np.arange(len(nodes)), math.ceil(len(nodes) / _NODES_AT_ONCE))
    for block, measurement in product(blocks, range(inputs.shape[2])):
        answers = np.full((len(inputs), len(block)), np.nan, np.float32)
        if measurement == predicted:
            answers[rows] = examples.answers[:, block]
        wild = wild_cells(np.hstack([inputs[:, block, measurement], answers]))
        wild_inputs[:, block, measurement] = wild[:, : len(block)]
        wild_answers[:, block] |= wild[rows, len(block) :]
    if not (wild_inputs.any() or wild_answers.any()):
        return examples

    named = _named(examples, nodes, examples.answers, wild_answers, rows)
    named += _named(examples, nodes, inputs, wild_inputs, np.arange(len(inputs)))
    log.warning(
        "Left out %s reading(s), each far from its node's others and from the rest of its row: %s.",
        f"{wild_inputs.sum() + wild_answers.sum():,}",
        "; ".join(named[:_MOST_NAMED]),
    )
    cleaned = inputs.copy()
    for block, measurement in product(blocks, range(inputs.shape[2])):
        cells = np.s_[:, block, measurement]
        cleaned[cells] = mended(inputs[cells], wild_inputs[cells])
    return replace(
        examples,
        inputs=cleaned[rows, :, predicted],
        answers=np.where(wild_answers, np.float32(np.nan), examples.answers),
        windows=None if windows is None else windows.with_values(cleaned),
    )


def _named(
    examples: Examples, nodes: tuple[str, ...], values: Floats, wild: Mask, rows: Indices
) -> list[str]:
    """The first `wild` cells of `values`, whose rows are these `rows` of the table."""
    assert examples.row_names is not None
    named = []
    for cell in np.argwhere(wild)[:_MOST_NAMED]:
        row = examples.row_names[int(rows[cell[0]])]
        where = f"the row of {quoted(row)}" if isinstance(row, str) else f"row {row}"
        named.append(f"{values[tuple(cell)]:.6g} at {quoted(nodes[cell[1]])} in {where}")
    return named

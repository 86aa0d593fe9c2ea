"""Taking the wild cells out of a training table."""

from dataclasses import replace
from itertools import product

import numpy as np

from upriver.models.examples import Examples
from upriver.training.core.cleaning import name_cells, node_blocks, report_wild_cells
from upriver.training.core.wild_cells import mended, wild_cells


def without_wild_cells(examples: Examples, nodes: tuple[str, ...]) -> Examples:
    """Each measurement is judged apart, the predicted one together with the answers.

    A wild answer becomes a gap. A wild input is filled, or the model would start to accept gaps.
    """
    windows, predicted = examples.windows, examples.measurement
    inputs = examples.inputs[:, :, None] if windows is None else windows.values
    rows = np.arange(len(inputs)) if windows is None else windows.rows
    wild_inputs = np.zeros(inputs.shape, np.bool_)
    wild_answers = np.zeros(examples.answers.shape, np.bool_)
    blocks = node_blocks(len(nodes))
    for block, measurement in product(blocks, range(inputs.shape[2])):
        answers = np.full((len(inputs), len(block)), np.nan, np.float32)
        if measurement == predicted:
            answers[rows] = examples.answers[:, block]
        wild = wild_cells(np.hstack([inputs[:, block, measurement], answers]))
        wild_inputs[:, block, measurement] = wild[:, : len(block)]
        wild_answers[:, block] |= wild[rows, len(block) :]
    if not (wild_inputs.any() or wild_answers.any()):
        return examples

    names = examples.row_names
    assert names is not None
    named = name_cells(examples.answers, wild_answers, names.gather(rows), nodes)
    named += name_cells(inputs, wild_inputs, names, nodes)
    report_wild_cells(int(wild_inputs.sum() + wild_answers.sum()), named)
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

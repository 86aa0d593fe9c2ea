"""Taking the wild cells out of a history. A single one would set its node's scale."""

from collections.abc import Collection
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from upriver.models.arrays import Floats, Mask
from upriver.models.data.forecasts import carried_forward
from upriver.models.data.readings import Readings
from upriver.models.data.statistics import median
from upriver.training.core.cleaning import name_cells, node_blocks, report_wild_cells
from upriver.training.core.wild_cells import wild_cells

# The readings around a wild one differ by at most this share of their distance from it.
_AFTERMATH = 0.2
# A common spike is the third largest of all nodes', or one further down per thousand cells.
_COMMON_RANK, _CELLS_PER_RANK = 3, 1_000
_TIMES_THE_COMMON = 3.0


def without_glitches(readings: Readings, drivers: Collection[int], rows: pl.Series) -> Readings:
    """A wild cell that leaves no trace in the next reading becomes a gap.

    A storm at one gauge takes time to drain away, and so stays. So do all values of the `drivers`,
    such as the rain behind it. `readings` are in time order, and `rows` name them.
    """
    values = readings.values
    judged = [index for index in range(values.shape[2]) if index not in drivers]
    glitches = np.zeros(values.shape, np.bool_)
    for block, measurement in product(node_blocks(values.shape[1]), judged):
        series = values[:, block, measurement]
        if (wild := wild_cells(series)).any():
            glitches[:, block, measurement] = wild & _outstanding_spikes(series)
    if not glitches.any():
        return readings
    report_wild_cells(int(glitches.sum()), name_cells(values, glitches, rows, readings.nodes))
    return replace(readings, values=np.where(glitches, np.float32(np.nan), values))


def _outstanding_spikes(series: Floats) -> Mask:
    """Of `[rows, nodes]`. Where spikes of a like size are common, they are part of the series."""
    before, after = np.full((2, *series.shape), np.nan)
    before[1:], after[:-1] = carried_forward(series)[:-1], carried_forward(series[::-1])[-2::-1]
    jumps = np.abs(series - np.where(np.isnan(before), after, before))
    # Nothing shows a trace of a node's first or last reading.
    leaves_a_trace = np.abs(after - before) > _AFTERMATH * jumps
    typical = median(np.where(jumps > 0, jumps, np.nan))
    sizes = np.nan_to_num(np.where(leaves_a_trace, 0, jumps / typical))
    rank = min(_COMMON_RANK + sizes.size // _CELLS_PER_RANK, sizes.size)
    common = np.partition(sizes, -rank, axis=None)[-rank]
    return np.asarray(sizes > _TIMES_THE_COMMON * common)

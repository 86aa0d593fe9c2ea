"""Readings of a long table that fall in the same cell: one node, measurement and observation."""

import numpy as np
import polars as pl

from upriver.models.arrays import Doubles, Indices, Mask
from upriver.models.errors import listing, quoted
from upriver.models.io.columns.kinds import holds_text
from upriver.models.io.columns.titles import is_identifier, is_unit_title
from upriver.models.io.names import folded
from upriver.models.io.options import NeedsOptionError, Period
from upriver.models.io.raw_table import RawTable
from upriver.models.io.tables.long.columns import LongColumns
from upriver.models.io.tables.long.observations import Observations


def cell_means(
    raw: RawTable, columns: list[int], readings: Doubles, cells: Indices, period: Period | None
) -> tuple[Indices, Doubles]:
    """Each cell's first row, and the mean of its readings. Only within a period may they differ."""
    if np.bincount(cells).max(initial=0) <= 1:
        return np.arange(len(cells)), readings
    _, firsts, groups = np.unique(cells, return_index=True, return_inverse=True)
    means = np.empty((len(firsts), len(columns)))
    for index, values in enumerate(readings.T):
        counts = np.bincount(groups, ~np.isnan(values))
        sums = np.bincount(groups, np.nan_to_num(values))
        means[:, index] = sums / np.where(counts, counts, np.nan)
    clashes = ~np.isnan(readings) & ~np.isclose(means[groups], readings, rtol=1e-12, atol=0)
    if not period and clashes.any():
        row, column = divmod(int(clashes.argmax()), len(columns))
        row = np.flatnonzero(groups == groups[row])[1]
        raise NeedsOptionError(
            raw.error(row, columns[column], "this node already has a reading for this time"),
            "Remove one, name a finer `time_column` or a `measurement_column`, or average them "
            "with `period`",
        )
    return firsts, means


def refuse_mixed_measurements(
    raw: RawTable, columns: LongColumns, observations: Observations, read: Mask, cells: Indices
) -> None:
    """A column with an unusual title may name measurements, which must not be averaged together.

    It shows in units that differ, or in words that tell apart the readings of one node and moment.
    """
    assert observations.times
    moments = observations.times.moments().filter(read)
    samples = pl.DataFrame({"cell": cells, "moment": moments})
    repeated = samples.is_duplicated().sum() > len(samples) / 2
    for column in sorted(set(columns.rest) - set(observations.times.columns)):
        title, text = raw.header[column], folded(raw.text(column)).filter(read)
        if column in observations.keys or is_identifier(title) or not holds_text(text):
            continue
        if is_unit_title(title):
            units = pl.DataFrame({"cell": cells, "unit": text}).filter(text != "").unique()
            mixed = units["cell"].is_duplicated().any()
        else:
            apart = samples.with_columns(text.alias("text")).is_unique().all()
            mixed = repeated and apart and text.n_unique() <= len(text) / 2
        if mixed:
            examples = raw.text(column).filter(read).unique(maintain_order=True).to_list()
            raise NeedsOptionError(
                f"{raw.name}: `period` would average readings whose {quoted(title)} differs, as in "
                f"{listing(examples, 3)}",
                "Give the column that names the measurements as `measurement_column`, or, if they "
                f"are all one measurement, remove {quoted(title)}",
            )

"""Finding readings that cannot be right, such as -9999 or a number that lost its decimal point.

A flood is extreme too, but it shows at several nodes. So a cell is wild only if it is far from
what the rest of its row predicts, far more so than its column's other cells, and alone in that.
"""

import math
import warnings

import numpy as np

from upriver.models.arrays import Doubles, Floats, Mask

_FEWEST_READINGS = 10
_ROWS_AT_ONCE = 10_000
_FOLDS = 3
_SHRINKAGE = 0.02
# A column's largest ordinary miss is its third largest, or one further down per thousand rows.
_ORDINARY_RANK, _ROWS_PER_RANK = 3, 1_000
_TIMES_THE_ORDINARY = 3.0
_LEAST_DEVIATIONS = 2.0
_UNEXPLAINED_SHARE = 0.6
# With the wild cell mended, the row's other misses must be this small against their limits, or
# else this share of the wild one.
_ORDINARY, _ORDINARY_SHARE = 0.7, 0.2
# The rest of a row shows an event too if its Mahalanobis distance is this many times the largest
# ordinary one, and this share of what the suspect cell adds.
_EVENT, _EVENT_SHARE = 1.5, 0.05
_KNEE = 0.05


def wild_cells(table: Floats) -> Mask:
    """Which cells of `[rows, columns]` are wild. Time grows with the square of the columns."""
    if len(table) > _ROWS_AT_ONCE:
        pieces = np.array_split(table, math.ceil(len(table) / _ROWS_AT_ONCE))
        return np.concatenate([wild_cells(piece) for piece in pieces])
    wild = np.zeros(table.shape, np.bool_)
    judged = np.isfinite(table).sum(axis=0) >= _FEWEST_READINGS
    if not judged.any():
        return wild
    values = table[:, judged].astype(np.float64)
    bursts = _in_rare_bursts(values)
    found = _on_one_scale(values) & ~bursts
    # A reading a tenth of its true size stands out only on a log scale.
    values[found] = np.nan
    positive = (values < 0).sum(axis=0) < _ORDINARY_RANK
    if positive.any():
        knees = _KNEE * np.nanmean(np.abs(values), axis=0)
        logarithms = np.arcsinh(values / np.where(knees > 0, knees, 1))
        found |= _on_one_scale(np.where(positive, logarithms, values)) & positive & ~bursts
    wild[:, judged] = found
    return wild


def mended(table: Floats, wild: Mask) -> Floats:
    """The table, with what the rest of its row predicts in place of each `wild` cell."""
    if not wild.any():
        return table
    values = np.where(wild, np.nan, table.astype(np.float64))
    with warnings.catch_warnings(action="ignore"):  # of columns with no reading
        centre, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        standard = np.nan_to_num((values - centre) / spread)
        expected = centre - spread * (standard @ _miss_map(_precision(standard)))
        expected = expected.clip(np.nanmin(values, axis=0), np.nanmax(values, axis=0))
    return np.where(wild, expected, table).astype(np.float32)


def _in_rare_bursts(values: Doubles) -> Mask:
    """Bursts in columns that seldom leave their level, and cells of a like size in those rows.

    Such a column has too few bursts to show how large they get, so the whole table stands in.
    """
    sizes = np.nan_to_num(np.abs(values - np.nanmedian(values, axis=0)))
    rare = np.count_nonzero(sizes, axis=0) < np.minimum(_FEWEST_READINGS, len(values) / 4)
    plausible = sizes <= _TIMES_THE_ORDINARY * _largest(sizes, _ORDINARY_RANK).max()
    burst = np.where(rare & plausible, sizes, 0).max(axis=1, keepdims=True)
    alike: Mask = sizes < _TIMES_THE_ORDINARY * burst
    return alike


def _on_one_scale(values: Doubles) -> Mask:
    rank = _ORDINARY_RANK + len(values) // _ROWS_PER_RANK
    gaps = np.isnan(values)
    # What is ordinary is learned from clipped readings, which a wild one cannot move.
    tame = values.clip(-_largest(-values, rank), _largest(values, rank))
    with warnings.catch_warnings(action="ignore"):  # of columns with too few readings for `rank`
        centre, spread = np.nanmean(tame, axis=0), np.nanstd(tame, axis=0)
    varies = spread > 1e-6 * np.abs(centre)
    spread = np.where(varies, spread, np.inf)
    standard, tame = (np.nan_to_num((each - centre) / spread) for each in (values, tame))

    fold = np.arange(len(values)) % _FOLDS
    precisions = [_precision(tame[fold != each]) for each in range(_FOLDS)]
    maps = [_miss_map(precision) for precision in precisions]
    misses, own_misses = np.empty_like(standard), np.empty_like(standard)
    for each, miss_map in enumerate(maps):
        misses[fold == each] = standard[fold == each] @ miss_map
        own_misses[fold == each] = tame[fold == each] @ miss_map
    weights = np.array([precision.diagonal() for precision in precisions])[fold]
    squared_distances = (standard * misses * weights).sum(axis=1)
    ordinary_distance = np.sqrt(
        np.partition((tame * own_misses * weights).sum(axis=1), -rank)[-rank]
    )
    own_misses += standard - tame
    largest_ordinary = _largest(np.where(gaps, 0, np.abs(own_misses)), rank)
    limit = np.maximum(_TIMES_THE_ORDINARY * largest_ordinary, _LEAST_DEVIATIONS)

    wild = np.zeros(values.shape, np.bool_)
    suspects = (np.abs(own_misses) > limit) & (np.abs(standard) > _LEAST_DEVIATIONS) & ~gaps
    unexplained = np.abs(misses) > np.maximum(limit, _UNEXPLAINED_SHARE * np.abs(standard))
    for row, column in np.argwhere(suspects & unexplained):
        miss = misses[row, column]
        others = np.abs(misses[row] - miss * maps[fold[row]][column]) / limit
        ordinary = max(_ORDINARY, _ORDINARY_SHARE * abs(miss) / limit[column])
        # Neighbours that rise together explain each other, so the rest is also judged as a whole.
        added = abs(miss) * np.sqrt(weights[row, column])
        rest = np.sqrt(max(squared_distances[row] - added**2, 0))
        is_event = rest > max(_EVENT * ordinary_distance, _EVENT_SHARE * added)
        wild[row, column] = others[~gaps[row]].max() <= ordinary and not is_event
    return wild


def _precision(standard: Doubles) -> Doubles:
    rows, columns = standard.shape
    covariance = standard.T @ standard / rows
    return np.linalg.inv(covariance + (_SHRINKAGE + columns / rows / 4) * np.eye(columns))


def _miss_map(precision: Doubles) -> Doubles:
    """`row @ map` is each cell less what a ridge regression on the others predicts."""
    miss_map: Doubles = precision / precision.diagonal()
    return miss_map


def _largest(values: Doubles, rank: int) -> Doubles:
    """Each column's value of that rank from the top, leaving out NaN."""
    parted = np.partition(np.where(np.isnan(values), -np.inf, values), -rank, axis=0)
    largest: Doubles = parted[-rank]
    return largest

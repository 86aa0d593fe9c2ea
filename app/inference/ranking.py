"""The largest few values of each row."""

import numpy as np

from upriver.models.arrays import Doubles, Floats, Indices, Mask

_SORTED_WHOLE_UP_TO = 512


def largest(scores: Floats | Doubles, count: int) -> Indices:
    """The positions of each row's `count` largest scores, in descending order."""
    if scores.shape[1] <= max(count, _SORTED_WHOLE_UP_TO):
        return (-scores).argsort(kind="stable")[:, :count]
    chosen = np.sort((-scores).argpartition(count)[:, :count])
    rows = np.arange(len(scores))[:, None]
    return chosen[rows, largest(scores[rows, chosen], count)]


def holding_share(values: Floats, share: float) -> Mask:
    """The fewest largest values of each row that hold this share of its sum, and any that tie.

    >>> holding_share(np.array([[0.05, 0.8, 0.15]], np.float32), 0.9).tolist()
    [[False, True, True]]
    """
    ordered = -np.sort(-values)
    sums = ordered.cumsum(axis=1, dtype=np.float64)
    last = (sums < share * sums[:, -1:]).sum(axis=1, keepdims=True)
    held: Mask = values >= np.take_along_axis(ordered, last, axis=1)
    return held

"""A source that stopped reporting is an incident, even where no other node reacts."""

import numpy as np

from upriver.app.tasks.sources.observed import Observed
from upriver.models.arrays import Mask
from upriver.models.bundle.manifest import Manifest

_FEWEST_ROWS = 3
_MAJORITY = 0.5


def silent_measurement(manifest: Manifest, observed: Observed, row: int, node: int) -> int | None:
    """For a node with no reading in this window: one that it normally reports, and others did."""
    window = observed.readings[row]
    if window.ndim != 3 or node >= window.shape[1] or not np.isnan(window[:, node]).all():
        return None
    heard, usual = ~np.isnan(window), _usually_heard(manifest, observed, row)
    others = np.delete(usual, node, axis=0).sum(axis=0)
    # A request about a few nodes leaves the rest out, so most of the others must report.
    due_rows = ((heard & usual).sum(axis=1) > _MAJORITY * others).sum(axis=0)
    missed = np.where(usual[node], due_rows, 0)
    return int(missed.argmax()) if missed.max() >= _FEWEST_ROWS else None


def _usually_heard(manifest: Manifest, observed: Observed, row: int) -> Mask:
    """`[nodes, measurements]`: in most rows of the baseline or, without one, in the history."""
    shape = observed.readings.shape[2:]
    if observed.baseline is not None:
        heard = ~np.isnan(observed.baseline[row % len(observed.baseline)])
        if heard.any():
            return np.asarray(heard.sum(axis=0) > _MAJORITY * heard.any(axis=1).sum(axis=0))
    if manifest.ranges is None:
        return np.zeros(shape, np.bool_)
    return ~np.isnan(np.array(manifest.ranges.low, np.float64)).reshape(shape)

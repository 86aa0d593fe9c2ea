"""A window with no baseline, which is also compared with its own first rows.

History may be so stale that all sorts of readings differ from it. The first rows are not stale, but
the fault may have begun before them. So the network is asked both ways, and the second answer
counts as far as it finds an incident.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from upriver.app.tasks.sources.change_points import FIRST_PART
from upriver.app.tasks.sources.upstream import softmax
from upriver.models.arrays import Floats, Indices, Mask

_LARGEST_WEIGHT = 0.5


@dataclass(frozen=True)
class OwnBaselines:
    rows: Indices
    """Those of the batch that are asked about twice."""
    is_early: Mask
    """`[rows, time, 1, measurements]`: each measurement has time steps of its own."""

    @classmethod
    def of(cls, inputs: dict[str, Floats]) -> Self | None:
        """None if every window has a baseline, or is too short."""
        if "window" not in inputs or "baseline" not in inputs:
            return None
        if inputs["window"].shape[1] < FIRST_PART:
            return None
        rows = np.flatnonzero(np.isnan(inputs["baseline"]).all(axis=(1, 2, 3)))
        reported = ~np.isnan(inputs["window"][rows]).all(axis=2, keepdims=True)
        steps = reported.cumsum(axis=1)
        is_early = reported & (steps <= steps[:, -1:] // FIRST_PART)
        usable = is_early.any(axis=(1, 2, 3))
        return cls(rows[usable], is_early[usable]) if usable.any() else None

    def with_copies(self, inputs: dict[str, Floats]) -> dict[str, Floats]:
        window, baseline = inputs["window"][self.rows], inputs["baseline"]
        length = max(self.is_early.nonzero()[1].max() + 1, baseline.shape[1])
        copies = {name: values[self.rows] for name, values in inputs.items()}
        copies["window"] = np.where(self.is_early, np.float32(np.nan), window)
        early = np.where(self.is_early, window, np.float32(np.nan))[:, :length]
        copies["baseline"] = _padded(early, length)
        inputs = inputs | {"baseline": _padded(baseline, length)}
        return {name: np.concatenate([inputs[name], copies[name]]) for name in inputs}

    def merged(self, outputs: dict[str, Floats], multiple_sources: bool) -> dict[str, Floats]:
        """Without the copies. Whether a window is unusual is still judged against history."""
        count = len(outputs["logits"]) - len(self.rows)
        merged = {name: values[:count].copy() for name, values in outputs.items()}
        weights = _LARGEST_WEIGHT * outputs["unusual"][count:]
        for name, share in ("logits", weights), ("evidence", weights[:, :, None]):
            merged[name][self.rows] += share * (outputs[name][count:] - outputs[name][self.rows])
        logits = merged["logits"][self.rows]
        each_alone = np.exp(-np.logaddexp(0, -logits))
        merged["probabilities"][self.rows] = each_alone if multiple_sources else softmax(logits)
        return merged


def _padded(windows: Floats, length: int) -> Floats:
    before = (0, 0), (length - windows.shape[1], 0), (0, 0), (0, 0)
    return np.pad(windows, before, constant_values=np.nan)

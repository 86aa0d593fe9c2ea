"""Each node's long-run level and slope, as they were known at each row of a history."""

import numpy as np
import torch
from torch import Tensor

from upriver.models.nn.forecast.anchors import LongRun

# They are worked out afresh whenever the history has grown by this factor.
_GROWTH = 1.1
_VALUES_SAMPLED = 500_000
_FEWEST_ROWS_SAMPLED = 128
# The slope through so many rows is halved, since it is mostly noise.
_FEW_ROWS = 6


class ExpandingLongRun:
    """Of an `anomaly`, `[rows, nodes]`, so that no origin learns from its own outcome."""

    def __init__(self, anomaly: Tensor, clock: Tensor) -> None:
        rows, nodes = anomaly.shape
        powers = np.arange(np.log(rows) / np.log(_GROWTH) + 1)
        self._rows = torch.as_tensor(np.unique(np.ceil(rows / _GROWTH**powers))).long()
        most = max(_FEWEST_ROWS_SAMPLED, _VALUES_SAMPLED // nodes)
        samples = [
            slice(count) if count <= most else torch.randperm(count)[:most]
            for count in self._rows.tolist()
        ]
        self._known = torch.stack(
            [_long_run(anomaly[each], clock[each]) for each in samples], dim=1
        )

    def at(self, rows: Tensor) -> LongRun:
        """`[rows, nodes, 1]`, from no later row."""
        return LongRun(*self._known[:, torch.searchsorted(self._rows, rows + 1, right=True) - 1])

    @property
    def in_the_end(self) -> Tensor:
        """`[3, nodes, 1]`, in the order of `LongRun`."""
        return self._known[:, -1].clone()


def _long_run(anomaly: Tensor, clock: Tensor) -> Tensor:
    seen = ~anomaly.isnan()
    times = (clock - clock.mean()).float().unsqueeze(1).where(seen, torch.nan)
    times = times - times.nanmean(dim=0)
    mean, counts = anomaly.nanmean(dim=0), seen.sum(dim=0).square()
    slope = (times * (anomaly - mean)).nansum(dim=0) / times.square().nansum(dim=0)
    slope = slope * counts / (counts + _FEW_ROWS**2)
    median = (anomaly.nanmedian(dim=0).values - (-anomaly).nanmedian(dim=0).values) / 2
    return torch.stack([mean, median, slope]).nan_to_num().unsqueeze(2)

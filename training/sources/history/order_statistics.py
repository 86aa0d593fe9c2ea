"""Order statistics of each series, which gaps, outliers and constants do not upset."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import COMMON_VALUES


class OrderStatistics:
    """The values along the first axis, in order. A column with none reads as zeros."""

    def __init__(self, values: Tensor) -> None:
        values = torch.cat([values, values.new_full((1, *values.shape[1:]), torch.nan)])
        self.count = (~values.isnan()).sum(dim=0)
        # NumPy sorts several times faster than torch. NaN sorts last.
        ordered = values.movedim(0, -1).contiguous().numpy(force=True)
        ordered.sort()
        self._sorted = torch.as_tensor(ordered, device=values.device).movedim(-1, 0)

    def quantile(self, share: Tensor | float) -> Tensor:
        """`share` is one number, or one for each column with any more axes before."""
        ranks = (share * (self.count - 1).clamp(min=0)).round().long()
        found = self._sorted.gather(0, ranks.view(-1, *self.count.shape))
        return found.view_as(ranks).nan_to_num()

    def spread(self) -> Tensor:
        """A Gaussian's standard deviation, and still above 0 where most values are the same."""
        bulk = self.quantile(0.84) - self.quantile(0.16)
        return torch.maximum(bulk / 2, (self.quantile(0.975) - self.quantile(0.025)) / 8)

    def common(self) -> tuple[Tensor, Tensor]:
        """`[values, ...]`: the values that recur most, and their shares."""
        padding = torch.full((*self.count.shape, COMMON_VALUES), torch.nan)
        values = torch.cat([self._sorted.movedim(0, -1), padding], dim=-1)
        rows = torch.arange(values.shape[-1], dtype=torch.int32)
        starts = values != values.roll(1, dims=-1)
        lengths = rows + 1 - (rows * starts).cummax(dim=-1).values
        recurring = starts.roll(-1, dims=-1) & (lengths > 1)
        repeats, ends = (lengths * recurring).topk(COMMON_VALUES)
        common = values.gather(-1, ends).nan_to_num().movedim(-1, 0)
        return common, repeats.movedim(-1, 0) / self.count.clamp(min=1)

"""Normal history, as the profile and the simulator read it."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import LARGEST


@dataclass(frozen=True)
class History:
    """Each measurement keeps only the rows that report it, in time order, and then has NaN.

    A day of metrics may stand beside a minute of traces. So a row of the longest measurement stands
    for the row that is as far through each of the others.
    """

    values: Tensor
    """`[rows, nodes, measurements]`."""
    lengths: Tensor
    """How many rows each measurement has."""

    @classmethod
    def of(cls, values: Tensor) -> Self:
        return cls._packed(values.clamp(-LARGEST, LARGEST), ~values.isnan().all(dim=1))

    def __len__(self) -> int:
        return len(self.values)

    def part(self, rows: Tensor) -> Self:
        """These rows, in their order."""
        theirs = self.rows_like(rows)
        first = torch.ones_like(theirs, dtype=torch.bool)
        first[1:] = theirs[1:] != theirs[:-1]
        return self._packed(self.at(theirs), first & (self.lengths > 0))

    def on(self, nodes: Tensor) -> Self:
        return type(self)(self.values[:, nodes], self.lengths)

    def only(self, measurement: int) -> Self:
        return self.of(self.values[:, :, measurement, None])

    def rows_like(self, rows: Tensor) -> Tensor:
        """`[..., measurements]`: each measurement's row for these rows of the longest."""
        return rows.unsqueeze(-1) * self.lengths // len(self)

    def runs(self, starts: Tensor, offsets: Tensor) -> Tensor:
        """`[times, starts, measurements]`: the rows at these `offsets`, `[times, starts]`.

        A run turns back at either end of history, so that it has no jump.
        """
        last = (self.lengths - 1).clamp(min=0)
        rows = (self.rows_like(starts) + offsets.unsqueeze(-1)) % (2 * last).clamp(min=1)
        return last - (rows - last).abs()

    def at(self, rows: Tensor) -> Tensor:
        """`[..., nodes, measurements]`, from each measurement's own `rows`."""
        return self.values.transpose(1, 2)[rows, torch.arange(len(self.lengths))].mT.contiguous()

    @classmethod
    def _packed(cls, values: Tensor, kept: Tensor) -> Self:
        lengths = kept.sum(dim=0)
        order = (~kept).byte().argsort(dim=0, stable=True)[: int(lengths.max())]
        packed = values.gather(0, order.unsqueeze(1).expand(-1, values.shape[1], -1))
        return cls(packed.where(kept.gather(0, order).unsqueeze(1), torch.nan), lengths)

"""Readings of a spread, in a form that does not depend on their units."""

import torch
from scipy.sparse import csr_array
from torch import Tensor

from upriver.models.data.spreads import NOT_REACHED
from upriver.models.graph.reach import links
from upriver.models.nn.operators.matrix import MatrixProduct
from upriver.models.nn.part import Part
from upriver.models.nn.sources.simulated.background import Background
from upriver.models.nn.structure import Structure

# Round readings often equal their mean, and a runtime's rounding must not decide their side.
_ROUNDING = 1e-5
_FEW_SENSORS = 6
# The readings are divided by this, so that no distance between two of them can overflow.
_SHRINKAGE = 4
# A time is wrong if it lies so many times the span of the others away from them.
_FAR_IN_SPANS = 3.0
# Fewer times show no span, and many may hold two wrong ones at an end.
_FEWEST_TIMES, _MANY_TIMES = 6, 30

UNOBSERVED = -1.0
LAST_ARRIVAL = 0.2
"""What the latest arrival time becomes. The earliest is 1, and "not reached yet" is 0."""


class SpreadEncoder(Part):
    """Maps each row onto 0 to 1, and marks NaN and `ignored` nodes as `UNOBSERVED`.

    This is the encoder of infections: the reading 0, and whatever lies below, stays 0.
    """

    kind = "infection-encoder"
    ignored: Tensor

    def __init__(self, structure: Structure) -> None:
        super().__init__()
        self.register_buffer("ignored", torch.zeros(len(structure), dtype=torch.bool))

    def forward(self, signal: Tensor) -> Tensor:
        hidden = signal.isnan() | self.ignored
        return self.encode(torch.where(hidden, 0.0, signal / _SHRINKAGE), hidden)

    def encode(self, values: Tensor, hidden: Tensor) -> Tensor:
        return torch.where(hidden, UNOBSERVED, _to_unit_peak(values, hidden))


class HeatEncoder(SpreadEncoder):
    """0 is the background, and 1 the peak of a rise or the depth of a drop."""

    kind = "heat-encoder"

    def __init__(self, structure: Structure) -> None:
        super().__init__(structure)
        self.background = Background(structure)

    def encode(self, values: Tensor, hidden: Tensor) -> Tensor:
        values, hidden = self.background(values, hidden)
        excess = _to_unit_peak(values - _least(values, hidden), hidden)
        cool = ~hidden & (excess <= _mean(excess, ~hidden) + _ROUNDING)
        return super().encode(excess - _mean(excess, cool), hidden)

    def is_free_of_noise(self, signal: Tensor, encoded: Tensor) -> Tensor:
        """The rows, as `[batch, 1]`, in which any change is a spread, though it has no shape.

        Among a few sensors the lowest reads exactly 0, or among more all but one read alike.
        """
        hidden = signal.isnan() | self.ignored
        are_few = (~hidden).float().sum(dim=1, keepdim=True) <= _FEW_SENSORS
        is_lone = (encoded > 0).float().sum(dim=1, keepdim=True) == 1
        return (are_few & (_least(signal, hidden) == 0)) | (~are_few & is_lone)


class ArrivalEncoder(SpreadEncoder):
    """The earlier a node was reached, the higher it reads. A mistyped time is unobserved."""

    kind = "arrival-encoder"

    def __init__(self, structure: Structure) -> None:
        super().__init__(structure)
        self.over_children = MatrixProduct(csr_array(links(structure.graph).T))

    def encode(self, values: Tensor, hidden: Tensor) -> Tensor:
        untimed = hidden | (values >= NOT_REACHED / (2 * _SHRINKAGE))
        is_wrong = self._far_from_the_rest(values, untimed)
        hidden, untimed = hidden | is_wrong, untimed | is_wrong
        delays = _to_unit_peak(values - _least(values, untimed), untimed)
        earliness = torch.where(untimed, 0.0, 1 - (1 - LAST_ARRIVAL) * delays)
        return torch.where(hidden, UNOBSERVED, earliness)

    def _far_from_the_rest(self, times: Tensor, untimed: Tensor) -> Tensor:
        """The one or two times at either end that would squeeze all others into a moment."""
        count = (~untimed).long().sum(dim=1, keepdim=True)
        ends = 1 + (count >= _MANY_TIMES).long()
        ordered = torch.where(untimed, torch.inf, times).sort(dim=1).values
        first = ordered.gather(1, torch.minimum(ends, count - 1).clamp(min=0))
        last = ordered.gather(1, (count - 1 - ends).clamp(min=0))
        is_far = torch.maximum(first - times, times - last) / _FAR_IN_SPANS > last - first
        # A spread may smoulder at its source for long, but then comes to a child first.
        opening = (~untimed & (times <= first)).float()
        began_slowly: Tensor = (times < first) & (self.over_children(opening.T).T > 0)
        return is_far & ~began_slowly & ~untimed & (count >= _FEWEST_TIMES) & (last > first)


def _least(values: Tensor, hidden: Tensor) -> Tensor:
    return torch.where(hidden, torch.inf, values).amin(dim=1, keepdim=True)


def _to_unit_peak(values: Tensor, hidden: Tensor) -> Tensor:
    values = torch.where(hidden, 0.0, values).relu()
    peak = values.amax(dim=1, keepdim=True)
    return values / torch.where(peak > 0, peak, 1.0)


def _mean(values: Tensor, chosen: Tensor) -> Tensor:
    weights = chosen.float()
    return (values * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp(min=1)

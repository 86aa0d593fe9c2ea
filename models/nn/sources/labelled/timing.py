"""What the series of an event say of its source: which sensor rose first, how far and how long."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure

_MOST_PAIRED_SERIES = 32
OPENING_READINGS = 3
"""How many readings give an event its own level."""
_NEVER = 1e9
# Of an event's largest change.
_CLEAR_SHARE = 0.3


class EventTiming(Part):
    """From `[batch, time, nodes, measurements]` to `[batch, features]`. The first `series` features
    are 1 at the series that left its level first, and the last is the log of the largest change, in
    thresholds, or 0 if there is none. Empty rows before the event change nothing.

    Args:
        series: how many pairs of a node and a measurement have a sensor.
    """

    kind = "event-timing"
    places: Tensor
    """Of each series among `nodes × measurements`."""
    level: Tensor
    leeway: Tensor
    """How far it varies between events. If not 0, it is taken from each one's opening readings."""
    direction: Tensor
    """1 for a series that events raise, -1 for one that they lower, and 0 if they do both."""
    threshold: Tensor
    """A reading this far from the level has risen, or dropped."""
    pairs: Tensor

    def __init__(self, structure: Structure, *, series: int, measurements: int) -> None:
        super().__init__(series=series, measurements=measurements)
        self.register_buffer("places", torch.arange(series))
        for name in ("level", "leeway", "direction"):
            self.register_buffer(name, torch.zeros(series))
        self.register_buffer("threshold", torch.ones(series))
        paired = series if series <= _MOST_PAIRED_SERIES else 2
        pairs = torch.triu_indices(paired, paired, offset=int(series > 1))
        self.register_buffer("pairs", pairs, persistent=False)

    def forward(self, window: Tensor) -> Tensor:
        # In double precision, so that no runtime's rounding sends an event down another branch.
        readings = window.flatten(2).index_select(2, self.places).double()
        seen = (~readings.isnan()).double()
        changes = self.changes(readings)
        # A move against the way of all events is a sensor's failure.
        changes = changes * (changes * self.direction >= 0).double()
        faint = _Rises(changes, seen)
        # Drift passes for a faint rise, but does not come near the size of the event.
        lasting = _without_spikes(changes)
        largest = lasting.abs().amax(dim=(1, 2), keepdim=True)
        clear = _Rises(lasting / (_CLEAR_SHARE * largest).clamp(min=1), seen)

        one, other = self.pairs
        both = faint.rose[:, one] * faint.rose[:, other]
        between = [both * (x[:, one] - x[:, other]) for x in (faint.onset, faint.total)]
        whole = [faint.earliest * faint.rose.amax(dim=1, keepdim=True), faint.highest]
        return torch.cat([*faint.features, *clear.features, *between, *whole], dim=1).float()

    def changes(self, readings: Tensor) -> Tensor:
        """Of `[batch, time, series]` from their levels, in thresholds, and 0 in a gap."""
        seen = (~readings.isnan()).double()
        values = torch.where(readings.isnan(), 0.0, readings.float()).double()
        so_far = seen.cumsum(dim=1)
        to_come = seen.sum(dim=1, keepdim=True) - so_far
        opening = _mean(values, seen * (so_far <= OPENING_READINGS).double())
        closing = _mean(values, seen * (to_come < OPENING_READINGS).double())
        # A series that ends on the wrong side of its opening had moved before the event was cut.
        began_late = self.direction * (opening - closing) > self.threshold
        has_failed = (closing - self.level).abs() > self.leeway
        own_level = torch.where(began_late & ~has_failed, closing, opening)
        level = torch.where(self.leeway > 0, own_level, self.level)
        return seen * (values - level.double().unsqueeze(1)) / self.threshold.double()


class _Rises:
    """When and how far each series lay more than 1 from its level. Each is `[batch, series]`."""

    def __init__(self, changes: Tensor, seen: Tensor) -> None:
        steps = (seen.sum(dim=2, keepdim=True).cumsum(dim=1) > 0).double().cumsum(dim=1)
        risen = (changes.abs() > 1).double()
        sizes, self.rose = changes.abs() * risen, risen.amax(dim=1)

        self.onset = (steps + _NEVER * (1 - risen)).amin(dim=1)
        self.earliest = self.onset.amin(dim=1, keepdim=True)
        since = (steps - self.onset.unsqueeze(1)) * risen
        mass = sizes.sum(dim=1).clamp(min=1)
        middle = (sizes * since).sum(dim=1) / mass
        width = ((sizes * (since - middle.unsqueeze(1)).square()).sum(dim=1) / mass).sqrt()
        pauses = ((seen - risen) * (risen.cumsum(dim=1) > 0).double()).cumsum(dim=1)
        first_burst = (risen * (pauses < 1).double()).sum(dim=1)
        first_size = (sizes * (since < 1).double()).sum(dim=1).clamp(min=1).log()
        lag, peak = self.onset - self.earliest, sizes.amax(dim=1).clamp(min=1).log()
        self.total, self.highest = mass.log(), peak.amax(dim=1, keepdim=True)

        spans = lag, risen.sum(dim=1), first_burst, middle, width
        each = [
            (lag < 1).double(),
            (changes * risen).sum(dim=1) / mass,
            *(lag, self.onset, (steps * risen).amax(dim=1)),
            *((span + 1).log() for span in spans),
            *(peak, peak - self.highest, first_size - peak),
            self.total - self.total.amax(dim=1, keepdim=True),
        ]
        self.features = [self.rose * values for values in each]


def _without_spikes(changes: Tensor) -> Tensor:
    risen = pad((changes.abs() > 1).double(), (0, 0, 1, 1))
    return changes * torch.maximum(risen[:, :-2], risen[:, 2:])


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return ((values * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=1)).float()

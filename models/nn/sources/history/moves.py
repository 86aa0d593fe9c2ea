"""How far each series has moved: from its baseline where it has one, and otherwise from history."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.baseline import without_the_onset
from upriver.models.nn.sources.history.profile import DEEPEST_FALL, Profile
from upriver.models.nn.sources.history.window_summary import LONG_WINDOW, SHORT_WINDOW, summarise

TINY = 1e-30
RESOLUTION = 1e-3
"""The spread that a constant series is given, as a share of its size."""
# Of the level. A larger share means a level near zero, and not noise that grows with it.
_LARGEST_STEP_SHARE = 0.1
_FEWEST_FOR_A_SPREAD = 3
# The spread that a shift within the window accounts for, and that of white noise with a step of 1.
_SPREAD_OF_A_TREND, _SPREAD_OF_A_STEP = 4.0, 0.56
# One extreme reading is weaker evidence than a mean that has moved as far.
_BURST_WEIGHT = 0.5
_LARGEST_SCORE = 1e6


class SeriesMoves:
    """Attributes are `[batch, nodes, measurements]`, in the readings' unit, and 0 where unknown.

    Args:
        new: `[batch, nodes]`, 1 where the readings are not of the node that history knows.
    """

    def __init__(self, profile: Profile, window: Tensor, baseline: Tensor, new: Tensor) -> None:
        now = summarise(window)
        before = summarise(without_the_onset(baseline, now, profile))
        self.profile, self.window, self.now, self.before = profile, window, now, before
        self.new = new.unsqueeze(2) > 0
        self.known = (profile.count > 0) & ~self.new
        self.seen, self.seen_before = now.readings > 0, before.readings > 0
        self.judged = self.seen & (self.known | self.seen_before)
        centre = profile.centre * self.known
        # History may be stale, so its centre is the reference only where there is no baseline.
        self.reference = before.mean.where(self.seen_before, centre)
        self.move = (now.mean - self.reference) * self.judged
        self.wander = profile.wander_between(now.rows, before.rows)
        step = self._step(centre)
        self.unit = step.where(self.seen_before, profile.scale)
        """How far the series usually strays from that reference."""
        self.positive = (self.reference > self.unit) & (now.lowest >= 0) & self.judged

        # A long window of a spiky series always has spikes, so those count for little.
        rarity = (self.unit / profile.spikes_in(now.rows)).clamp(max=1) * self.judged
        burst, self.sustained = self._beyond_the_range()
        self.burst, self.unrest = burst * rarity, self._unrest(step) * rarity
        self.silence = self._silence()
        swing = _BURST_WEIGHT * self.burst + self.unrest
        self.moved = torch.maximum(self.move.abs(), swing)
        """The size of a change of any kind."""
        # A few low readings may be a lull, or follow a baseline that had a spike.
        self.lasting = ((now.readings - _FEWEST_FOR_A_SPREAD) / SHORT_WINDOW).clamp(0.0, 1.0)
        self.fall = self._fall()

    def causes(self) -> Tensor:
        """The move less what the parents' moves explain, in the readings' unit."""
        scale = self.profile.scale
        scores = (self.move / scale).clamp(-_LARGEST_SCORE, _LARGEST_SCORE) * self.known
        inherited: Tensor = self.profile.on_parents(scores)[0]
        # A series that stayed where it was is no cause, whatever its parents did.
        rest = self.move - inherited * scale * self.known
        return rest.clamp(self.move.clamp(max=0), self.move.clamp(min=0))

    def _step(self, centre: Tensor) -> Tensor:
        """It grows with the wander, with a level unlike history's, and with a restless baseline."""
        profile = self.profile
        step = torch.maximum(profile.step, self.wander)
        step = step.where(self.known, RESOLUTION * profile.pooled_size)
        growth = (step / centre.abs()).clamp(max=_LARGEST_STEP_SHARE)
        step = step + growth * (self.reference - centre).abs()
        return torch.maximum(step, self.before.spread).clamp(min=TINY)

    def _beyond_the_range(self) -> tuple[Tensor, Tensor]:
        """How far the farthest reading, and the nearest, lie outside the usual range."""
        profile, now, before = self.profile, self.now, self.before
        top = profile.centre + profile.above[1] * profile.scale
        bottom = profile.centre - profile.below[1] * profile.scale
        top = before.highest.where(self.seen_before, top)
        bottom = before.lowest.where(self.seen_before, bottom)
        farthest = torch.maximum(now.highest - top, bottom - now.lowest)
        nearest = torch.maximum(now.lowest - top, bottom - now.highest)
        return farthest.relu(), nearest.relu() * self.judged

    def _unrest(self, step: Tensor) -> Tensor:
        """The rise in the noise, which counts for more the more readings show it."""
        now = self.now
        noise = now.spread - _SPREAD_OF_A_TREND * now.trend.abs()
        usual = torch.maximum(self.before.spread, _SPREAD_OF_A_STEP * step)
        readings = now.readings.clamp(_FEWEST_FOR_A_SPREAD - 1, LONG_WINDOW)
        return (noise - usual).relu() * (readings / (_FEWEST_FOR_A_SPREAD - 1) - 1).sqrt()

    def _fall(self) -> Tensor:
        """On a log scale, where a fall from 56 to 2 is as large as the rise from 2 to 56."""
        now, level = self.now, self.reference.clamp(min=TINY)
        # The rows before a fall within the window raise its mean, by about the spread they add.
        raised = self.lasting * (now.spread - self.unit / 2).relu() * (self.move < 0)
        left = ((now.mean - raised).maximum(now.lowest) / level).clamp(DEEPEST_FALL, 1.0)
        return -left.log() * level * self.positive

    def _silence(self) -> Tensor:
        """The share of its usual readings that a series lacks.

        A measurement that no node reports was not sent, unless only one node ever had it.
        """
        profile, now, before = self.profile, self.now, self.before
        usual = before.readings / before.rows.clamp(min=1)
        usual = usual.where(before.rows > 0, profile.presence * self.known)
        alone = (profile.count > 0).sum(dim=0) == 1
        missing = (usual - now.readings / now.rows.clamp(min=1)).relu()
        # A series that often has gaps says little by having another.
        regular = profile.presence.square().where(self.known, 1.0)
        return missing * regular * ((now.rows > 0) | alone)

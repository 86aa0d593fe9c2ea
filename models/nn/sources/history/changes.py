"""How much evidence of a fault each series' move is."""

from functools import cached_property

import torch
from torch import Tensor

from upriver.models.nn.sources.history.moves import TINY, SeriesMoves
from upriver.models.nn.sources.history.profile import FARTHEST, Profile

# In spreads: what the loss of a series' readings counts as, and for how many rows that can add up.
_SILENCE, _LONGEST_SILENCE = 8.0, 30.0
# In evidence: that of a series which moved by one spread.
_ORDINARY = 0.7
# In evidence: that of a gap which is common enough.
_SHORT_SILENCE = 2.0
# In spreads: a measurement whose rare jumps are larger than this is spiky.
_ORDINARY_JUMP = 8.0
# The most that one row counts as if it has moved by the `pooled_jump`, and in evidence each other.
_SPREADS_IN_A_JUMP, _FOR_A_FURTHER_ROW = 2.0, 2.5
# A share of history, and the most that a counter's events count as if they fill the window.
_NEARLY_ALWAYS, _SPREADS_FROM_ZERO = 0.97, 600.0
# Against the series' own move.
_MOST_RESIDUAL = 2.0
# The share of a series' spread past which its parents predict it only loosely.
_LOOSE = 0.5
# In spreads: further out, history has not shown how the two are related.
_MOST_BROKEN = 12.0


class SeriesChanges(SeriesMoves):
    """The moves, and their sizes in spreads."""

    def __init__(self, profile: Profile, window: Tensor, baseline: Tensor, new: Tensor) -> None:
        super().__init__(profile, window, baseline, new)
        self.anomaly = (self.moved.maximum(self.fall) / self.unit).clamp(max=FARTHEST)
        pooled = self.moved.maximum(self.lasting * self.fall) / (self.unit + profile.pooled_step)
        self.pooled = pooled.clamp(max=FARTHEST)
        """Like `anomaly`, but a series that is merely quieter than its like counts for less."""
        spikiness = self._spikiness()
        series = (self.known | self.seen_before).float().sum(dim=2, keepdim=True).clamp(min=1)
        self.down = self.silence.sum(dim=2, keepdim=True) / series
        """`[batch, nodes, 1]`: the share of all its usual readings that a node lacks."""
        self._of_silence = self._evidence_of_silence()
        spreads = (self.anomaly * self.pooled).sqrt() / spikiness
        self.residuals = self._residuals()
        """`[2, ...]`: how far it lies from what its parents predict, and what any nodes do."""
        # Where a series follows its parents closely, it can break away within its usual range.
        closeness = (1 - profile.on_parents.unexplained / _LOOSE).clamp(min=0).sqrt()
        broken = (self.residuals[0] * closeness).clamp(max=_MOST_BROKEN) / spikiness
        spreads = spreads.maximum(broken)
        self.evidence = (1 + spreads.minimum(self._most_from_zero())).log()
        """The log of 1 and the spreads moved, less where history often saw such moves."""
        self.evidence = self.evidence.maximum(self._of_silence)

    @cached_property
    def typical(self) -> Tensor:
        """`[2, batch, 1, measurements]`: the mean `evidence` and `silence` over the nodes."""
        judged = 1 + self.judged.float().sum(dim=1, keepdim=True)
        return torch.stack([self.evidence, self.silence]).sum(dim=2, keepdim=True) / judged

    @cached_property
    def common_evidence(self) -> Tensor:
        """What comes of a change at most nodes at once, as of load. It points at none of them."""
        return (self.typical[0] - _ORDINARY).relu()

    @cached_property
    def rare_evidence(self) -> Tensor:
        """The `evidence`, but little for a short gap, or a brief jump as some node often has."""
        now, reference = self.now, self.reference
        farthest = torch.maximum(now.highest - reference, reference - now.lowest)
        rows = now.readings * self.move.abs() / farthest.clamp(min=TINY)
        jumps = self.pooled / self.profile.pooled_jump.clamp(min=1)
        most = (1 + _SPREADS_IN_A_JUMP * jumps).log() + _FOR_A_FURTHER_ROW * (rows - 1).relu()
        return self.evidence.minimum(most.maximum(self._of_silence - _SHORT_SILENCE))

    def _spikiness(self) -> Tensor:
        """What divides a move in a measurement that often spikes, unless it is a new level."""
        is_a_level = self.lasting * self.move.abs() / self.moved.clamp(min=TINY)
        usual = (self.profile.pooled_jump / _ORDINARY_JUMP).clamp(min=1).sqrt()
        return usual + (1 - usual) * is_a_level

    def _residuals(self) -> Tensor:
        profile, usable = self.profile, self.judged & self.known
        scores = (self.move / profile.scale).clamp(-FARTHEST, FARTHEST)
        logarithmic = profile.on_a_log_scale(scores, self.reference)
        residuals = []
        for regression, own in (profile.on_parents, scores), (profile.on_others, logarithmic):
            own = (own - regression.mean * ~self.seen_before).where(usable, torch.nan)
            # A series that stayed where it was is not strange, whatever the others did.
            most = _MOST_RESIDUAL * own.abs() / regression.unexplained
            residuals.append(regression.residual(own).abs().minimum(most))
        return torch.stack(residuals).where(usable, 0.0)

    def _most_from_zero(self) -> Tensor:
        """A series that is nearly always 0 has no scale, so a stray event must count for little."""
        profile, now = self.profile, self.now
        unscaled = (profile.common[0] == 0) & (profile.shares[0] > _NEARLY_ALWAYS)
        share_of_rows = now.mean / now.highest.clamp(min=TINY)
        is_stray = unscaled & (now.lowest == 0) & (self.move > 0)
        return (_SPREADS_FROM_ZERO * share_of_rows.square()).where(is_stray, FARTHEST)

    def _evidence_of_silence(self) -> Tensor:
        """A lost reading is common. A node that loses them all, row after row, is down."""
        rows = 1 + self.down.square() * (self.now.rows.clamp(1.0, _LONGEST_SILENCE) - 1)
        return (1 + _SILENCE * self.silence * rows).log()

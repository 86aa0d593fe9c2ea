"""What a window says of each series, in terms that are the same for all nodes, names and units."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from upriver.models.nn.operators.relatives import Relatives
from upriver.models.nn.sources.history.changes import SeriesChanges
from upriver.models.nn.sources.history.moves import TINY
from upriver.models.nn.sources.history.onsets import onsets
from upriver.models.nn.sources.history.profile import FARTHEST
from upriver.models.nn.sources.history.window_summary import LONG_WINDOW

# A relative change is counted in tenths, about where it starts to matter.
_TENTHS = 10
# In spreads. It keeps rounding from deciding the ratio of two moves that are both nothing.
_NEGLIGIBLE = 0.01
# In evidence: a series below the first has not moved, and the second is the most that it adds.
_FAINT, _MOST_MOVED = 1.2, 3.0
# The higher this power, the nearer a sum over twins is to their largest.
_POWER = 4


class SeriesFeatures:
    """Attributes end in `[batch, nodes, measurements]`, and are finite. What is unknown is 0.

    Args:
        linked: `[batch, nodes, 1]`, and 0 at a node whose edges do not count.
    """

    def __init__(self, changes: SeriesChanges, relatives: Relatives, linked: Tensor) -> None:
        self.changes, self.onsets = changes, onsets(changes)
        first = self.onsets.first_move
        self.share_of_first_move = first / (1 + first.amax(dim=(1, 2), keepdim=True))
        self.clear = (changes.evidence - _FAINT).clamp(0.0, 1.0)
        """From 0 to 1, as the series has surely moved."""
        squares = (2 * changes.evidence).exp() - 1
        messages = stacked([squares, changes.moved, self.clear, changes.judged.float()]) * linked
        by_node = messages.permute(2, 0, 1, 3)
        sums = relatives(by_node.flatten(1)).view(-1, *by_node.shape)
        squares, self._moves, clear, judged = sums.permute(2, 0, 3, 1, 4) * linked
        self.at_relatives = (1 + squares).log() / 2
        """`[kinds, ...]`: the evidence in the same measurement at each kind of relative."""
        self.share_of_children = clear[-2] / (judged[-2].maximum(clear[-2]) + _NEGLIGIBLE)
        """Of those that have the measurement, the share that moved in it."""
        self.share_explained = share_explained(changes.evidence, relatives, linked)

    @cached_property
    def lead(self) -> Tensor:
        """How much more evidence the series, with its twins, has than the same at any other node.

        A measurement that no other node has is set against all that the others do have.
        """
        profile = self.changes.profile
        together = ((_POWER * self.changes.rare_evidence).exp() @ profile.twins).log() / _POWER
        rivals = together.where(profile.is_shared(), together.amax(dim=2, keepdim=True))
        return together - _largest_elsewhere(rivals)

    def all(self, watched: Tensor) -> Tensor:
        """`[features, ...]`: on the first axis, ONNX Runtime joins them fastest."""
        changes = self.changes
        sizes = _squashed(stacked(list(self._sizes().values())))
        others = stacked(list(self._others(watched).values()))
        history = stacked(list(self._history().values())).unsqueeze(1) * changes.known
        # Where nodes share their unit, an effect is seldom much larger than its cause.
        shares = changes.moved / (self._moves + (changes.moved + _NEGLIGIBLE * changes.unit))
        return torch.cat([sizes, others, history, self.at_relatives, shares])

    def _sizes(self) -> dict[str, Tensor]:
        """How far it has moved, by each yardstick, and for how long."""
        changes, profile = self.changes, self.changes.profile
        now, before, known = changes.now, changes.before, changes.known.float()
        size, unit = changes.move.abs(), changes.unit
        means = stacked([now.mean, before.mean])
        scores = (means - profile.centre).abs().clamp(max=FARTHEST * profile.scale) / profile.scale
        score, earlier_score = scores * (stacked([changes.seen, changes.seen_before]) * known)
        smaller = torch.minimum(now.mean.abs(), changes.reference.abs()).clamp(min=TINY)
        on_parents, on_others = changes.residuals * (profile.scale / unit).clamp(min=1)
        return {
            "anomaly": changes.anomaly,
            "pooled anomaly": changes.pooled,
            "z-score": score,
            "baseline z-score": earlier_score,
            "residual on parents": on_parents,
            "residual on others": on_others,
            "against its wander": size * known / changes.wander,
            "against its jumps": changes.moved * known / profile.jump,
            "against a typical size": now.mean.abs() * ~changes.judged / profile.pooled_size,
            "relative change": _TENTHS * size / smaller,
            "burst": changes.burst / unit,
            "sustained": changes.sustained / unit,
            "unrest": changes.unrest / unit,
            "first move": self.onsets.first_move,
            "rows behind": self.onsets.rows_behind,
            "rows beyond": self.onsets.rows_beyond,
        }

    def _others(self, watched: Tensor) -> dict[str, Tensor]:
        """What kind of change it is, how much was seen of it, and how the other nodes fared."""
        changes, profile = self.changes, self.changes.profile
        evidence, moved, direction = changes.evidence, changes.moved, changes.move / changes.unit
        direction = (direction / 3).tanh()
        lengths = stacked([changes.now.readings, changes.before.readings]).clamp(max=LONG_WINDOW)
        length, earlier_length = 2 * lengths / (2 + lengths)
        typical_evidence, typical_silence = changes.typical.expand(-1, *evidence.shape)
        return {
            "evidence": evidence,
            "alerted measurement": watched.expand_as(evidence),
            "direction": direction,
            "towards the longer tail": direction * profile.skew().tanh(),
            "frequency of the value": (profile.frequency(changes.now.mean) * changes.known).sqrt(),
            "silence": 2 * changes.silence,
            "length": length,
            "baseline's length": earlier_length,
            "share of the window since": self.onsets.share_since,
            "share of the first move": 2 * self.share_of_first_move,
            "share of the children": self.share_of_children,
            "share explained": 4 * self.share_explained * self.clear,
            "share of the move": moved / (moved.amax(1, keepdim=True) + _NEGLIGIBLE * changes.unit),
            "lead": self.lead.clamp(min=-1),
            "typical evidence": typical_evidence,
            "typical silence": typical_silence.tanh(),
        }

    def _history(self) -> dict[str, Tensor]:
        """What kind of signal each series is, and how well history knows it."""
        profile = self.changes.profile
        return {
            "share of rows observed": profile.presence,
            "length of history": 1 - (1 + profile.count).rsqrt(),
            "share of the commonest value": profile.shares[0],
            "unexplained by parents": profile.on_parents.unexplained.log() / 2,
            "step": (profile.step / profile.scale).log() / 2,
            "level": _squashed(profile.centre.abs() / profile.scale) - 2,
            "longest tail": _squashed(profile.above[-1].maximum(profile.below[-1])) - 1,
            "pooled jump": (_squashed(profile.pooled_jump) - 2).expand_as(profile.scale),
        }


def share_explained(evidence: Tensor, relatives: Relatives, linked: Tensor) -> Tensor:
    """Of the nodes that moved, the share that are this one or lie downstream."""
    moved = (evidence - _FAINT).clamp(0.0, _MOST_MOVED)
    reached = moved + relatives.downstream(moved * linked) * linked
    return reached / (1 + moved.sum(dim=1, keepdim=True))


def _largest_elsewhere(sizes: Tensor) -> Tensor:
    """The largest in the same measurement at any other node."""
    first, second = pad(sizes, (0, 0, 0, 1)).topk(2, dim=-2).values.split(1, dim=-2)
    return torch.where(sizes == first, second, first)


def stacked(tensors: list[Tensor]) -> Tensor:
    """`torch.stack`, in two ONNX operators and not one for each tensor."""
    return torch.cat(tensors).view(len(tensors), *tensors[0].shape)


def _squashed(sizes: Tensor) -> Tensor:
    return (1 + sizes.clamp(max=FARTHEST)).log()

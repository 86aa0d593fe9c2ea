"""What a window says of each series, in terms that are the same for all nodes, names and units."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from upriver.models.nn.operators.relatives import Relatives
from upriver.models.nn.sources.history.changes import TINY, SeriesChanges
from upriver.models.nn.sources.history.onsets import onset_features
from upriver.models.nn.sources.history.profile import FARTHEST, Profile
from upriver.models.nn.sources.history.window_summary import LONG_WINDOW

# A relative change is counted in tenths, about where it starts to matter.
_TENTHS = 10
# In spreads. It keeps rounding from deciding the ratio of two moves that are both nothing.
_NEGLIGIBLE = 0.01
# In evidence: a series below this has not moved.
_FAINT = 1.2
_LEAST_SILENCE = 1e-4


def series_features(
    changes: SeriesChanges, relatives: Relatives, alerted_measurement: Tensor, linked: Tensor
) -> Tensor:
    """`[features, batch, nodes, measurements]`, all finite. What is unknown is 0.

    Features are stacked on the first axis, where ONNX Runtime joins them fastest. `linked` is
    `[batch, nodes, 1]`, and 0 at a node whose edges do not count.
    """
    named = {
        "evidence": changes.evidence,
        "share explained": share_explained(changes.evidence, relatives, linked),
        "alerted measurement": alerted_measurement.unsqueeze(1).expand_as(changes.evidence),
    }
    groups = [
        _stacked(named),
        *_measures(changes),
        *_shape(changes),
        onset_features(changes),
        *_against_the_rest(changes),
        *_against_relatives(changes, relatives, linked),
        _history(changes.profile).unsqueeze(1) * changes.known,
    ]
    return torch.cat(groups)


def _measures(changes: SeriesChanges) -> list[Tensor]:
    """How far the mean has moved, by each yardstick, and how far a typical node's has."""
    profile, score = changes.profile, changes.scores(changes.now)
    change = changes.in_spreads(changes.move).where(changes.compared, torch.nan)
    pace = profile.step / profile.scale
    paced = (change * pace).where(changes.known, torch.nan)
    centred = torch.stack([score - profile.mean, paced])
    on_parents, on_others = (x.residual(centred) for x in (profile.on_parents, profile.on_others))
    measures = {
        "z-score": score,
        "change": change,
        "baseline z-score": changes.scores(changes.before),
        "residual": on_parents[0],
        "residual of change": on_parents[1] / pace,
        "residual on others": (on_others[1] / pace).where(changes.compared, on_others[0]),
    }
    values = _stacked(measures)
    known = ~values.isnan()
    values = values.where(known, 0.0)
    sizes = _squashed(values.abs())
    # Where most nodes are far from normal, history is stale, and being far says little.
    typical = sizes.sum(dim=2, keepdim=True) / (1 + known.float().sum(dim=2, keepdim=True))
    above, below = _squashed(profile.above) - 1, _squashed(profile.below) - 1
    tails = (below.unsqueeze(1) + (values[0] > 0) * (above - below).unsqueeze(1)) * changes.known
    signed = (values[:2] / 3).tanh()
    return [sizes - 0.5, (2 * typical - 1).expand_as(sizes), tails, signed]


def _shape(changes: SeriesChanges) -> list[Tensor]:
    """What kind of change it is, and how much was seen of it."""
    now, size = changes.now, changes.move.abs()
    smaller = torch.minimum(now.mean.abs(), changes.reference.abs()).clamp(min=TINY)
    reach = size + changes.unit
    sizes = {
        "anomaly": changes.anomaly,
        "against its wander": (size / changes.wander).where(changes.known & changes.compared, 0.0),
        "relative change": _TENTHS * size / smaller,
        "burst": changes.burst / changes.unit,
        "sustained": changes.sustained / changes.unit,
    }
    frequency = changes.profile.frequency(now.mean) * (changes.known & changes.seen)
    others = {
        "unrest": changes.in_spreads(changes.unrest).asinh(),
        "lateness": (4 * (now.trend / reach) * (changes.move / reach)).clamp(-2.0, 2.0),
        "silence": 2 * changes.silence,
        "frequency of the value": frequency.sqrt(),
    }
    present = torch.stack([changes.seen, changes.seen_before, changes.compared]).float()
    lengths = torch.stack([now.readings, changes.before.readings]).clamp(1, LONG_WINDOW)
    return [_squashed(_stacked(sizes)), _stacked(others), present, 1 - lengths.rsqrt()]


def _against_the_rest(changes: SeriesChanges) -> list[Tensor]:
    """Beside the other nodes' series of its measurement, now and in history."""
    profile, anomaly, moved = changes.profile, changes.anomaly, changes.moved
    anomaly_elsewhere, moved_elsewhere = largest_elsewhere(torch.stack([anomaly, moved]))
    sizes = {
        "pooled anomaly": changes.pooled,
        "against its jumps": (moved / profile.jump).where(changes.known, 0.0),
        "against a typical size": changes.now.mean.abs() * ~changes.judged / profile.pooled_size,
        "largest anomaly elsewhere": anomaly_elsewhere,
    }
    silence = changes.silence.mean(dim=1, keepdim=True).clamp(min=_LEAST_SILENCE)
    others = {
        "share of the largest anomaly": (1 + anomaly) / (1 + anomaly.amax(dim=1, keepdim=True)),
        "share of the move": moved / (moved + moved_elsewhere + _NEGLIGIBLE * changes.unit),
        "typical silence": (silence.log() / 4).expand_as(moved),
        "pooled jump": (_squashed(profile.pooled_jump) - 2).expand_as(moved),
    }
    return [_squashed(_stacked(sizes)) - 0.5, _stacked(others)]


def share_explained(evidence: Tensor, relatives: Relatives, linked: Tensor) -> Tensor:
    """Of the nodes that moved, the share that are this one or lie downstream, if it moved too."""
    moved = (evidence - _FAINT).clamp(0.0, 2.0)
    reached = moved + relatives.downstream(moved * linked) * linked
    return 2 * moved * reached / (1 + moved.sum(dim=1, keepdim=True))


def largest_elsewhere(sizes: Tensor) -> Tensor:
    """The largest in the same measurement at any other node."""
    first, second = pad(sizes, (0, 0, 0, 1)).topk(2, dim=-2).values.split(1, dim=-2)
    return torch.where(sizes == first, second, first)


def _against_relatives(
    changes: SeriesChanges, relatives: Relatives, linked: Tensor
) -> list[Tensor]:
    """How far the same measurement has moved at each kind of relative."""
    messages = torch.stack([changes.anomaly.square(), changes.moved]) * linked
    sums = torch.stack(relatives(messages.permute(2, 0, 1, 3).contiguous()))
    anomalies, moves = sums.permute(2, 0, 3, 1, 4) * linked
    # Where nodes share their unit, an effect is seldom much larger than its cause.
    shares = changes.moved / (changes.moved + moves + _NEGLIGIBLE * changes.unit)
    return [_squashed(anomalies.sqrt()), shares]


def _history(profile: Profile) -> Tensor:
    """What kind of signal each series is, and how well history knows it."""
    traits = {
        "share of rows observed": profile.presence,
        "length of history": 1 - (1 + profile.count).rsqrt(),
        "share of the commonest value": profile.shares[0],
        "share of the common values": profile.shares.sum(dim=0),
        "unexplained by parents": profile.on_parents.unexplained.log() / 2,
        "unexplained by others": profile.on_others.unexplained.log() / 2,
        "step": (profile.step / profile.scale).log() / 2,
        "level": _squashed(profile.centre.abs() / profile.scale) - 2,
        "skew": profile.skew().tanh(),
        "varies": (profile.above[-1] + profile.below[-1]).sign(),
    }
    return _stacked(traits)


def _stacked(named: dict[str, Tensor]) -> Tensor:
    return torch.stack(list(named.values()))


def _squashed(sizes: Tensor) -> Tensor:
    return (1 + sizes.clamp(max=FARTHEST)).log()

"""What a reading says about each node, in terms that are the same for all nodes and all units."""

import torch
from torch import Tensor

from upriver.models.nn.profile import FARTHEST, Profile
from upriver.models.nn.relatives import Relatives
from upriver.models.nn.structure import Structure

_LARGEST = 1e37  # sums of a few such values stay within float32
_TINY = 1e-30


def clue_count(structure: Structure) -> int:
    return 42 if structure.graph.directed else 38


def clues(
    profile: Profile, relatives: Relatives, signal: Tensor, baseline: Tensor, alerted: Tensor
) -> Tensor:
    """`[batch, nodes, features]`, all finite. What is unknown is 0, beside a flag that says so."""
    baseline, alerted = baseline.expand_as(signal), alerted.expand_as(signal)
    observed, compared = ~signal.isnan(), ~(signal.isnan() | baseline.isnan())
    signal, baseline = signal.clamp(-_LARGEST, _LARGEST), baseline.clamp(-_LARGEST, _LARGEST)
    score = profile(signal)
    change = _change(profile, signal, baseline).where(compared, torch.nan)
    # History may be stale, so where there is a baseline, it is the better reference.
    reference = baseline.where(compared, profile.centre)
    strength = _known(change.where(compared, score)).abs()
    moved = torch.where(strength > 0, signal - reference, 0.0).abs()

    pace = profile.step / profile.scale
    sizes = [
        strength,
        score,
        change,
        profile(baseline),
        profile.residual(score, profile.intercept),
        profile.residual(change * pace) / pace,
        10 * moved / (torch.minimum(signal.abs(), reference.abs()) + _TINY),
    ]
    tails = torch.where((score > 0).unsqueeze(2), profile.above, profile.below)
    measured = torch.stack(sizes, dim=2)
    squashed = _squashed(_known(measured).abs())
    # Where most nodes are far from normal, history is stale, and being far says little.
    usual = squashed.sum(dim=1, keepdim=True) / (1 + (~measured.isnan()).sum(dim=1, keepdim=True))
    directions = (_known(torch.stack([score, change], dim=2)) / 3).tanh()
    *kin, below = (
        total.transpose(0, 1) for total in relatives(_across(strength.square(), moved, alerted))
    )
    facts = [
        observed,
        compared,
        baseline.isnan(),
        profile.familiarity(signal).sqrt(),
        (1 + strength) / (1 + strength.amax(dim=1, keepdim=True)),
        alerted,
        (alerted + below[..., 2]) > 0,
        alerted.amax(dim=1, keepdim=True).expand_as(alerted),
        *(_squashed(total[..., 0].sqrt()) for total in (*kin, below)),
        # Where nodes share their unit, an effect is seldom larger than its cause.
        *(moved / (moved + total[..., 1] + _TINY) for total in (*kin, below)),
    ]
    return torch.cat(
        [
            squashed - 0.5,
            2 * usual[..., 1:6].expand(-1, signal.shape[1], -1) - 1,
            _squashed(tails) - 1,
            directions,
            torch.stack([fact.float() for fact in facts], dim=2),
            _character(profile).expand(signal.shape[0], -1, -1),
        ],
        dim=2,
    )


def _change(profile: Profile, signal: Tensor, baseline: Tensor) -> Tensor:
    """In steps, which are taken to grow with a level that has drifted from the one in history."""
    growth = (profile.step / (profile.centre.abs() + _TINY)).clamp(max=0.1)
    step = profile.step + growth * (baseline - profile.centre).abs()
    return ((signal - baseline) / step).clamp(-FARTHEST, FARTHEST)


def _character(profile: Profile) -> Tensor:
    """`[nodes, features]`: what kind of signal each node gives, and how well history knows it."""
    traits = [
        profile.presence,
        (1 + profile.count).rsqrt(),
        profile.shares[:, 0],
        profile.shares.sum(dim=1),
        profile.unexplained.log() / 2,
        (profile.step / profile.scale).log() / 2,
        _squashed(profile.centre.abs() / profile.scale),
        (_squashed(profile.above[:, 1]) - _squashed(profile.below[:, 1])).tanh(),
        (profile.above[:, -1] + profile.below[:, -1] == 0).float(),
    ]
    return torch.stack(traits, dim=1)


def _across(*values: Tensor) -> Tensor:
    return torch.stack(values, dim=2).transpose(0, 1).contiguous()


def _known(values: Tensor) -> Tensor:
    return torch.where(values.isnan(), 0.0, values)


def _squashed(sizes: Tensor) -> Tensor:
    return (1 + sizes.clamp(max=FARTHEST)).log()

"""Offsets that correct a fitted model's bias."""

import torch

from upriver.models.nn.part import Chain, Part
from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.affine import Affine
from upriver.training.core.fitting import predictions
from upriver.training.core.rows import Rows

_FEWEST_ZEROS = 0.25
_STRETCHES = 9
# In median errors. One flood or faulty reading must not pass for a drift.
_LARGEST_ERROR = 4


def with_totals_restored(structure: Structure, part: Part, rows: Rows) -> Part:
    """Add the mean error of a node that is often zero, less the share that chance explains.

    A robust fit, or one on a log scale, follows the typical row. Where that is zero it takes every
    outbreak for an outlier, and predicts a small share of the cases.
    """
    targets, observed = rows.observed_targets(), (rows.weights > 0).sum(dim=0)
    often_zero = (targets == 0).sum(dim=0) > _FEWEST_ZEROS * observed
    if not often_zero.any():
        return part
    errors = targets - predictions(part, rows).clamp(min=0)
    mean = errors.nanmean(dim=0).clamp(min=0)
    chance = errors.square().nanmean(dim=0) / observed
    offset = mean * (1 - chance / mean.square()).clamp(min=0)
    offset = offset.nan_to_num(0, 0, 0).where(often_zero & ~(targets < 0).any(dim=0), 0)
    return Chain(part, Affine.of(structure, offset=offset)) if offset.any() else part


def following_drift(structure: Structure, part: Part, series: Rows) -> Part:
    """Add the last stretch's mean error, as far as one stretch's has foretold the next one's."""
    errors = series.observed_targets() - predictions(part, series)
    limit = _LARGEST_ERROR * errors.abs().nanmedian(dim=0).values
    errors = errors.clamp(-limit, limit)
    latest_first = errors.flip(0).chunk(_STRETCHES)
    levels = torch.stack([stretch.nanmean(dim=0) for stretch in latest_first])
    standard = (levels / errors.square().nanmean(dim=0).sqrt()).nan_to_num(0, 0, 0)
    persistence = (standard[1:] * standard[:-1]).sum() / standard[1:].square().sum()
    if not persistence > 0:
        return part
    offset = persistence.clamp(max=1) * levels[0].nan_to_num(0, 0, 0)
    return Chain(part, Affine.of(structure, offset=offset))

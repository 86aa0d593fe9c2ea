"""Measuring what is normal for each series."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from upriver.models.graph.reach import links
from upriver.models.nn.sources.history.moves import RESOLUTION
from upriver.models.nn.sources.history.profile import FARTHEST, ROUNDING, TAILS, Profile
from upriver.models.nn.structure import Structure
from upriver.training.sources.history.normal import History
from upriver.training.sources.history.order_statistics import OrderStatistics
from upriver.training.sources.history.regressing import OUTLIER, fit_regression
from upriver.training.sources.history.wander import describe_wander

_MOST_PARENTS = 32
_OTHERS = 6
# Up to this many series, any may predict any other. Up to this many nodes, one of the same
# measurement may. Beyond, only a neighbour's may.
_ALL_PAIRS_UP_TO = 256
_SMALLEST_SCALE = 1e-25
# In spreads. The bounds keep a smooth series from magnifying noise.
_STEP_BOUNDS = (0.02, 2.0)
_JUMP, _POOLED_JUMP = 0.99, 0.999
_TWIN_CORRELATION = 0.6
# Of its level: the spread of a measurement that was read only once at each node.
_UNKNOWN_SPREAD = 0.2


def fit_profile(structure: Structure, history: History) -> Profile:
    _, nodes, measurements = history.values.shape
    parents = links(structure.graph)
    in_degrees = np.diff(parents.indptr)
    places = min(
        _MOST_PARENTS, int(in_degrees.max()) * measurements, 8 + 2 * int(in_degrees.mean())
    )
    profile = Profile(structure, measurements=measurements, parents=max(1, places), others=_OTHERS)
    _describe_levels(profile, history)
    _describe_steps(profile, history.values.diff(dim=0))
    scores = profile(history.values)
    describe_wander(profile, scores)

    edges, others = (
        torch.tensor(np.array(x.nonzero())).long() for x in (parents, parents + parents.T)
    )
    if nodes * measurements <= _ALL_PAIRS_UP_TO:
        others = (1 - torch.eye(nodes)).nonzero().T
    spread = OrderStatistics(scores).spread()
    fit_regression(profile.on_parents, edges, scores, spread)
    logarithmic = profile.on_a_log_scale(scores, profile.centre)
    fit_regression(profile.on_others, others, logarithmic, spread, nodes <= _ALL_PAIRS_UP_TO)
    return profile


def typical_size(profile: Profile) -> Tensor:
    """Each series' own size, or where that is 0, a typical node's."""
    return profile.centre.abs().where(profile.centre != 0, profile.pooled_size)


def _median_node(values: Tensor, among: Tensor, otherwise: float) -> Tensor:
    return values.where(among, torch.nan).nanmedian(dim=0).values.nan_to_num(otherwise)


def _describe_levels(profile: Profile, history: History) -> None:
    columns = OrderStatistics(history.values)
    count, centre, spread = columns.count, columns.quantile(0.5), columns.spread()
    profile.count[:], profile.presence[:] = count, count / history.lengths.clamp(min=1)
    profile.centre[:] = centre
    profile.pooled_size[:] = _median_node(centre.abs(), centre != 0, 1.0).clamp(min=_SMALLEST_SCALE)

    width = columns.quantile(1.0) - columns.quantile(0.0)
    finest = RESOLUTION * typical_size(profile)
    # What differs only by rounding is a constant.
    varies = width > ROUNDING * centre.abs()
    spread = spread * varies
    finest = torch.minimum(finest, width / 10).where(varies, finest)
    # A few readings may agree by chance, so they borrow from the other nodes.
    share = _median_node(spread / centre.abs(), (count > 1) & (centre != 0), _UNKNOWN_SPREAD)
    borrowed = share.clamp(max=1) * centre.abs() / count.clamp(min=1).square()
    scale = spread.where(spread > 0, finest).maximum(borrowed).clamp(min=_SMALLEST_SCALE)
    profile.scale[:] = scale
    for tail, beyond in enumerate(TAILS):
        profile.above[tail] = ((columns.quantile(1 - beyond) - centre) / scale).clamp(max=FARTHEST)
        profile.below[tail] = ((centre - columns.quantile(beyond)) / scale).clamp(max=FARTHEST)
    profile.common[:], profile.shares[:] = columns.common()


def _describe_steps(profile: Profile, steps: Tensor) -> None:
    columns, scale = OrderStatistics(steps), profile.scale
    step = columns.spread()
    profile.step[:] = step.where(step > ROUNDING * profile.centre.abs(), scale).clamp(
        *(x * scale for x in _STEP_BOUNDS)
    )
    jump = torch.maximum(columns.quantile(_JUMP), -columns.quantile(1 - _JUMP))
    profile.jump[:] = jump.maximum(profile.step)
    profile.pooled_step[:] = _median_node(profile.step, profile.count > 0, 0.0)
    pooled = (steps.abs() / (profile.step + profile.pooled_step)).clamp(max=FARTHEST)
    profile.pooled_jump[:] = OrderStatistics(pooled.flatten(0, 1)).quantile(_POOLED_JUMP)
    in_steps = (steps / profile.step).clamp(-OUTLIER, OUTLIER).nan_to_num().flatten(0, 1)
    unit = normalize(in_steps, dim=0)
    profile.twins[:] = ((unit.T @ unit).abs() > _TWIN_CORRELATION).fill_diagonal_(True)

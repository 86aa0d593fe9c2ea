"""Learning from history which series follow which others, whatever their names."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from upriver.models.nn.sources.history.regression import SeriesRegression
from upriver.training.sources.history.order_statistics import OrderStatistics

OUTLIER = 6.0
"""In spreads. What is fitted to history takes no reading as farther out than this."""
_VALUES_AT_ONCE = 1 << 22
_ROWS_FOR_CORRELATIONS = 500
# Two measurements of different names are linked if their levels and their steps correlate so well.
_CLEAR_CORRELATION = 0.3
_STANDARD_ERRORS = 4.0
_FEWEST_ROWS = 10
# A row counts as complete if its missing predictors add less variance than this.
_NEGLIGIBLE_VARIANCE = 0.02
_FEWEST_COMPLETE_ROWS = 20
# In spreads. The bounds keep a near-perfect fit from magnifying noise.
_UNEXPLAINED_BOUNDS = (0.05, 2.0)


def fit_regression(
    regression: SeriesRegression,
    pairs: Tensor,
    scores: Tensor,
    spread: Tensor,
    anywhere: bool = False,
) -> None:
    """Ridge regression of each series on its most telling predictors.

    Args:
        pairs: `[2, pairs]`: a node, and another whose series may predict its own.
        scores: history's z-scores, `[rows, nodes, measurements]`.
        spread: each series' own, which is under 1 where its z-scores have a borrowed scale.
        anywhere: the same measurement at any node may predict it too.
    """
    enough = (~scores.isnan()).sum(dim=0) >= _FEWEST_ROWS
    clipped = scores.clamp(-OUTLIER, OUTLIER)
    regression.mean[:] = clipped.nanmean(dim=0).nan_to_num()
    scores, clipped = scores - regression.mean, (clipped - regression.mean).where(enough, torch.nan)
    places = len(regression.predictors)
    predictors, used = _best(*_candidates(pairs, clipped, anywhere), enough.numel(), places)
    regression.predictors[:] = predictors.T.view_as(regression.predictors)

    observed, series = ~clipped.flatten(1).isnan().T, clipped.flatten(1).nan_to_num().T.contiguous()
    ridge = (1 + 1e-3 * len(clipped)) * torch.eye(places)
    slopes = torch.zeros(used.shape)
    at_once = max(1, _VALUES_AT_ONCE // (len(clipped) * places))
    for some in used.any(dim=1).nonzero()[:, 0].split(at_once):
        inputs = series[predictors[some]] * (used[some, :, None] & observed[some, None])
        solved = torch.linalg.solve(inputs @ inputs.mT + ridge, inputs @ series[some, :, None])
        slopes[some] = solved.squeeze(2)
    regression.slopes[:] = slopes.T.reshape_as(regression.slopes)
    # A series that hardly ever varied has nothing to explain, which is not an exact fit.
    unexplained = (_unexplained(regression, scores) / spread.clamp(max=1)).clamp(
        *_UNEXPLAINED_BOUNDS
    )
    regression.unexplained[:] = unexplained.where((spread > 0) & enough, 1.0)


def _candidates(pairs: Tensor, clipped: Tensor, anywhere: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Series, series that may predict them, and how well those do alone."""
    recent = clipped[:: -(-len(clipped) // _ROWS_FOR_CORRELATIONS)], clipped.diff(dim=0)
    levels, steps = (
        normalize(x[-_ROWS_FOR_CORRELATIONS:].nan_to_num().permute(1, 2, 0).contiguous(), dim=2)
        for x in recent
    )
    measurements = clipped.shape[2]
    count = (~clipped.isnan()).sum(dim=0)
    clear = (_STANDARD_ERRORS / count.sqrt()).clamp(min=_CLEAR_CORRELATION).unsqueeze(2)
    same = torch.eye(measurements, dtype=torch.bool)
    found = []
    at_once = max(1, _VALUES_AT_ONCE // (measurements * max(measurements, levels.shape[2])))
    for nodes, others in pairs.split(at_once, dim=1):
        strength = (levels[nodes] @ levels[others].mT).abs()
        both = strength.minimum((steps[nodes] @ steps[others].mT).abs())
        pair, own, theirs = ((same & (strength > 0)) | (both > clear[nodes])).nonzero().T
        merit = strength[pair, own, theirs] + (own == theirs)
        found.append(
            (nodes[pair] * measurements + own, others[pair] * measurements + theirs, merit)
        )
    if anywhere:
        strength = torch.einsum("amt,bmt->abm", levels, levels).abs()
        strength[pairs[0], pairs[1]] = 0
        strength.diagonal().zero_()
        nodes, others, own = (strength > clear.mT).nonzero().T
        merit = 1 + strength[nodes, others, own]
        found.append((nodes * measurements + own, others * measurements + own, merit))
    series, predictors, merits = map(torch.cat, zip(*found, strict=True))
    return series, predictors, merits


def _best(
    series: Tensor, predictors: Tensor, merits: Tensor, count: int, most: int
) -> tuple[Tensor, Tensor]:
    """`[count, most]`: each series' predictors, the best first, and the places in use."""
    order = merits.argsort(descending=True, stable=True)
    series, by_series = series[order].sort(stable=True)
    places = torch.arange(len(series)) - torch.searchsorted(series, series)
    kept = places < most
    table = torch.full((count, most), -1)
    table[series[kept], places[kept]] = predictors[order][by_series][kept]
    return table.clamp(min=0), table >= 0


def _unexplained(regression: SeriesRegression, scores: Tensor) -> Tensor:
    batches = scores.split(max(1, _VALUES_AT_ONCE // regression.slopes.numel()))
    added, variance = map(torch.cat, zip(*map(regression, batches), strict=True))
    complete = variance < _NEGLIGIBLE_VARIANCE
    usable = complete | (complete.sum(dim=0) < _FEWEST_COMPLETE_ROWS)
    return OrderStatistics((scores - added).where(usable, torch.nan)).spread()

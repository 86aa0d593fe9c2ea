"""What history says one series should do, given some others."""

import torch
from torch import Tensor, nn

# In spreads. Farther out than this, history has not shown that a slope still holds.
_FITTED_RANGE = 3.0
# The share of a prediction beyond that range which may be wrong.
_DOUBT = 0.3


class SeriesRegression(nn.Module):
    """Linear, on centred z-scores `[..., nodes, measurements]` that have NaN in their gaps."""

    predictors: Tensor
    """`[places, nodes, measurements]`: positions among all the series."""
    slopes: Tensor
    """The same shape, and 0 where a series has fewer predictors."""
    mean: Tensor
    """Of history's z-scores, with outliers clipped."""
    unexplained: Tensor
    """The spread of the z-score around its prediction."""

    def __init__(self, places: int, nodes: int, measurements: int) -> None:
        super().__init__()
        shape = places, nodes, measurements
        self.register_buffer("predictors", torch.zeros(shape, dtype=torch.int64))
        self.register_buffer("slopes", torch.zeros(shape))
        self.register_buffer("mean", torch.zeros(nodes, measurements))
        self.register_buffer("unexplained", torch.ones(nodes, measurements))

    def forward(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """What the observed predictors add to each score, and the variance that the others add."""
        theirs = scores.flatten(-2).index_select(-1, self.predictors.flatten())
        theirs = theirs.unflatten(-1, self.predictors.shape)
        gaps = theirs.isnan()
        added = torch.where(gaps, 0.0, theirs) * self.slopes
        return added.sum(dim=-3), (gaps * self.slopes.square()).sum(dim=-3)

    def residual(self, scores: Tensor) -> Tensor:
        """The part of each score that its predictors do not explain, in its own spreads."""
        added, variance = self(scores)
        doubt = _DOUBT * (added.abs() - _FITTED_RANGE).relu()
        spread = (self.unexplained.square() + variance + doubt.square()).sqrt()
        residual: Tensor = (scores - added) / spread
        return residual

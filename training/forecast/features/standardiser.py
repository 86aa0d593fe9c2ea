"""Standard units for features, in which a wild value does little harm."""

import torch
from torch import Tensor

_CASES_SAMPLED = 20_000
_EXTREME = 0.0005
_LEAST_SPREAD = 1e-4


class Standardiser:
    """The range of each feature, less its extremes, and its mean and spread within that."""

    def __init__(self, features: Tensor) -> None:
        cases = features.flatten(0, 1)
        sample = cases[torch.randperm(len(cases))[:_CASES_SAMPLED]]
        ends = torch.tensor([_EXTREME, 1 - _EXTREME])
        self.lowest, self.highest = (end.clone() for end in sample.quantile(ends, dim=0))
        bounded = sample.clamp(self.lowest, self.highest)
        self.centre, spread = bounded.mean(dim=0), bounded.std(dim=0, correction=0)
        self.spread = spread.where(spread > _LEAST_SPREAD, 1.0)

    def __call__(self, features: Tensor) -> Tensor:
        return features.clamp(self.lowest, self.highest).sub_(self.centre).div_(self.spread)

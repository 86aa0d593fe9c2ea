"""The quantile behind 90% intervals and 90% sets of sources."""

import math

from torch import Tensor

from upriver.models.scores import COVERAGE


def covering(scores: Tensor) -> float:
    """The least bound that a new score, exchangeable with `scores`, stays within 90% of the time.

    >>> import torch
    >>> covering(torch.arange(1.0, 20.0))
    18.0
    """
    rank = min(math.ceil(COVERAGE * (len(scores) + 1)), len(scores))
    return float(scores.kthvalue(rank).values) if rank else 1.0

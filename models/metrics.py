"""The scores that training, evaluation and the benchmarks report."""

import numpy as np

from upriver.models.arrays import Floats, Mask


def nmse(predicted: Floats, actual: Floats) -> float:
    """The mean over rows of `‖ŷ - y‖² / ‖y‖²`, on the entries of `actual` that are not NaN.

    A row of zeros has no norm of its own, so its error is set against the mean row's.

    >>> nmse(np.array([[1.0, 9.0]]), np.array([[2.0, np.nan]]))
    0.25
    """
    observed = ~np.isnan(actual)
    scored = observed.any(axis=1)
    errors = np.square(np.where(observed, predicted - actual, 0), dtype=np.float64).sum(axis=1)
    energies = np.nansum(np.square(actual, dtype=np.float64), axis=1)
    typical = energies[scored].mean() or 1.0
    return float((errors / np.where(energies > 0, energies, typical))[scored].mean())


def accuracy(scores: Floats, sources: Mask, top_k: int = 1) -> float:
    """The share of rows with a true source among their `top_k` highest scores."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :top_k]
    return float(np.take_along_axis(sources, best, axis=1).any(axis=1).mean())


def mean_average_precision(scores: Floats, sources: Mask) -> float:
    """The mean over rows of the precision at each true source's rank.

    >>> mean_average_precision(np.array([[0.9, 0.5, 0.1, 0.0]]), np.array([[1, 0, 0, 1]], bool))
    0.75
    """
    hits = np.take_along_axis(sources, np.argsort(-scores, axis=1, kind="stable"), axis=1)
    precision = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    return float(((precision * hits).sum(axis=1) / hits.sum(axis=1)).mean())

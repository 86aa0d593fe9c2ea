"""Which rows train a model, which choose among models, and which are kept for the final score."""

from dataclasses import dataclass

import numpy as np

from upriver.models.arrays import Floats, Indices
from upriver.models.errors import InputError
from upriver.training.options import TrainingOptions

FEWEST_ROWS = 10
_VALIDATION_SHARE, _TEST_SHARE = 0.2, 0.1
_NODES_SAMPLED = 256
# Successive rows are a series if they correlate by this much, or by two standard errors.
_SERIES_CORRELATION = 0.3


@dataclass(frozen=True)
class Split:
    train: Indices
    validation: Indices
    test: Indices
    in_time_order: bool = False


def split_rows(
    readings: Floats,
    options: TrainingOptions,
    time_order: Indices | None = None,
    classes: Indices | None = None,
) -> Split:
    """Split 70/20/10. A series keeps its order, so that no model is scored on its own past.

    Other rows are shuffled, and each of the `classes` is shared out in proportion.
    """
    count = len(readings)
    if count < FEWEST_ROWS:
        raise InputError(f"training needs at least {FEWEST_ROWS} usable rows, and got {count}")
    in_time_order = options.split == "time" or (
        options.split == "auto"
        # Rows sorted by label resemble their neighbours too, so only a time column counts there.
        and (time_order is not None or (classes is None and _looks_like_series(readings)))
    )
    if in_time_order:
        order = np.arange(count) if time_order is None else time_order
    else:
        order = np.random.default_rng(options.seed).permutation(count)
        if classes is not None:
            order = _interleaved(order, classes)
    test, validation = round(_TEST_SHARE * count), round(_VALIDATION_SHARE * count)
    first, second = count - validation - test, count - test
    return Split(order[:first], order[first:second], order[second:], in_time_order)


def _looks_like_series(readings: Floats) -> bool:
    """Whether successive rows are more alike than independent rows would be."""
    stride = max(1, readings.shape[1] // _NODES_SAMPLED)
    sample = np.ma.masked_invalid(readings[:, ::stride].astype(float))
    centred = (sample - sample.mean(axis=0)).filled(0)
    variances = np.square(centred).sum(axis=0)
    if not variances.any():
        return False
    varies = variances > 0
    correlations = (centred[1:] * centred[:-1]).sum(axis=0)[varies] / variances[varies]
    return bool(correlations.mean() > min(_SERIES_CORRELATION, 2 / np.sqrt(len(readings))))


def _interleaved(order: Indices, classes: Indices) -> Indices:
    """Reorder so that every stretch holds the classes in proportion, and the start has them all."""
    grouped = order[np.argsort(classes[order], kind="stable")]
    _, starts, sizes = np.unique(classes[grouped], return_index=True, return_counts=True)
    progress = np.empty(len(order))
    progress[grouped] = (np.arange(len(order)) - starts.repeat(sizes) + 0.5) / sizes.repeat(sizes)
    return order[np.argsort(progress[order], kind="stable")]

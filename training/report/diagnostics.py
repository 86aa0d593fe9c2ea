"""Where a model errs on its held-out rows, and whether its confidence is earned."""

import math
from dataclasses import dataclass

import numpy as np

from upriver.models.arrays import Doubles, Floats, Indices, Mask
from upriver.models.examples import node_mask
from upriver.models.scores import COVERAGE
from upriver.training.core.trained import TrainedModel

_MOST_VALUES = 2_000_000
_MARGIN_FACTORS = np.linspace(0, 2, 21)
_PROBABILITY_BINS = 10


@dataclass(frozen=True)
class Diagnostics:
    rows: int
    """How many held-out rows these come from."""
    errors: Doubles
    """Each node's root mean square error, or the share of its incidents that were missed.

    NaN for a node that these rows do not test.
    """
    cases: Indices
    """How many values or incidents each error comes from."""
    calibration: tuple[Doubles, Doubles]
    """A factor on the margin against its coverage, or a probability against its frequency."""
    claimed: float
    """The coverage of the intervals, or the mean probability of the first choice."""
    achieved: float

    def worst(self) -> Indices:
        """The tested nodes, from the largest error down. More cases break a tie."""
        order = np.lexsort((-self.cases, -self.errors))
        return order[self.cases[order] > 0]


def diagnostics_of(model: TrainedModel) -> Diagnostics:
    actual, answers = model.held_out.actual, model.held_out.answers
    if model.manifest.task == "source":
        rows = _thinned(np.flatnonzero(actual.any(axis=1)), actual.shape[1])
        return _of_sources(
            actual[rows] > 0, answers["logits"][rows], answers["probabilities"][rows]
        )
    rows = _thinned(np.arange(len(actual)), actual.shape[1])
    prediction, lower, upper = (
        answers[name][rows].astype(np.float64) for name in ("prediction", "lower", "upper")
    )
    misses = np.abs(prediction - actual[rows])
    if targets := model.manifest.targets:
        misses[:, ~node_mask(model.structure.graph, targets)] = np.nan
    return _of_predictions(
        misses, np.where(actual[rows] < prediction, prediction - lower, upper - prediction)
    )


def _thinned(rows: Indices, nodes: int) -> Indices:
    return rows[:: max(1, math.ceil(len(rows) * nodes / _MOST_VALUES))]


def _of_predictions(misses: Doubles, margins: Doubles) -> Diagnostics:
    """`margins` are the distances to the bounds on the side of the true values."""
    tested = ~np.isnan(misses)
    cases = tested.sum(axis=0)
    errors = np.sqrt(_share(np.nansum(misses**2, axis=0), cases))
    sizes, allowed = misses[tested], margins[tested]
    coverage = np.array([(sizes <= factor * allowed).mean() for factor in _MARGIN_FACTORS])
    achieved = float((sizes <= allowed).mean())
    return Diagnostics(len(misses), errors, cases, (_MARGIN_FACTORS, coverage), COVERAGE, achieved)


def _of_sources(sources: Mask, logits: Floats, probabilities: Floats) -> Diagnostics:
    """In a row with k sources, one is missed if it is not among the first k nodes."""
    order = np.argsort(-logits, axis=1, kind="stable")
    hits = np.take_along_axis(sources, order, axis=1)
    too_late = np.arange(hits.shape[1]) >= hits.sum(axis=1, keepdims=True)
    cases = sources.sum(axis=0)
    errors = _share(np.bincount(order[hits & too_late], minlength=len(cases)), cases)

    bins = np.minimum(probabilities * _PROBABILITY_BINS, _PROBABILITY_BINS - 1).astype(int).ravel()
    sizes = np.bincount(bins)
    said, seen = (
        _share(np.bincount(bins, values.ravel()), sizes)[sizes > 0]
        for values in (probabilities, sources)
    )
    claimed, achieved = float(probabilities.max(axis=1).mean()), float(hits[:, 0].mean())
    return Diagnostics(len(sources), errors, cases, (said, seen), claimed, achieved)


def _share(totals: Doubles | Indices, counts: Indices) -> Doubles:
    shares: Doubles = totals / np.where(counts, counts, np.nan)
    return shares

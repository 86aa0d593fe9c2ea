"""The real windows of history that the alarm must seldom call unusual."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.incident_scorer import IncidentScorer
from upriver.models.nn.sources.history.profile import HORIZONS
from upriver.training.sources.alarm import seldom_exceeded
from upriver.training.sources.feed import run_scorer
from upriver.training.sources.history.incidents import IncidentBatch
from upriver.training.sources.history.simulator import IncidentSimulator

# History holds few long windows, so those come from anywhere in it.
_LONGEST_HELD_OUT = 4
# Normal evidence reaches about twice as far beyond its median as its top tenth begins.
_FARTHEST_NORMAL = 3.0
# In log odds: how much more evidence a window of one length may need than one of another.
_MOST_CAUTION = 4.0
# The alarm is never set below about this, so a difference between calmer windows is none.
_CALM = 1.0


def normal_windows(
    scorer: IncidentScorer, simulator: IncidentSimulator, held_out: Tensor, rows: int, count: int
) -> tuple[IncidentBatch, Tensor]:
    """Windows of the length that is calmest, and the scorer's `caution` for every length.

    Args:
        held_out: those of history's `rows` that the scorer has not seen.
        count: about how many windows can be afforded.
    """
    found = []
    for length in HORIZONS:
        starts = held_out if length <= _LONGEST_HELD_OUT else torch.arange(rows)
        chosen = torch.randperm(len(starts))[: int(count / 4 / length**0.5)]
        windows = simulator.normal(starts[chosen], length)
        evidence = run_scorer(scorer, windows.inputs)[1]
        # A long window shows whether a change lasts, and `normal` has left out those that do.
        if length <= _LONGEST_HELD_OUT:
            is_normal = _is_no_incident(evidence)
            windows, evidence = windows[is_normal], evidence[is_normal]
        found.append((windows, seldom_exceeded(evidence)))
    highest = torch.stack([evidence for _, evidence in found]).clamp(min=_CALM)
    caution = (highest - highest.min()).clamp(max=_MOST_CAUTION)
    return found[highest.argmin()][0], caution.view(-1, 1, 1)


def _is_no_incident(evidence: Tensor) -> Tensor:
    """Some windows of history must hold one that nobody noted."""
    median, high = evidence.quantile(0.5), evidence.quantile(0.9)
    return evidence <= median + _FARTHEST_NORMAL * (high - median)

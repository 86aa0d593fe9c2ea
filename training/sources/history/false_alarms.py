"""The real windows of history that the alarm must seldom call unusual."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.incident_scorer import IncidentScorer
from upriver.models.nn.sources.history.window_summary import LONG_WINDOW, SHORT_WINDOW
from upriver.training.sources.alarm import seldom_exceeded
from upriver.training.sources.feed import run_scorer
from upriver.training.sources.history.incidents import IncidentBatch
from upriver.training.sources.history.simulator import IncidentSimulator

_SHORT_LENGTHS = (1, 3, SHORT_WINDOW)
_SHORT_FOR_EACH_LONG = 8
# Normal evidence reaches about twice as far beyond its median as its top tenth begins.
_FARTHEST_NORMAL = 3.0
# In log odds: how much more evidence a long window may need than a short one.
_CAUTION = -2.5, 3.0
# The alarm is never set below about this, so a difference between calmer windows is none.
_CALM = 0.3


def normal_windows(
    scorer: IncidentScorer, simulator: IncidentSimulator, held_out: Tensor, rows: int, count: int
) -> tuple[IncidentBatch, Tensor]:
    """Up to `count` short ones from the `held_out` rows, and the scorer's `caution` for long ones.

    Those come from anywhere in history's `rows`, which hold few.
    """
    starts = held_out[torch.randperm(len(held_out))[: count // 2]]
    short = IncidentBatch.joined(
        simulator.normal(starts[turn :: len(_SHORT_LENGTHS)], length)
        for turn, length in enumerate(_SHORT_LENGTHS)
    )
    long = simulator.normal(torch.randint(rows, (count // 2 // _SHORT_FOR_EACH_LONG,)), LONG_WINDOW)
    (normal, low), (_, high) = (_without_incidents(scorer, each) for each in (short, long))
    return normal, (high.clamp(min=_CALM) - low.clamp(min=_CALM)).clamp(*_CAUTION)


def _without_incidents(
    scorer: IncidentScorer, windows: IncidentBatch
) -> tuple[IncidentBatch, Tensor]:
    """Less those that must hold one which nobody noted, and the evidence that few of them pass."""
    evidence = run_scorer(scorer, windows.inputs)[1]
    median, high = evidence.quantile(0.5), evidence.quantile(0.9)
    normal = evidence <= median + _FARTHEST_NORMAL * (high - median)
    return windows[normal], seldom_exceeded(evidence[normal])

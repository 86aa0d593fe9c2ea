"""The longer a change lasts, the surer the incident. The network underrates that."""

from torch import Tensor

from upriver.models.nn.sources.history.node_features import NodeFeatures
from upriver.models.nn.sources.history.window_summary import LONG_WINDOW

# In log odds, for each unit of evidence that lasts or that is only brief.
_WEIGHT = 2.3
# In evidence: where a lasting change begins to count, and the most of either kind that does.
_ORDINARY, _MOST_LASTING, _MOST_BRIEF = 1.5, 1.5, 2.0
# In rows: a change is no longer brief from the first, and comes to last between the others.
_BRIEF, _BEGINS_TO_LAST, _LASTS = 2.5, 3.0, 8.0


def persistence(features: NodeFeatures) -> Tensor:
    """`[batch, 1]`, to add to the evidence of an incident.

    Only a window with a baseline gains, and only one of several rows loses.
    """
    changes, profile = features.changes, features.changes.profile
    evidence, rows = changes.rare_evidence, features.series.onsets.rows_beyond
    stays_down = changes.evidence * _lasts(changes.down * changes.now.rows.clamp(max=LONG_WINDOW))
    lasting = _largest((evidence * _lasts(rows)).maximum(stays_down) * changes.seen_before)

    # A return to history's level is the end of a spike in the baseline.
    from_history = (1 + (changes.now.mean - profile.centre).abs() / profile.scale).log() + 1
    held = (evidence * (rows - 1).clamp(0.0, 1.0)).minimum(
        from_history.where(changes.known, evidence)
    )
    silent_rows = changes.silence * changes.now.rows
    stays_silent = changes.silence.maximum((silent_rows - _BRIEF).clamp(0.0, 1.0))
    held = (held * (rows / _BRIEF).clamp(max=1)).maximum(changes.evidence * stays_silent)
    brief = (_largest(changes.evidence) - _largest(held)).clamp(0.0, _MOST_BRIEF)
    brief = brief * (_largest(changes.now.rows) - 1).clamp(0.0, 1.0)
    return _WEIGHT * ((lasting - _ORDINARY).clamp(0.0, _MOST_LASTING) - brief)


def _lasts(rows: Tensor) -> Tensor:
    return ((rows - _BEGINS_TO_LAST) / (_LASTS - _BEGINS_TO_LAST)).clamp(0.0, 1.0)


def _largest(values: Tensor) -> Tensor:
    return values.amax(dim=(1, 2)).unsqueeze(1)

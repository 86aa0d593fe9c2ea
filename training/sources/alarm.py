"""Whether, and how, a model can say that a reading holds an incident at all."""

import logging
import math

from torch import Tensor

from upriver.training.core.calibration import Calibration, fit_sigmoid
from upriver.training.sources.feed import Feed, run_scorer

log = logging.getLogger(__name__)

_FEWEST_NORMAL_CASES = 2
_LEAST_SHARE_ABOVE_NORMAL = 0.75
_LEAST_SHARE_ABOVE_NOISE = 0.9

_FALSE_ALARMS = 0.02
_LEAST_ODDS = 1 / 9
# In log odds: the quantile of a few hundred readings is itself uncertain.
_MARGIN = 0.5


def fit_alarm(feed: Feed, evidence: Tensor) -> Calibration | None:
    """What turns the `evidence` of the calibration cases into the log odds of an incident.

    None if nothing shows what a normal reading looks like.
    """
    incidents = feed.calibration.incidents
    if feed.normal_is_certain or _stand_out(evidence[incidents], evidence[~incidents]):
        alarm = fit_sigmoid(evidence, incidents)
        if feed.normal_inputs is None:
            return alarm
        _, normal = run_scorer(feed.learned.scorer, feed.normal_inputs)
        return _with_few_false_alarms(alarm, incidents, normal, feed.most_odds)
    if feed.learned.gives_log_odds and (~incidents).sum() < _FEWEST_NORMAL_CASES:
        above_noise = (evidence[incidents] > 0).float().mean()
        if above_noise >= _LEAST_SHARE_ABOVE_NOISE:
            return Calibration()
    log.info(
        "Answers will not say when nothing is unusual. That takes rows with no label that "
        "are normal, and not incidents whose source is unknown."
    )
    return None


def seldom_exceeded(normal: Tensor) -> Tensor:
    """The evidence above which `normal` readings would be false alarms."""
    return normal.quantile(1 - _FALSE_ALARMS)


def _stand_out(incidents: Tensor, normal: Tensor) -> bool:
    """Unlabelled rows that are really incidents would give all readings one answer."""
    if len(normal) < _FEWEST_NORMAL_CASES:
        return False
    return bool((incidents > normal.quantile(0.5)).float().mean() >= _LEAST_SHARE_ABOVE_NORMAL)


def _with_few_false_alarms(
    alarm: Calibration, incidents: Tensor, normal: Tensor, most_odds: float
) -> Calibration:
    """Replace the cases' own odds of an incident with the highest that `normal` evidence allows."""
    offset = alarm.offset - math.log((incidents.sum() + 1) / ((~incidents).sum() + 1))
    highest = alarm.factor * seldom_exceeded(normal) + offset
    prior = float((-highest - _MARGIN).clamp(math.log(_LEAST_ODDS), math.log(most_odds)))
    return Calibration(alarm.factor, offset + prior)

"""From whole events, labelled with their sources, to a trained model."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from upriver.models.arrays import Indices
from upriver.models.data.windows import usual_step_seconds
from upriver.models.errors import InputError, quoted
from upriver.models.examples import Examples, node_mask
from upriver.models.incidents.incident import Incident, stacked
from upriver.models.nn.sources.labelled.forest import TimingScorer
from upriver.models.nn.sources.labelled.timing import OPENING_READINGS, EventTiming
from upriver.models.nn.structure import Structure
from upriver.training.core.fitting import predict
from upriver.training.core.trained import TrainedModel
from upriver.training.options import TrainingOptions
from upriver.training.sources.feed import Cases, Feed, Learned, objective_for
from upriver.training.sources.labelled.forest import grow_forest
from upriver.training.sources.labelled.unlabelled import unknown_incidents
from upriver.training.sources.pipeline import source_model
from upriver.training.sources.split import split_labelled

NAME = "timing-forest"

_DEVIATIONS_IN_A_MAD = 1.48
_THRESHOLD_DEVIATIONS = 4.0
# Events have levels of their own if those vary this many times as much as successive readings.
_OWN_LEVEL_DEVIATIONS = 2.0
# Where there is no noise, as a share of the series' typical peak.
_FAINTEST = 1e-4
# A series has a direction if so many times as many events move it that way, by so many thresholds.
_ONE_WAY, _CLEAR = 5, 1.5
_MIXTURE_ROUNDS = 30


def train_on_series(
    structure: Structure, incidents: Sequence[Incident], options: TrainingOptions
) -> TrainedModel:
    if options.arch not in ("auto", NAME):
        raise InputError(f"`during` alone trains a {NAME}, and not `arch` {quoted(options.arch)}")
    measurements = incidents[0].during.measurements
    step_seconds = usual_step_seconds(max(incidents, key=lambda one: len(one.during.values)).during)
    shape = len(structure), len(measurements)
    values = stacked([one.during for one in incidents], shape, None, step_seconds)
    windows = torch.as_tensor(values, dtype=torch.float32)
    labels = np.array([node_mask(structure.graph, one.sources) for one in incidents])
    sources = torch.as_tensor(labels)

    # The thresholds owe nothing to the labels, so all events may set them.
    timing = _fit_timing(structure, windows)
    features = predict(timing, windows)
    summaries = features.numpy(force=True)
    unknown = unknown_incidents(summaries, labels.sum(axis=1) > 0, options.seed)
    split = split_labelled(Examples(summaries, labels.astype(np.float32)), options, unknown)
    validation, test = (Cases([windows[x]], sources[x]) for x in (split.validation, split.test))

    def grown_on(*parts: Indices) -> TimingScorer:
        rows = np.concatenate(parts)
        return TimingScorer(
            timing, grow_forest(structure, features[rows], sources[rows], options.seed)
        )

    scorer = grown_on(split.train)
    refitted = grown_on(split.train, split.validation)
    final = grown_on(split.train, split.validation, split.test)
    scorer.mixture = refitted.mixture = final.mixture = _fit_mixture(scorer, validation)
    objective = objective_for(options, labels)
    feed = Feed(
        Learned(NAME, scorer, objective, {}, refitted=refitted, final=final),
        validation,
        test,
        baselines={
            "majority class": sources[split.train].sum(dim=0).float().expand_as(test.sources),
            "first sensor to rise": _opinions(scorer, test)[:, :, 2],
        },
        data=[values.reshape(-1, *shape), labels],
        normal_is_certain=False,
        facts={"measurements": measurements, "step_seconds": step_seconds},
    )
    return source_model(structure, feed, options)


def _fit_timing(structure: Structure, windows: Tensor) -> EventTiming:
    """Each sensor's level, and how far from it noise does not reach."""
    places = (~windows.isnan()).flatten(0, 1).any(dim=0).flatten().nonzero()[:, 0]
    if not len(places):
        raise InputError("`during` has no readings")
    readings = windows.flatten(2)[:, :, places]
    is_opening = (~readings.isnan()).cumsum(dim=1) <= OPENING_READINGS
    opening = readings.where(is_opening, torch.nan)
    level = _median(opening)
    scatter = _DEVIATIONS_IN_A_MAD * _median((opening - level).abs())
    noise = _DEVIATIONS_IN_A_MAD * _median(opening.diff(dim=1).abs()) / 2**0.5
    has_own_level = (scatter > _OWN_LEVEL_DEVIATIONS * noise) & (
        readings.shape[1] > 3 * OPENING_READINGS
    )
    changes = (readings - level).abs().nan_to_num()
    peaks = changes.amax(dim=1, keepdim=True)
    smallest = changes.where(changes > 0, torch.inf).amin(dim=(0, 1)).nan_to_num(posinf=1) / 2
    faintest = smallest.maximum(_FAINTEST * _median(peaks.where(peaks > 0, torch.nan)))

    timing = EventTiming(structure, series=len(places), measurements=windows.shape[3])
    timing.places, timing.level = places, level
    timing.leeway = _THRESHOLD_DEVIATIONS * scatter * has_own_level
    timing.threshold = faintest.maximum(_THRESHOLD_DEVIATIONS * noise.where(has_own_level, scatter))
    timing.direction = _direction(timing.changes(readings))
    return timing


def _direction(changes: Tensor) -> Tensor:
    """The way that each series moves in most of the events that move it, or else 0."""
    farthest = changes.gather(1, changes.abs().argmax(dim=1, keepdim=True))[:, 0]
    rises, drops = (farthest > _CLEAR).sum(dim=0), (farthest < -_CLEAR).sum(dim=0)
    return (rises > _ONE_WAY * (drops + 1)).float() - (drops > _ONE_WAY * (rises + 1)).float()


def _median(values: Tensor) -> Tensor:
    """Of each series over `[events, time]`, and 0 where it has no value."""
    padded = torch.cat([values.flatten(0, 1), torch.full((1, values.shape[2]), torch.nan)])
    return padded.nanmedian(dim=0).values.nan_to_num()


def _opinions(scorer: TimingScorer, cases: Cases) -> Tensor:
    return scorer.opinions(predict(scorer.parts[0], *cases.inputs))[0]


def _fit_mixture(scorer: TimingScorer, validation: Cases) -> Tensor:
    """By expectation maximisation, with one imagined event that bears out each opinion."""
    chances, mixture = _opinions(scorer, validation)[validation.sources], scorer.mixture
    for _ in range(_MIXTURE_ROUNDS):
        credit = (chances * mixture / (chances @ mixture).unsqueeze(1)).sum(dim=0) + 1
        mixture = credit / credit.sum()
    return mixture

"""From a graph and normal history, with or without some labels, to a trained source model."""

from dataclasses import asdict, replace

import torch

from upriver.models.errors import InputError, quoted
from upriver.models.examples import Examples
from upriver.models.io.tables import SignalTable
from upriver.models.nn.sources.history.incident_scorer import IncidentScorer
from upriver.models.nn.sources.history.mixture import Mixture
from upriver.models.nn.structure import Structure
from upriver.training.core.budget import default_budget
from upriver.training.core.centring import centred_examples, centred_table
from upriver.training.core.memory import require_memory
from upriver.training.core.progress import progress_bar
from upriver.training.core.trained import TrainedModel
from upriver.training.options import TrainingOptions
from upriver.training.sources.feed import Feed, Learned, objective_for
from upriver.training.sources.history.baselines import baseline_rankings
from upriver.training.sources.history.false_alarms import normal_windows
from upriver.training.sources.history.incidents import IncidentBatch
from upriver.training.sources.history.learning import learn_gnns
from upriver.training.sources.history.profiling import fit_profile
from upriver.training.sources.history.split import split_history
from upriver.training.sources.history.training_rows import TrainingData
from upriver.training.sources.pipeline import source_model
from upriver.training.sources.sizing import affordable_rows
from upriver.training.sources.split import split_labelled

NAME = "incidents"
_ENOUGH_LABELS_TO_HOLD_OUT = 100
# Simulating takes half of the time, which other models need not spend.
_LONGER_THAN_USUAL = 1.5
_SHARE_FOR_LEARNING = 0.8
_MOST_LEARNING_SECONDS = 40.0
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 100, 4_000
_HELD_OUT_SERIES_PER_SECOND = 6_000
_HELD_OUT_LENGTHS = (1, 3, 6)
_LABELS_FOR_HALF_THE_SIGNS = 30
_VAGUENESS = 0.5
# Later days hold surprises that history did not, so a calm history earns no eager alarm.
_MOST_ODDS = 1.3


def train_on_history(
    structure: Structure, history: SignalTable, labelled: Examples | None, options: TrainingOptions
) -> TrainedModel:
    """Learn from incidents simulated on `history`, and from the `labelled` ones too."""
    if options.arch not in ("auto", NAME):
        raise InputError(
            f"`normal` has one architecture, so leave out `arch` {quoted(options.arch)}"
        )
    history, levels = centred_table(history)
    labelled = labelled and centred_examples(labelled, levels)
    readings, train, validation, test = split_history(history, options)
    measurements = len(history.measurements)
    require_memory(structure.graph, len(readings) + 2 * _FEWEST_HELD_OUT, options, measurements)
    for_training, for_calibration, for_test = _labelled_incidents(labelled, history, options)
    objective = objective_for(options, labelled.answers if labelled else None)
    data = TrainingData(structure, readings.part(train), for_training, objective)
    budget = options.budget or _LONGER_THAN_USUAL * default_budget(len(structure))
    seconds = min(_SHARE_FOR_LEARNING * budget, _MOST_LEARNING_SECONDS)
    with progress_bar(NAME, options.quiet) as progress:
        gnns = learn_gnns(data, options, seconds, progress)

    # The shipped profile knows the held-out rows too: they hold the latest readings, and may be
    # all that a rarely seen node has.
    profile, final = fit_profile(structure, data.history), fit_profile(structure, readings)
    mixture = _mixture(for_training, objective.multiple) if measurements > 1 else None
    scorer = IncidentScorer(profile, *gnns)
    tested, shipped = (IncidentScorer(each, *gnns, mixture=mixture) for each in (profile, final))
    learned = Learned(
        NAME, scorer, objective, {NAME: progress.curve}, refitted=tested, final=shipped
    )
    scorer.ignored[:] = tested.ignored[:] = shipped.ignored[:] = torch.as_tensor(history.worded)

    simulator = replace(data, history=readings).simulator(final)
    most = budget * _HELD_OUT_SERIES_PER_SECOND / measurements**0.5
    count = affordable_rows(structure, _MOST_HELD_OUT, readings=most, fewest=_FEWEST_HELD_OUT)
    simulated = simulator.draw(validation, count, _HELD_OUT_LENGTHS)
    calibration = IncidentBatch.joined([*simulated, *filter(None, [for_calibration])])
    for_score = [for_test] if for_test else simulator.draw(test, count, _HELD_OUT_LENGTHS)
    unseen = IncidentBatch.joined(for_score).without_normal_rows()
    normal, caution = normal_windows(scorer, simulator, validation, len(readings), count)
    tested.caution[:] = shipped.caution[:] = caution
    feed = Feed(
        learned,
        calibration.cases(),
        unseen.cases(),
        baseline_rankings(profile, unseen.window),
        data=[history.values, *([labelled.inputs, labelled.answers] if labelled else [])],
        test_is_simulated=not for_test,
        normal_inputs=normal.inputs,
        most_odds=_MOST_ODDS,
        facts={"measurements": history.measurements},
    )
    return source_model(structure, feed, options).with_levels(levels)


def _mixture(labelled: IncidentBatch | None, multiple: bool) -> dict[str, float]:
    """Labels teach what the signs stand in for. Several sources need no probability spread out."""
    signs = _LABELS_FOR_HALF_THE_SIGNS / (_LABELS_FOR_HALF_THE_SIGNS + len(labelled or ()))
    return asdict(Mixture(signs, vagueness=1.0 if multiple else _VAGUENESS))


def _labelled_incidents(
    labelled: Examples | None, history: SignalTable, options: TrainingOptions
) -> tuple[IncidentBatch | None, ...]:
    """Those for training, calibration and the test. A few all go to training."""
    if labelled is None:
        return None, None, None
    incidents = IncidentBatch.labelled(labelled, history)
    if len(incidents) < _ENOUGH_LABELS_TO_HOLD_OUT:
        return incidents, None, None
    split = split_labelled(labelled, options)
    return tuple(
        incidents[torch.as_tensor(rows)] for rows in (split.train, split.validation, split.test)
    )

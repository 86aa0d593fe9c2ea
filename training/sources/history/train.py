"""From a graph and normal history, with or without some labels, to a trained source model."""

from dataclasses import replace

import torch
from torch import Tensor

from upriver.models.errors import InputError, quoted
from upriver.models.examples import Examples
from upriver.models.io.tables import SignalTable
from upriver.models.nn.sources.history.incident_scorer import IncidentScorer
from upriver.models.nn.sources.history.window_summary import LONG_WINDOW, SHORT_WINDOW
from upriver.models.nn.structure import Structure
from upriver.training.core.centring import centred_examples, centred_table
from upriver.training.core.memory import require_memory
from upriver.training.core.progress import progress_bar
from upriver.training.core.trained import TrainedModel
from upriver.training.options import TrainingOptions
from upriver.training.sources.alarm import seldom_exceeded
from upriver.training.sources.feed import Feed, Learned, objective_for, run_scorer
from upriver.training.sources.history.baselines import baseline_rankings
from upriver.training.sources.history.incidents import Incidents
from upriver.training.sources.history.learning import learn_gnns
from upriver.training.sources.history.profiling import fit_profile
from upriver.training.sources.history.split import split_history
from upriver.training.sources.history.training_rows import TrainingData
from upriver.training.sources.pipeline import source_model
from upriver.training.sources.sizing import affordable_rows, budget_seconds
from upriver.training.sources.split import split_labelled

NAME = "incidents"
_ENOUGH_LABELS_TO_HOLD_OUT = 100
_SHARE_FOR_LEARNING = 0.8
_MOST_LEARNING_SECONDS = 40.0
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 100, 4_000
_HELD_OUT_SERIES_PER_SECOND = 8_000
_HELD_OUT_LENGTHS = (1, 3, 6)
_NORMAL_LENGTHS = (1, 3, SHORT_WINDOW)
# All in log odds. A normal window with more evidence is taken for an incident that nobody noted.
_HIGHEST_IN_A_SHORT_WINDOW, _HIGHEST_IN_A_LONG_WINDOW = 3.0, 4.0
_CAUTION = -1.5, 3.0
_CASES_FOR_A_LONG_WINDOW = 16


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
    budget = budget_seconds(structure, options)
    seconds = min(_SHARE_FOR_LEARNING * budget, _MOST_LEARNING_SECONDS)
    with progress_bar(NAME, options.quiet) as progress:
        gnns = learn_gnns(data, options, seconds, progress)

    # The shipped profile knows the held-out rows too: they hold the latest readings, and may be
    # all that a rarely seen node has.
    profile, final = fit_profile(structure, data.history), fit_profile(structure, readings)
    scorer, shipped = IncidentScorer(profile, *gnns), IncidentScorer(final, *gnns)
    scorer.ignored[:] = shipped.ignored[:] = torch.as_tensor(history.worded)
    learned = Learned(NAME, scorer, objective, {NAME: progress.curve}, final=shipped)

    simulator = replace(data, history=readings).simulator(final)
    most = budget * _HELD_OUT_SERIES_PER_SECOND / measurements**0.5
    count = affordable_rows(structure, _MOST_HELD_OUT, readings=most, fewest=_FEWEST_HELD_OUT)
    simulated = simulator.draw(validation, count, _HELD_OUT_LENGTHS)
    calibration = Incidents.joined([*simulated, *filter(None, [for_calibration])])
    tested = [for_test] if for_test else simulator.draw(test, count, _HELD_OUT_LENGTHS)
    unseen = Incidents.joined(tested).without_normal_rows()
    starts = validation[torch.randperm(len(validation))[: count // 2]]
    normal = Incidents.joined(
        simulator.normal(starts[turn :: len(_NORMAL_LENGTHS)], length)
        for turn, length in enumerate(_NORMAL_LENGTHS)
    )
    anywhere = torch.randint(len(readings), (count // _CASES_FOR_A_LONG_WINDOW,))
    long = simulator.normal(anywhere, LONG_WINDOW)
    scorer.caution[:] = shipped.caution[:] = _caution(scorer, normal, long)
    feed = Feed(
        learned,
        calibration.cases(),
        unseen.cases(),
        baseline_rankings(profile, unseen.window),
        data=[history.values, *([labelled.inputs, labelled.answers] if labelled else [])],
        test_is_simulated=not for_test,
        normal_inputs=normal.inputs,
        facts={"measurements": history.measurements},
    )
    return source_model(structure, feed, options).with_levels(levels)


def _caution(scorer: IncidentScorer, short: Incidents, long: Incidents) -> Tensor:
    """What keeps false alarms as rare in `long` normal windows as in `short` ones."""
    low, high = (seldom_exceeded(run_scorer(scorer, each.inputs)[1]) for each in (short, long))
    excess = high.clamp(max=_HIGHEST_IN_A_LONG_WINDOW) - low.clamp(max=_HIGHEST_IN_A_SHORT_WINDOW)
    return excess.clamp(*_CAUTION)


def _labelled_incidents(
    labelled: Examples | None, history: SignalTable, options: TrainingOptions
) -> tuple[Incidents | None, ...]:
    """Those for training, calibration and the test. A few all go to training."""
    if labelled is None:
        return None, None, None
    incidents = Incidents.labelled(labelled, history)
    if len(incidents) < _ENOUGH_LABELS_TO_HOLD_OUT:
        return incidents, None, None
    split = split_labelled(labelled, options)
    return tuple(
        incidents[torch.as_tensor(rows)] for rows in (split.train, split.validation, split.test)
    )

"""From a graph and tables to a trained diffusion model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from upriver.models.arrays import Indices
from upriver.models.bundle.manifest import Trial
from upriver.models.examples import Examples, diffusion_examples, node_mask, node_names
from upriver.models.io.graphs import GraphSource, read_graph
from upriver.models.io.options import GraphOptions, Period, TableOptions
from upriver.models.io.tables import TableSource
from upriver.models.io.tables.merged import merged_for_training
from upriver.models.nn.diffusion.network import DiffusionNetwork
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure
from upriver.training.core.arguments import options_or_defaults
from upriver.training.core.centring import centred_diffusion
from upriver.training.core.environment import training_on
from upriver.training.core.fitting import predictions
from upriver.training.core.gaps import finish_filler
from upriver.training.core.objective import SquaredError
from upriver.training.core.problem import Problem
from upriver.training.core.selection import Entry, search
from upriver.training.core.trained import HeldOut, TrainedModel, answers_of, manifest_of
from upriver.training.diffusion.baselines import held_out_scores
from upriver.training.diffusion.blend import Blend, choose_blend
from upriver.training.diffusion.idle_options import report_idle_options
from upriver.training.diffusion.intervals.coverage import (
    Misses,
    cover,
    cover_later_rows,
    follow_each_node,
)
from upriver.training.diffusion.intervals.margins import calibrate_margins
from upriver.training.diffusion.intervals.uncertainty import learn_ranges
from upriver.training.diffusion.privacy import spans_rows
from upriver.training.diffusion.refitting import refitted, resume_networks
from upriver.training.diffusion.setup.base import Setup
from upriver.training.diffusion.setup.cleaning import without_wild_cells
from upriver.training.diffusion.setup.snapshots import SnapshotSetup
from upriver.training.diffusion.setup.windows import WindowSetup, requested_layout
from upriver.training.options import TrainingOptions


def train_diffusion(
    graph: GraphSource,
    *,
    inputs: TableSource | None = None,
    outputs: TableSource | None = None,
    signals: TableSource | None = None,
    targets: Sequence[str | int] | int = (),
    window: int | None = None,
    measurement: str | None = None,
    options: TrainingOptions | None = None,
    graph_options: GraphOptions | None = None,
    table_options: TableOptions | None = None,
) -> TrainedModel:
    """Learn `outputs` from `inputs`, or the `targets` columns of `signals` from the others.

    With a `window`, the model also sees that many time steps of every measurement, ending with the
    one that it predicts. `measurement` names the one to predict, where a table has several.
    """
    options, table_options = options_or_defaults(options), table_options or TableOptions()
    targets = [int(targets)] if isinstance(targets, int | np.integer) else targets
    layout = requested_layout(window, measurement, options)
    report_idle_options(options)
    named = read_graph(graph, graph_options, beside=(inputs, outputs, signals))
    merged = partial(merged_for_training, nodes=named.nodes, options=table_options, equal_say=False)
    (inputs, of_inputs), (signals, of_signals) = merged(inputs), merged(signals)
    outputs, _ = merged(outputs)
    with training_on(named, options) as structure:
        examples = diffusion_examples(
            structure.graph,
            inputs=inputs,
            outputs=outputs,
            signals=signals,
            targets=targets,
            table_options=table_options,
            layout=layout,
        )
        distinct = tuple(dict.fromkeys(node_names(structure.graph, targets)))
        examples, *levels = centred_diffusion(examples, bool(distinct))
        model = _train(structure, examples, distinct, options, table_options.period)
        return model.with_levels(*levels).with_members(of_inputs or of_signals)


def _train(
    structure: Structure,
    examples: Examples,
    targets: tuple[str, ...],
    options: TrainingOptions,
    period: Period | None,
) -> TrainedModel:
    examples = without_wild_cells(examples, structure.graph.nodes)
    withheld = torch.as_tensor(node_mask(structure.graph, targets))
    echoed = ~withheld if targets else withheld
    kind = SnapshotSetup if examples.windows is None else WindowSetup
    setup = kind(structure, examples, withheld, echoed, options)
    split = setup.split

    train, validation = setup.rows(split.train), setup.rows(split.validation)
    objective = SquaredError()
    problem = Problem(structure, train, validation, objective, options, split.in_time_order)

    # Choose a model, on the validation rows.
    entries = search(
        setup.candidates(), replace(problem, curve_loss=partial(objective.loss, rows=validation))
    )
    blend = choose_blend(entries, problem)
    chosen = blend.average(structure)
    leaderboard = _leaderboard(blend.name, chosen, entries, problem, setup.answer_unit)

    # Give it intervals.
    network = setup.network(setup.in_users_units(chosen))
    network.echoed = echoed
    _learn_ranges(network, setup, np.r_[split.train, split.validation])
    calibrate_margins(network, setup.inputs, setup.answers, split)
    misses = cover_later_rows(network, blend, problem, setup)

    # Score it on the test rows, having learned from all the others.
    network.replace_body(setup.in_users_units(refitted(blend, problem, train + validation)))
    unseen, actual = setup.inputs_of(split.test), examples.answers[split.test]
    held_out = HeldOut([unseen], actual, answers_of(network, unseen))
    scores = held_out_scores(held_out, problem, setup)

    # The test rows are now free to use too.
    misses = cover(network, Misses.joined([misses, Misses.of(held_out.answers, actual)]))
    if split.in_time_order:
        follow_each_node(network, misses, len(split.test))
    _finish(network, blend, problem, setup)
    readings = examples.inputs if examples.windows is None else examples.windows.values
    manifest = manifest_of(
        blend.name,
        network,
        structure,
        [readings, examples.answers],
        task="diffusion",
        targets=targets,
        period=period,
        metrics=scores,
        leaderboard=leaderboard,
        seed=options.seed,
        spans_rows=spans_rows(network, len(examples.answers)),
        **setup.facts(),
    )
    return TrainedModel(network, structure, manifest, held_out, {e.name: e.curve for e in entries})


def _finish(network: DiffusionNetwork, blend: Blend, problem: Problem, setup: Setup) -> None:
    """With its score taken, the model learns from every row."""
    every = np.r_[setup.split.train, setup.split.validation, setup.split.test]
    resume_networks(blend, problem, setup, every)
    network.replace_body(setup.in_users_units(refitted(blend, problem, setup.rows(every))))
    finish_filler(setup.structure, setup.filler, setup.readings(every))
    _learn_ranges(network, setup, every)


def _learn_ranges(network: DiffusionNetwork, setup: Setup, rows: Indices) -> None:
    readings = setup.readings(rows)
    newest = network.snapshot(readings if readings.ndim == 2 else readings.unsqueeze(1))
    learn_ranges(network, readings, newest.where(network.echoed, setup.answers[rows]))


def _leaderboard(
    name: str, chosen: Part, entries: list[Entry], problem: Problem, unit: float
) -> tuple[Trial, ...]:
    """The chosen model first, and then the other candidates by their loss."""

    def trial(name: str, part: Part) -> Trial:
        answers, rows = predictions(part, problem.validation), problem.validation
        loss, score = problem.objective.loss(answers, rows), problem.objective.score(answers, rows)
        return Trial(name=name, loss=float(loss), score=unit * score)

    return trial(name, chosen), *(trial(e.name, e.fit.part) for e in entries if e.name != name)

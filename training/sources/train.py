"""From a graph and labelled readings to a trained source model."""

from itertools import compress

import torch

from upriver.models.bundle.manifest import Scores, Trial
from upriver.models.examples import Examples, source_examples
from upriver.models.io.graphs import GraphSource, read_graph
from upriver.models.io.options import GraphOptions, TableOptions
from upriver.models.io.tables import TableSource
from upriver.models.metrics import accuracy
from upriver.models.nn.network import SourceNetwork
from upriver.models.nn.part import Chain
from upriver.models.nn.structure import Structure
from upriver.training.environment import training_on
from upriver.training.fitting import predict
from upriver.training.gaps import fit_gap_filler
from upriver.training.options import TrainingOptions
from upriver.training.problem import Problem, Rows, binary_cross_entropy, cross_entropy
from upriver.training.selection import Entry, search
from upriver.training.sources.baselines import baseline_scores
from upriver.training.sources.candidates import CANDIDATES
from upriver.training.split import split_rows
from upriver.training.trained import HeldOut, TrainedModel, answers_of, describe


def train_source(
    graph: GraphSource,
    *,
    signals: TableSource,
    label_column: str = "source",
    options: TrainingOptions | None = None,
    graph_options: GraphOptions | None = None,
    table_options: TableOptions | None = None,
) -> TrainedModel:
    """Learn from `signals` whose `label_column` names their sources."""
    options = options or TrainingOptions()
    with training_on(read_graph(graph, graph_options), options) as structure:
        examples = source_examples(structure.graph, signals, label_column, table_options)
        return train_on_labels(structure, examples, options)


def train_on_labels(
    structure: Structure, examples: Examples, options: TrainingOptions
) -> TrainedModel:
    split = split_rows(examples.inputs, options, examples.time_order, examples.answers.argmax(1))
    inputs, answers = torch.as_tensor(examples.inputs), torch.as_tensor(examples.answers)
    withheld = torch.zeros(len(structure), dtype=torch.bool)
    filler = fit_gap_filler(structure, inputs, split, withheld, options.gaps)
    train, validation = (
        Rows(predict(filler, inputs[rows]), answers[rows], torch.ones_like(answers[rows]))
        for rows in (split.train, split.validation)
    )
    multiple = bool(answers.sum(dim=1).max() > 1)
    loss = binary_cross_entropy if multiple else cross_entropy
    problem = Problem(structure, train, validation, loss, options, split.in_time_order)
    entries = search(CANDIDATES, problem)
    network = SourceNetwork(Chain(filler, entries[0].fit.part), multiple=multiple)

    unseen, actual = inputs[split.test], examples.answers[split.test]
    held_out = HeldOut([unseen], actual, answers_of(network, unseen))
    baselines = baseline_scores(problem, predict(filler, unseen))
    manifest = describe(
        entries[0].name,
        network,
        structure,
        [examples.inputs, examples.answers],
        task="source",
        ignored=tuple(compress(structure.graph.nodes, filler.ignored.tolist())),
        accepts_gaps=filler.accepts_gaps,
        multiple_sources=multiple,
        metrics=Scores(
            metric="accuracy",
            model=accuracy(held_out.answers["logits"], actual > 0),
            baselines={name: accuracy(scores, actual > 0) for name, scores in baselines.items()},
            rows=len(actual),
        ),
        leaderboard=tuple(_trial(entry, validation) for entry in entries),
        seed=options.seed,
    )
    return TrainedModel(network, structure, manifest, held_out, {e.name: e.curve for e in entries})


def _trial(entry: Entry, validation: Rows) -> Trial:
    logits = predict(entry.fit.part, validation.inputs).numpy(force=True)
    score = accuracy(logits, validation.targets.bool().numpy(force=True))
    return Trial(name=entry.name, loss=entry.loss, score=score)

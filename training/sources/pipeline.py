"""From any feed to a trained model: calibrate, test, and write the manifest."""

from functools import partial
from itertools import compress

import torch
from torch import Tensor

from upriver.models.nn.sources.network import SourceNetwork
from upriver.models.nn.structure import Structure
from upriver.models.scores import Scores
from upriver.training.core.conformal import covering
from upriver.training.core.trained import HeldOut, TrainedModel, answers_of, manifest_of
from upriver.training.options import TrainingOptions
from upriver.training.sources.alarm import fit_alarm
from upriver.training.sources.feed import Feed, run_scorer

# A runtime's rounding must not drop the nodes that tie at the set's threshold.
_ROUNDING = 1e-5


def source_model(structure: Structure, feed: Feed, options: TrainingOptions) -> TrainedModel:
    learned, calibration, test = feed.learned, feed.calibration, feed.test
    objective = learned.objective

    scores, evidence = run_scorer(learned.scorer, calibration.inputs)
    scores = calibration.among_possible(scores)
    network_around = partial(
        SourceNetwork,
        temperature=objective.temperature(scores, calibration.sources),
        multiple=objective.multiple,
        alarm=fit_alarm(feed, evidence),
    )

    scorer = learned.refitted or learned.scorer
    tested = network_around(scorer)
    answers = answers_of(tested, *test.inputs)
    test_scores = test.among_possible(run_scorer(scorer, test.inputs)[0])
    # The threshold changes no score, so the test cases may steady it.
    threshold = set_threshold(
        tested.probabilities(torch.cat([scores, test_scores])),
        torch.cat([calibration.sources, test.sources]),
    )

    network = network_around(learned.final) if learned.final else tested
    manifest = manifest_of(
        learned.name,
        network,
        structure,
        feed.data,
        task="source",
        ignored=tuple(compress(structure.graph.nodes, scorer.ignored_nodes().tolist())),
        accepts_gaps=feed.accepts_gaps,
        multiple_sources=objective.multiple,
        set_threshold=threshold,
        metrics=_metrics(feed, test_scores),
        leaderboard=learned.leaderboard,
        seed=options.seed,
        **feed.facts,
    )
    held_out = HeldOut(test.inputs, test.sources.float().numpy(force=True), answers)
    return TrainedModel(network, structure, manifest, held_out, learned.curves)


def set_threshold(probabilities: Tensor, sources: Tensor) -> float:
    """The top node, with all that are at least this probable, holds a source 90% of the time."""
    needed = probabilities.scatter(1, probabilities.argmax(dim=1, keepdim=True), 1.0)
    return -covering(-needed[sources > 0]) * (1 - _ROUNDING)


def _metrics(feed: Feed, scores: Tensor) -> Scores:
    """The model and the baselines all choose among the same nodes."""
    objective, test = feed.learned.objective, feed.test

    def score(ranking: Tensor) -> float:
        return objective.score_ranking(test.among_possible(ranking), test.sources)

    return Scores(
        metric=objective.metric,
        model=score(scores),
        baselines={name: score(ranking) for name, ranking in feed.baselines.items()},
        rows=int(test.incidents.sum()),
        simulated=feed.test_is_simulated,
    )

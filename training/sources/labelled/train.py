"""From readings labelled with their sources to a trained model."""

import logging
from dataclasses import replace

import torch

from upriver.models.examples import Examples
from upriver.models.nn.part import Chain, Part
from upriver.models.nn.sources.labelled.unseen_sources import WithNewSources
from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.affine import Affine
from upriver.training.core.fitting import predict
from upriver.training.core.gaps import fit_gap_filler
from upriver.training.core.memory import require_memory
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Entry, Fit
from upriver.training.core.trained import TrainedModel
from upriver.training.options import TrainingOptions
from upriver.training.sources.candidates.architectures import CANDIDATES, LOGISTIC, MATCHED
from upriver.training.sources.candidates.search import encoded_rows, learned_from, search_calibrated
from upriver.training.sources.feed import Cases, Feed, objective_for
from upriver.training.sources.labelled.unlabelled import unknown_incidents
from upriver.training.sources.labelled.wild_rows import wild_rows
from upriver.training.sources.pipeline import source_model
from upriver.training.sources.split import classes_of, split_labelled

log = logging.getLogger(__name__)

# In nats over all validation rows: less than this is luck.
_SMALLEST_LEAD = 3.0
# New sources may cost this much of the validation score. Past it, they are doubted more, in nats.
_PRICE_OF_NEW_SOURCES = 0.02
_DOUBTS = 0.0, 1.0, 2.0, 4.0, 8.0
_FEWEST_ROWS_FOR_NOISE = 60
_FEWEST_ROWS_A_SOURCE_FOR_NOISE = 3


def train_on_labels(
    structure: Structure, examples: Examples, options: TrainingOptions
) -> TrainedModel:
    """A row of `examples` with no source is a normal reading."""
    require_memory(structure.graph, len(examples.inputs), options)
    classes = classes_of(examples)
    unknown = unknown_incidents(examples.inputs, classes > 0, options.seed)
    split = split_labelled(examples, options, unknown | wild_rows(examples.inputs, classes))
    readings, sources = torch.as_tensor(examples.inputs), torch.as_tensor(examples.answers > 0)
    train, validation, test = (
        Cases([readings[rows]], sources[rows])
        for rows in (split.train, split.validation, split.test)
    )
    withheld = torch.zeros(len(structure), dtype=torch.bool)
    filler = fit_gap_filler(structure, readings, split, withheld, options.gaps)
    objective = objective_for(options, examples.answers)
    problem = Problem(
        structure,
        encoded_rows(filler, train),
        encoded_rows(filler, validation),
        objective,
        options,
        split.in_time_order,
    )

    entries = _matched_first_in_a_tie(search_calibrated(CANDIDATES, problem, objective), problem)
    learned = learned_from(
        [_open_to_new_sources(entries, problem), *entries[1:]], filler, problem, objective
    )
    if learned.name == MATCHED.name and _shows_noise(problem.train):
        learned = replace(learned, gives_log_odds=True)

    fits = {entry.name: entry.fit for entry in entries}
    logistic = fits.get(LOGISTIC.name) or LOGISTIC.fit(problem)
    baselines = {
        "majority class": problem.train.targets.sum(dim=0).expand_as(test.sources),
        "logistic regression": predict(logistic.part, predict(filler, *test.inputs)),
    }
    feed = Feed(
        learned,
        validation,
        test,
        baselines,
        data=[examples.inputs, examples.answers],
        accepts_gaps=filler.accepts_gaps,
        normal_is_certain=False,
    )
    return source_model(structure, feed, options)


def _matched_first_in_a_tie(entries: list[Entry], problem: Problem) -> list[Entry]:
    """The matched filter is preferred because it also scores nodes that were never a source."""
    best = entries[0]
    matched = next((entry for entry in entries if entry.name == MATCHED.name), best)
    if matched.loss > best.loss + _SMALLEST_LEAD / len(problem.validation):
        return entries
    if matched is not best:
        log.info(
            "Keeping %s: the lead of %s is small enough to be luck.",
            matched.name,
            best.name,
        )
    return [matched, *(entry for entry in entries if entry is not matched)]


def _open_to_new_sources(entries: list[Entry], problem: Problem) -> Entry:
    """The winner, with the matched filter's word on the nodes that never were a source.

    Validation rows seldom hold such a source, so they cannot show that the winner would miss it.
    """
    best, validation = entries[0], problem.validation
    matched = next((entry for entry in entries if entry.name == MATCHED.name), best)
    is_new = ~problem.train.targets.bool().any(dim=0)
    if matched is best or not is_new.any():
        return best

    def score(part: Part) -> float:
        return problem.objective.score(predict(part, validation.inputs), validation)

    least = score(best.fit.part) - _PRICE_OF_NEW_SOURCES
    for doubt in _DOUBTS:
        part = WithNewSources(best.fit.part, matched.fit.part, nodes=len(is_new), doubt=doubt)
        part.is_new = is_new.float()
        if score(part) >= least:
            return replace(best, fit=Fit(Chain(part, Affine.of(problem.structure))))
    return best


def _shows_noise(rows: Rows) -> bool:
    """Incidents show what is normal only if they are many, repeat, and have different sources."""
    counts = rows.targets.sum(dim=0)
    repeat = len(rows) >= _FEWEST_ROWS_A_SOURCE_FOR_NOISE * int(counts.count_nonzero())
    differ = int(counts.max()) <= len(rows) / 2
    return len(rows) >= _FEWEST_ROWS_FOR_NOISE and repeat and differ

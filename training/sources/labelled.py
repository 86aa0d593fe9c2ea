"""From readings labelled with their sources to a trained model."""

import logging
from dataclasses import replace

import numpy as np
import torch

from upriver.models.arrays import Floats, Indices
from upriver.models.errors import InputError
from upriver.models.examples import Examples
from upriver.models.nn.source_network import Newcomers
from upriver.models.nn.structure import Structure
from upriver.training.fitting import predict, validation_loss
from upriver.training.gaps import fit_gap_filler
from upriver.training.memory import require_memory
from upriver.training.options import TrainingOptions
from upriver.training.problem import Problem
from upriver.training.ranking import ranking_loss
from upriver.training.selection import Entry, Fit
from upriver.training.sources.candidates import CANDIDATES, LOGISTIC, MATCHED
from upriver.training.sources.choice import Choice, source_rows
from upriver.training.split import split_rows
from upriver.training.trained import TrainedModel

log = logging.getLogger(__name__)

_FEWEST_ROWS_IN_A_STRATUM = 5
# In nats over all validation rows: less than this is luck.
_SMALLEST_LEAD = 3.0
_EVEN_ODDS = (1.0, 0.0)
_LEAST_SHARE_NOTICED = 0.9


def train_on_labels(
    structure: Structure, examples: Examples, options: TrainingOptions
) -> TrainedModel:
    """A row of `examples` with no source is a normal reading."""
    require_memory(structure.graph, len(examples.inputs), options)
    split = split_rows(examples.inputs, options, examples.time_order, _strata(examples.answers))
    raw = source_rows(torch.as_tensor(examples.inputs), torch.as_tensor(examples.answers))
    train, validation, test = (
        raw[torch.as_tensor(rows)] for rows in (split.train, split.validation, split.test)
    )
    if not all(rows.targets.any() for rows in (train, validation, test)):
        raise InputError(
            "too few rows have a label to train, validate and test on; "
            "give the normal rows as --normal, which needs no labels"
        )
    withheld = torch.zeros(len(structure), dtype=torch.bool)
    filler = fit_gap_filler(structure, raw.inputs, split, withheld, options.gaps)
    train, validation = (replace(x, inputs=predict(filler, x.inputs)) for x in (train, validation))
    multiple = options.multiple_sources or bool(raw.targets.sum(dim=1).max() > 1)
    loss = ranking_loss(multiple)
    problem = Problem(structure, train, validation, loss, options, split.in_time_order)

    choice = Choice(problem, filler)
    entries = _favouring_matched(choice.search(CANDIDATES), choice)
    network = choice.network(entries[0].fit, _noise_alarm(entries[0], problem))
    if network.alarm is None:
        log.info("To have answers say when nothing is unusual, add normal rows with no label.")

    fits = {entry.name: entry.fit for entry in entries}
    logistic = fits.get(LOGISTIC.name) or LOGISTIC.fit(problem)
    baselines = {
        "majority class": train.targets.sum(dim=0).expand_as(test.inputs),
        "logistic regression": predict(logistic.part, predict(filler, test.inputs)),
    }
    return choice.trained(network, entries, test, baselines, accepts_gaps=filler.accepts_gaps)


def _strata(sources: Floats) -> Indices:
    """Rare sources share one, so that held-out rows meet new sources as later rows will."""
    classes = np.where(sources.any(axis=1), sources.argmax(axis=1) + 1, 0)
    rare = np.bincount(classes)[classes] < _FEWEST_ROWS_IN_A_STRATUM
    return np.where(rare, -1, classes)


def _noise_alarm(winner: Entry, problem: Problem) -> tuple[float, float] | None:
    """A matched filter's scores are odds against noise alone: of use if incidents clear them."""
    if winner.name != MATCHED.name:
        return None
    body, rows = winner.fit.part.members()[0], problem.validation
    odds = predict(body, rows.inputs[rows.targets.any(dim=1)]).logsumexp(dim=1)
    return _EVEN_ODDS if (odds > 0).float().mean() >= _LEAST_SHARE_NOTICED else None


def _favouring_matched(entries: list[Entry], choice: Choice) -> list[Entry]:
    """The matched filter wins a tie. If it loses, it still ranks the nodes that were no source."""
    best, problem = entries[0], choice.problem
    matched = next((entry for entry in entries if entry.name == MATCHED.name), best)
    luck = _SMALLEST_LEAD / len(problem.validation)
    if matched.loss <= best.loss + luck:
        return [matched, *(entry for entry in entries if entry is not matched)]
    seen = problem.train.targets.any(dim=0)
    if seen.all():
        return entries
    body = Newcomers(best.fit.part, matched.fit.part, nodes=len(seen), multiple=choice.multiple)
    body.seen = seen
    joint = choice.calibrated(body)
    if validation_loss(joint, problem) > best.loss + luck:
        return entries
    return [replace(best, fit=Fit(joint)), *entries[1:]]

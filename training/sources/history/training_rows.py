"""The features of many incidents, simulated or labelled, for the shared weights to learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from upriver.models.nn.operators.relatives import Relatives
from upriver.models.nn.sources.history.changes import SeriesChanges
from upriver.models.nn.sources.history.node_features import NodeFeatures
from upriver.models.nn.sources.history.profile import Profile
from upriver.models.nn.structure import Structure
from upriver.training.core.objective import Ranking
from upriver.training.core.rows import Rows
from upriver.training.sources.draws import happens
from upriver.training.sources.history.incidents import IncidentBatch
from upriver.training.sources.history.normal import History
from upriver.training.sources.history.priors import CONTEXT, FAULTS
from upriver.training.sources.history.profiling import fit_profile
from upriver.training.sources.history.series import SystemSeries
from upriver.training.sources.history.simulator import IncidentSimulator
from upriver.training.sources.history.split import folds

_FOLDS = 6
_FEW_ALIKE = 0.3
_MOST_MEASUREMENTS_TRACED, _MOST_TWINS = 12, 2
# A fault can be traced in a measurement that this share of the nodes has, over so many rows.
_WIDESPREAD, _FEWEST_ROWS = 0.5, 6
_LARGEST_LABELLED_SHARE = 0.12
_LABELS_FOR_HALF_THAT_SHARE = 30
# A length, or a lack of context, that only labelled incidents had would give their sources away.
_LIKE_THE_LABELLED = 0.5

Described = tuple[Tensor, Tensor]
"""Node features, and the sources."""


@dataclass(frozen=True)
class TrainingData:
    """All that the weights may learn from."""

    structure: Structure
    history: History
    labelled: IncidentBatch | None
    objective: Ranking

    def simulator(self, profile: Profile) -> IncidentSimulator:
        several = FAULTS.several_if_expected if self.objective.multiple else FAULTS.several
        return IncidentSimulator(self.structure, self.history, profile, several)

    def one_at_a_time(self) -> list[Self]:
        """Some of the measurements, each alone. Many twins must not crowd out the rest."""
        reporting = ~self.history.values.isnan().all(dim=0)
        widespread = reporting.sum(dim=0) >= _WIDESPREAD * reporting.any(dim=1).sum()
        usable = (widespread & (self.history.lengths >= _FEWEST_ROWS)).nonzero()[:, 0]
        usable = usable[torch.randperm(len(usable))]
        twins = fit_profile(self.structure, self.history).twins[usable][:, usable]
        chosen = usable[twins.tril(-1).sum(dim=1) < _MOST_TWINS][:_MOST_MEASUREMENTS_TRACED]
        return [replace(self, history=self.history.only(m), labelled=None) for m in chosen.tolist()]


def training_rows(parts: list[TrainingData], count: int) -> Rows:
    """About `count` in all, from parts that share their graph."""
    relatives = Relatives(parts[0].structure)
    each, used = count // len(parts), -(-_FOLDS // len(parts))
    described = (rows for data in parts for rows in _described(data, relatives, each, used))
    features, sources = map(torch.cat, zip(*described, strict=True))
    # This is 0 in a normal row, which teaches only the evidence of an incident.
    weights = parts[0].objective.shares(sources.float()).amax(dim=1, keepdim=True)
    return Rows(features, sources.float(), weights.expand_as(sources))


def features_of(profile: Profile, relatives: Relatives, incidents: IncidentBatch) -> Tensor:
    """In half precision, so that twice as many fit in memory."""
    changes = SeriesChanges(profile, incidents.window, incidents.baseline, incidents.new)
    features = NodeFeatures(changes, relatives, incidents.alerted, incidents.alerted_measurement)
    return features.of_all().half()


def _described(
    data: TrainingData, relatives: Relatives, count: int, used: int
) -> Iterator[Described]:
    """Windows from `used` folds, each judged by a profile of other rows, as it will be in use."""
    whole = fit_profile(data.structure, data.history)
    alike = SystemSeries(whole).alike > _FEW_ALIKE
    lengths = CONTEXT.lengths if alike else CONTEXT.lengths_if_unlike
    if data.labelled:
        features, sources = _labelled(data.labelled, whole, relatives, count)
        yield features, sources
        count -= len(sources)
        theirs = min(data.labelled.window.shape[1], max(lengths))
        lengths = tuple(length for other in lengths for length in (other, theirs, theirs))
    simulator, every = data.simulator(whole), list(folds(len(data.history), _FOLDS))
    for index in torch.randperm(_FOLDS)[:used].tolist():
        fold, rest = every[index]
        profile = fit_profile(data.structure, data.history.part(rest))
        for incidents in simulator.draw(fold, count // used, lengths):
            if data.labelled and happens(_LIKE_THE_LABELLED):
                incidents = incidents.with_context_of(data.labelled)
            yield features_of(profile, relatives, incidents), incidents.sources


def _labelled(
    labelled: IncidentBatch, profile: Profile, relatives: Relatives, total: int
) -> Described:
    """With their context or without. They stay a minority, so that other faults are still found."""
    share = _LARGEST_LABELLED_SHARE * len(labelled) / (len(labelled) + _LABELS_FOR_HALF_THAT_SHARE)
    drawn = torch.randint(len(labelled), (1 + int(share * total),))
    drawn += len(labelled) * ~happens(CONTEXT.baseline, len(drawn))
    bare = IncidentBatch.plain(labelled.window, labelled.baseline * torch.nan, labelled.sources)
    both = IncidentBatch.joined([labelled, bare])
    features = torch.cat([features_of(profile, relatives, batch) for batch in both.batches()])
    return features[drawn], both.sources[drawn]

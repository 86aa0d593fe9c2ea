"""What a feed hands to the pipeline: a scorer that it has learned, and cases that it held out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from upriver.models.bundle.manifest import Trial
from upriver.models.nn.sources.network import SourceScorer
from upriver.training.core.calibration import RULED_OUT
from upriver.training.core.fitting import rows_at_once
from upriver.training.core.objective import OneSource, Ranking, SeveralSources
from upriver.training.options import TrainingOptions


@dataclass(frozen=True)
class Cases:
    """Raw readings with their true sources."""

    inputs: Sequence[Tensor]
    """One for each of the scorer's inputs, with a row for each case."""
    sources: Tensor
    """`[cases, nodes]`, true at each source. A case with none is a normal reading."""
    possible: Tensor | None = None
    """The nodes that an alert leaves possible, where there are alerts."""

    @property
    def incidents(self) -> Tensor:
        return self.sources.any(dim=1)

    def among_possible(self, ranking: Tensor) -> Tensor:
        return ranking if self.possible is None else ranking.where(self.possible, RULED_OUT)


@dataclass(frozen=True)
class Learned:
    """A scorer that has seen none of the held-out cases."""

    name: str
    scorer: SourceScorer
    objective: Ranking
    curves: dict[str, Sequence[float]]
    leaderboard: tuple[Trial, ...] = ()
    refitted: SourceScorer | None = None
    """What is tested, if not that: the same having seen the calibration cases too, say."""
    final: SourceScorer | None = None
    """The same, having seen everything. It is the one that is shipped."""
    gives_log_odds: bool = False
    """Whether its evidence is already the log odds of an incident against noise alone."""


@dataclass(frozen=True)
class Feed:
    learned: Learned
    calibration: Cases
    test: Cases
    baselines: Mapping[str, Tensor]
    """How simpler methods rank the nodes in each `test` case."""
    data: Sequence[NDArray[Any]]
    """What the manifest's digest identifies."""
    accepts_gaps: bool = True
    test_is_simulated: bool = False
    normal_is_certain: bool = True
    """False if a case with no source might be an incident that nobody labelled."""
    normal_inputs: Sequence[Tensor] | None = None
    """Real normal readings, few of which may raise the alarm."""
    most_odds: float = 3.0
    """The highest prior odds of an incident that the alarm may take, however calm those are."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """More fields of the manifest, such as `measurements`."""


def objective_for(options: TrainingOptions, labels: NDArray[Any] | None) -> Ranking:
    """Several sources, if the options or any row of the `labels` say so."""
    several = labels is not None and labels.sum(axis=1).max() > 1
    return SeveralSources() if options.multiple_sources or several else OneSource()


@torch.no_grad()
def run_scorer(scorer: SourceScorer, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The scores, `[cases, nodes]`, and the evidence, `[cases]`."""
    scorer.eval()
    size = rows_at_once(inputs[0])
    batches = zip(*(values.split(size) for values in inputs), strict=True)
    scores, evidence = zip(*(scorer(*batch)[:2] for batch in batches), strict=True)
    return torch.cat(scores), torch.cat(evidence)[:, 0]

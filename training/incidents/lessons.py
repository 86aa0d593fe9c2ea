"""Training the shared weights on simulated incidents, and on labelled ones where there are some."""

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from upriver.models.nn.clues import clue_count, clues
from upriver.models.nn.incident_network import Detective
from upriver.models.nn.profile import Profile
from upriver.models.nn.structure import Structure
from upriver.training.budget import seconds_of
from upriver.training.fitting import Schedule, fit, rows_at_once
from upriver.training.incidents.chance import happens
from upriver.training.incidents.history import folds
from upriver.training.incidents.profiling import fit_profile
from upriver.training.incidents.simulator import Incidents, Simulator
from upriver.training.options import TrainingOptions
from upriver.training.problem import Problem, Rows, binary_cross_entropy, cross_entropy
from upriver.training.progress import Progress

_FOLDS = 6
_PASSES = 3
_FEWEST_ROWS = 300
_MOST_NODE_ROWS = 3_000_000
_NODE_ROWS_A_STEP = 2_000
_LARGEST_BATCH = 64
_LARGEST_LABELLED_SHARE = 0.12


@dataclass(frozen=True)
class Course:
    """All that the weights may learn from."""

    structure: Structure
    history: Tensor
    labelled: Incidents | None
    multiple: bool

    def simulator(self, profile: Profile) -> Simulator:
        return Simulator(self.structure, self.history, profile, 0.5 if self.multiple else 0.2)


def teach(
    course: Course, options: TrainingOptions, seconds: float, progress: Progress
) -> Detective:
    detective = Detective(course.structure, width=options.width, layers=options.layers)
    nodes = len(course.structure)
    batch = min(_NODE_ROWS_A_STEP // nodes, _LARGEST_BATCH)
    blank = torch.zeros(batch, nodes, clue_count(course.structure))
    # The loss and the watched rows add about a fifth to each step.
    steps = seconds / (1.2 * seconds_of(lambda: detective(blank).sum().backward()))
    count = min(int(steps * batch / _PASSES), _MOST_NODE_ROWS // nodes)
    rows = _lessons(course, detective, max(count, _FEWEST_ROWS))
    order = torch.randperm(len(rows))
    watched, train = rows[order[: len(rows) // 30]], rows[order[len(rows) // 30 :]]
    loss = partial(_loss, multiple=course.multiple)
    problem = Problem(
        course.structure, train, watched, loss, options, seconds=seconds, progress=progress
    )
    fit(detective, problem, Schedule(rate=6e-3, epochs=2 * _PASSES, batch=batch, weight_decay=1e-5))
    return detective


def _lessons(course: Course, detective: Detective, count: int) -> Rows:
    """Each fold of history is judged by a profile of the rest, as new readings will be.

    Judged by a profile that had seen it, no normal reading would ever be a new extreme.
    """
    whole = fit_profile(course.structure, course.history)
    simulator = course.simulator(whole)
    lessons = [(whole, _repeated(course.labelled, count))] if course.labelled else []
    count -= sum(len(incidents) for _, incidents in lessons)
    for fold, rest in folds(len(course.history), _FOLDS):
        profile = fit_profile(course.structure, course.history[rest])
        lessons.append((profile, simulator.draw(fold, count // _FOLDS)))
    relatives = detective.scorer.relatives
    features = [
        clues(profile, relatives, *incidents[rows].inputs)
        for profile, incidents in lessons
        for rows in torch.arange(len(incidents)).split(rows_at_once(incidents.signal))
    ]
    sources = torch.cat([incidents.sources for _, incidents in lessons]).float()
    found = sources.sum(dim=1, keepdim=True)
    weights = found.sign() if course.multiple else found.sign() / found.clamp(min=1)
    return Rows(torch.cat(features), sources, weights.expand_as(sources))


def _repeated(labelled: Incidents, total: int) -> Incidents:
    """Labelled incidents stay a minority, so that faults of other kinds are still recognised."""
    share = _LARGEST_LABELLED_SHARE * len(labelled) / (len(labelled) + 30)
    drawn = labelled[torch.randint(len(labelled), (1 + int(share * total),))]
    return replace(drawn, baseline=drawn.baseline.where(happens(0.6, len(drawn), 1), torch.nan))


def _loss(verdict: Tensor, rows: Rows, multiple: bool) -> Tensor:
    blame = (binary_cross_entropy if multiple else cross_entropy)(verdict[:, :-1], rows)
    alarm = binary_cross_entropy_with_logits(verdict[:, -1], rows.targets.amax(dim=1))
    return blame + alarm

"""Fitting the candidate models, and ranking them on validation rows."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from upriver.models.errors import InputError, listing, quoted
from upriver.models.graph.order import describe_cycle, find_cycle, require_acyclic
from upriver.models.nn.part import Part
from upriver.training.core.budget import default_budget
from upriver.training.core.fitting import validation_loss
from upriver.training.core.jobs import run_jobs
from upriver.training.core.problem import Problem
from upriver.training.core.progress import Progress
from upriver.training.core.rows import Rows

log = logging.getLogger(__name__)

OVERFLOWED = "training overflowed; check the readings for absurdly large values"


@dataclass(frozen=True)
class Fit:
    part: Part
    """From the user's units to the user's units, or to logits."""
    again: Callable[[Rows], Part] | None = None
    """Fits the same settings to other rows, for a model that needs no early stopping."""
    stages: Sequence["Fit"] = ()
    """The simpler models that it grew from, as its candidate names them."""


@dataclass(frozen=True)
class Candidate:
    name: str
    fit: Callable[[Problem], Fit]
    needs_dag: bool = False
    share: float = 1.0
    """Its claim on the budget under `auto`, against the others'. At 0 it is fitted only by name."""
    obstacle: Callable[[Problem], str | None] = lambda problem: None
    """Why it cannot be fitted to a problem, if it cannot."""
    stages: Sequence[str] = ()
    """The candidates that are fitted on the way to it. Under `auto` it takes over their shares."""


@dataclass(frozen=True)
class Entry:
    """A line of the leaderboard."""

    name: str
    fit: Fit
    loss: float
    curve: Sequence[float] = ()


def search(candidates: Sequence[Candidate], problem: Problem) -> list[Entry]:
    """Fit the candidate that `arch` names, or for `auto` all that apply. The best comes first."""
    if problem.options.arch == "auto":
        chosen = _without_stages(_applicable(candidates, problem))
    else:
        chosen = [replace(_named(candidates, problem), share=1.0, stages=())]
    budget = problem.options.budget or default_budget(len(problem.structure))
    seconds_per_share = budget / sum(candidate.share for candidate in chosen)
    jobs = {
        candidate.name: partial(_run, problem, candidate.share * seconds_per_share, candidate)
        for candidate in sorted(chosen, key=lambda candidate: -candidate.share)
    }
    results = run_jobs(jobs, problem.structure, problem.train, problem.options)
    fitted = (entry for candidate in chosen for entry in results[candidate.name])
    entries = sorted((e for e in fitted if math.isfinite(e.loss)), key=lambda entry: entry.loss)
    if not entries:
        raise InputError(OVERFLOWED)
    return entries


def _run(problem: Problem, seconds: float, candidate: Candidate, progress: Progress) -> list[Entry]:
    fit = candidate.fit(replace(problem, seconds=seconds, progress=progress))
    stages = zip(candidate.stages, fit.stages, strict=True) if candidate.stages else ()
    return [
        *(Entry(name, stage, validation_loss(stage.part, problem)) for name, stage in stages),
        Entry(candidate.name, fit, validation_loss(fit.part, problem), progress.curve),
    ]


def _applicable(candidates: Sequence[Candidate], problem: Problem) -> list[Candidate]:
    chosen = [candidate for candidate in candidates if candidate.share]
    graph = problem.structure.graph
    if any(candidate.needs_dag for candidate in chosen) and (cycle := find_cycle(graph)):
        chosen = [candidate for candidate in chosen if not candidate.needs_dag]
        has_aagcn = any(candidate.name == "aagcn" for candidate in chosen)
        log.warning(
            "The graph %s, so the DAG networks are left out%s.",
            f"has a cycle ({describe_cycle(cycle)})" if graph.directed else "is undirected",
            ", and AA-GCN is tried in their place" if has_aagcn else "",
        )
    obstacles = {candidate.name: candidate.obstacle(problem) for candidate in chosen}
    for name, obstacle in obstacles.items():
        if obstacle:
            log.info("Leaving out %s: %s.", name, obstacle)
    chosen = [candidate for candidate in chosen if not obstacles[candidate.name]]
    if not chosen:
        raise InputError("no architecture fits this graph and data, for the reasons above")
    return chosen


def _without_stages(candidates: list[Candidate]) -> list[Candidate]:
    """So that nothing is fitted twice."""
    shares = {candidate.name: candidate.share for candidate in candidates}
    stages = {name for candidate in candidates for name in candidate.stages}
    return [
        replace(each, share=each.share + sum(shares[name] for name in each.stages))
        for each in candidates
        if each.name not in stages
    ]


def _named(candidates: Sequence[Candidate], problem: Problem) -> Candidate:
    by_name = {candidate.name: candidate for candidate in candidates}
    if (candidate := by_name.get(problem.options.arch)) is None:
        raise InputError(
            f"this task has no architecture {quoted(problem.options.arch)}; "
            f"choose from {listing(['auto', *by_name], most=20)}"
        )
    if candidate.needs_dag:
        try:
            require_acyclic(problem.structure.graph)
        except InputError as error:
            message = f'{candidate.name} needs a DAG, and {error}. `arch="aagcn"` takes any graph'
            raise InputError(message) from None
    if obstacle := candidate.obstacle(problem):
        raise InputError(f"cannot train {candidate.name}: {obstacle}")
    return candidate

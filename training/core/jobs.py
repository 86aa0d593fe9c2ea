"""Fitting several models at once: on this machine's cores, or on a cluster.

Each job is seeded afresh, so its result depends neither on which others ran nor on where.
"""

import io
import multiprocessing
import pickle
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import cloudpickle

from upriver.models.nn.structure import Structure
from upriver.training.core.cluster import map_trials
from upriver.training.core.environment import FEWEST_NODES_FOR_THREADS, torch_settings
from upriver.training.core.machine import usable_cores
from upriver.training.core.memory import processes_that_fit
from upriver.training.core.progress import Progress, progress_bar
from upriver.training.core.rows import Rows
from upriver.training.core.workers import (
    Workers,
    early_worker_is_starting,
    has_spare_core,
    in_worker,
    result_or,
)
from upriver.training.options import TrainingOptions

Result = TypeVar("Result")
Other = TypeVar("Other")

# The longest job sets the time, so more processes would only take memory.
_MOST_PROCESSES = 4
_CORES = min(usable_cores(), _MOST_PROCESSES)


def run_jobs(
    jobs: Mapping[str, Callable[[Progress], Result]],
    structure: Structure,
    rows: Rows,
    options: TrainingOptions,
) -> dict[str, Result]:
    """They start in order, so the longest should come first. They learn from `rows`."""

    def here(name: str) -> Result:
        with progress_bar(name, options.quiet) as progress, torch_settings(len(structure), options):
            return jobs[name](progress)

    def received(name: str, wait: Callable[[], bytes]) -> Any:
        with progress_bar(name, options.quiet):
            return _Unpickler(wait(), structure).load()

    processes = min(len(jobs), _processes(structure, rows, options))
    if options.cluster is None and processes <= 1:
        return {name: here(name) for name in jobs}
    elsewhere = partial(_elsewhere, cloudpickle.dumps((jobs, structure, options)))
    if options.cluster is not None:
        pickled = map_trials(elsewhere, list(jobs), options.cluster)
        return {name: received(name, partial(next, pickled)) for name in jobs}
    with Workers(elsewhere, list(jobs), processes - 1) as workers:
        done = {name: here(name) for name in workers.left_over()}
        for name, future in workers.taken.items():
            done[name] = received(name, partial(result_or, future, partial(elsewhere, name)))
    return {name: done[name] for name in jobs}


def run_both(
    own: Callable[[], Other], job: Callable[[], Result], structure: Structure
) -> tuple[Other, Result]:
    """`own` runs in this process. So does `job` afterwards, unless a worker has taken it."""
    if not has_spare_core() or len(structure) >= FEWEST_NODES_FOR_THREADS:
        return own(), job()
    pickled_job = cloudpickle.dumps(job)
    if early_worker_is_starting():
        future = in_worker(partial(_unpickled_result, pickled_job))
        return own(), result_or(future, job)
    with Workers(_unpickled_result, [pickled_job], 1) as workers:
        first = own()
        if list(workers.left_over()):
            return first, job()
        (future,) = workers.taken.values()
        return first, result_or(future, job)


def _unpickled_result(pickled_job: bytes) -> Any:
    return pickle.loads(pickled_job)()


def _processes(structure: Structure, rows: Rows, options: TrainingOptions) -> int:
    """On a large graph or a GPU, one job keeps the machine busy."""
    if options.device != "cpu" or len(structure) >= FEWEST_NODES_FOR_THREADS:
        return 1
    if multiprocessing.current_process().daemon:  # which may start no others
        return 1
    return min(_CORES, processes_that_fit(structure.graph, rows, options))


def _elsewhere(pickled_jobs: bytes, name: str) -> bytes:
    jobs, structure, options = pickle.loads(pickled_jobs)
    with torch_settings(len(structure), options):
        result = jobs[name](Progress())
    _Pickler(file := io.BytesIO(), structure).dump(result)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out the structure and its operator. A bundle would hold each copy of them."""

    def __init__(self, file: io.BytesIO, structure: Structure) -> None:
        super().__init__(file)
        self.names = {id(structure): "structure"}
        if (operator := vars(structure).get("operator")) is not None:
            self.names[id(operator)] = "operator"

    def persistent_id(self, value: object) -> str | None:
        return self.names.get(id(value))


class _Unpickler(pickle.Unpickler):
    """Puts this process's own in their place."""

    def __init__(self, pickled: bytes, structure: Structure) -> None:
        super().__init__(io.BytesIO(pickled))
        self.structure = structure

    def persistent_load(self, name: str) -> object:
        return self.structure.operator if name == "operator" else self.structure

import os
import pickle
import signal
import time
from functools import partial

import numpy as np
import pytest
import torch

from tests.support.oracles import shuffled_dag
from upriver.models.errors import InputError
from upriver.models.nn.diffusion.dag_filter import DagFilter
from upriver.models.nn.structure import Structure
from upriver.training.core import jobs, memory
from upriver.training.core.rows import Rows
from upriver.training.diffusion import train_diffusion
from upriver.training.options import TrainingOptions

STRUCTURE = Structure(shuffled_dag(0))
ROWS = Rows(*torch.ones(3, 10, 12))


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(jobs, "_CORES", 2)


def run(work, folder=None):
    """`work` twice. Given a folder, each job waits there until the other has started."""

    def job(name, progress):
        if folder is not None:
            (folder / name).touch()
            while len(list(folder.iterdir())) < 2:
                time.sleep(0.01)
        return work()

    named = {name: partial(job, name) for name in ("first", "second")}
    return jobs.run_jobs(named, STRUCTURE, ROWS, TrainingOptions(quiet=True, seed=5)).values()


def test_two_processes_draw_the_same_and_share_the_callers_operator(tmp_path):
    results = run(lambda: (os.getpid(), torch.rand(3), DagFilter(STRUCTURE)), tmp_path)
    processes, draws, filters = zip(*results, strict=True)
    assert len(set(processes) - {os.getpid()}) == 1
    expected = torch.rand(3, generator=torch.Generator().manual_seed(5))
    assert all(draw.equal(expected) for draw in draws)
    assert all(each.operator is STRUCTURE.operator for each in filters)


def test_the_job_of_a_worker_that_was_killed_is_done_by_the_caller(tmp_path):
    caller = os.getpid()

    def die_elsewhere():
        if os.getpid() != caller:
            os.kill(os.getpid(), signal.SIGKILL)
        return os.getpid()

    assert list(run(die_elsewhere, tmp_path)) == [caller, caller]


def test_a_workers_error_reaches_the_caller_as_it_is(tmp_path):
    caller = os.getpid()

    def refuse_elsewhere():
        if os.getpid() != caller:
            raise InputError("no rows")

    with pytest.raises(InputError, match="no rows"):
        run(refuse_elsewhere, tmp_path)


def test_what_a_job_with_a_bar_returns_can_go_to_another_process():
    options, named = TrainingOptions(), {"first": lambda progress: progress}
    (progress,) = jobs.run_jobs(named, STRUCTURE, ROWS, options).values()
    progress.epoch(1, 2, 0.5)
    assert progress.bar is not None
    assert pickle.loads(pickle.dumps(progress)).curve == [0.5]


def test_no_worker_starts_without_memory_for_it(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda device: 1.5e9)
    monkeypatch.setattr(jobs, "Workers", None)
    assert set(run(os.getpid)) == {os.getpid()}


def test_a_worker_exports_the_same_bundle_as_the_caller(monkeypatch, tmp_path):
    monkeypatch.setattr(jobs, "has_spare_core", lambda: True)
    inputs, outputs = np.random.default_rng(0).normal(size=(2, 40, 12))
    options = TrainingOptions("linear", quiet=True)
    model = train_diffusion(STRUCTURE.graph, inputs=inputs, outputs=outputs, options=options)
    export, started = model.export_job(), tmp_path / "started"

    def export_elsewhere():
        started.touch()
        return os.getpid(), export()

    def export_here():
        while not started.exists():
            time.sleep(0.01)
        return export()

    here, (process, there) = jobs.run_both(export_here, export_elsewhere, STRUCTURE)
    assert process != os.getpid()
    assert (there.onnx, there.weights) == (here.onnx, here.weights)

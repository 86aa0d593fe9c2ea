import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

from upriver.training.core import workers

# With no `__main__` guard. Its worker takes the only trial, says who it is, and never ends.
SCRIPT = """
import os, threading
from upriver.training.core.workers import Workers

def forever(trial):
    print(os.getpid(), flush=True)
    threading.Event().wait()

with Workers(forever, [0], 1):
    threading.Event().wait()
"""

# Torch's exporter makes such a lock, for a progress bar.
HOLDS_A_SEMAPHORE = """
import multiprocessing, sys
from upriver.training.core import workers

workers.has_spare_core = lambda: True
with workers.early_worker():
    workers.in_worker(lambda: setattr(sys, "lock", multiprocessing.RLock())).result()
"""


def test_a_busy_worker_ends_with_a_caller_that_was_killed(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as caller:
        worker = psutil.Process(int(caller.stdout.readline()))
        assert worker.pid != caller.pid
        caller.kill()
        caller.wait()
        assert caller.stdout.read() == b""  # the pipe closes when the last process has ended


def test_an_early_worker_is_ended_when_the_work_fails(monkeypatch):
    monkeypatch.setattr(workers, "has_spare_core", lambda: True)
    with suppress(KeyError), workers.early_worker():
        worker = psutil.Process(workers.in_worker(os.getpid).result())
        raise KeyError
    assert not worker.is_running()


def test_more_workers_start_without_waiting_for_the_early_one(monkeypatch):
    monkeypatch.setattr(workers, "has_spare_core", lambda: True)
    monkeypatch.setattr(workers, "_prepare_exporter", signal.pause)
    with workers.early_worker():
        with workers.Workers(abs, [-1], 2) as both:
            assert list(both.left_over()) == [-1]
        assert workers.early_worker_is_starting()  # spared, since it is to export
    assert not workers.early_worker_is_starting()


def test_a_worker_gives_back_its_semaphores_and_imports_nothing_from_beside_the_data(tmp_path):
    (script := tmp_path / "script.py").write_text(HOLDS_A_SEMAPHORE)
    (data := tmp_path / "data").mkdir()
    (data / "signal.py").write_text("raise SystemExit('imported from the current folder')")
    command = [sys.executable, script]
    done = subprocess.run(command, cwd=data, capture_output=True, text=True, check=True)
    assert done.stderr == ""

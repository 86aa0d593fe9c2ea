"""How soon `upriver serve` is ready with the demo's models, and how much memory it then holds.

The time runs from starting the process until `/health/ready` answers 200, by when the models are
loaded: the least of three starts. Memory is the resident size then, and after each model has
answered.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.report import Figure, report
from benchmarks.serving.load import cpu_seconds, resident_mb
from tests.support.servers import UPRIVER, eventually, running_server
from upriver.models.bundle.contracts import ROUTES
from upriver.models.bundle.read import read_bundle


def example(bundle):
    """The path and the body of the request that the demo's model offers."""
    manifest = read_bundle(bundle).manifest
    return f"/v1/models/{bundle.stem}/{ROUTES[manifest.task]}", manifest.example.request


def start(data_dir, examples):
    started = time.perf_counter()
    with running_server(data_dir) as server:
        eventually(lambda: server.http.get("/health/ready").is_success)
        seconds, cpu = time.perf_counter() - started, cpu_seconds(server.process)
        when_ready = resident_mb(server.process)
        for path, body in examples:
            server.http.post(path, json=body).raise_for_status()
        return seconds, cpu, when_ready, resident_mb(server.process)


def figures():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([*UPRIVER, "demo", "--out", folder], check=True, capture_output=True)
        with running_server(folder / "data") as server:
            uploads = [server.upload(path.stem, path) for path in folder.glob("*.upriver")]
        examples = [example(path) for path in folder.glob("*.upriver")]
        starts = [start(folder / "data", examples) for _ in range(3)]
        seconds, cpu, when_ready, after_answers = zip(*starts, strict=True)
    yield Figure(
        "Ready, seconds", min(seconds), "≤", 1.5, f"{len(uploads)} models, {min(cpu):.2f} s of CPU"
    )
    yield Figure("Resident memory when ready, MB", max(when_ready), "≤", 200)
    yield Figure("Resident memory after answers, MB", max(after_answers), "≤", 200)


if __name__ == "__main__":
    report(figures())

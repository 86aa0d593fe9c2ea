import re
import subprocess
import sys

import numpy as np
import pytest

from tests.support.images import ROOT
from tests.support.shapes import shaped_dag
from upriver.models.errors import InputError
from upriver.training.core import machine, memory
from upriver.training.diffusion import train_diffusion
from upriver.training.forecast import train_forecast
from upriver.training.options import TrainingOptions

GRAPH = shaped_dag("random", 2_000)
SIGNALS = np.random.default_rng(0).normal(size=(200, 2_000))


def train(rows=None, **options):
    options = TrainingOptions(quiet=True, budget=0.1, **options)
    return train_diffusion(GRAPH, inputs=SIGNALS[:rows], outputs=SIGNALS[:rows], options=options)


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Sets the memory limit, as a container does."""
    monkeypatch.setattr(machine, "_CGROUP_LIMITS", [tmp_path / "memory.max"])
    return lambda limit: (tmp_path / "memory.max").write_text(f"{limit}\n")


def test_a_container_lowers_the_limit(container):
    container("max")
    assert memory.memory_limit("cpu") > 10**9
    container(10**9)
    assert memory.memory_limit("cpu") == 10**9


def test_too_many_rows_are_refused_with_the_number_that_fits(container):
    container(520_000_000)
    with pytest.raises(
        InputError, match=r"2,000 nodes and 200 rows needs about 0\.5 GB"
    ) as refusal:
        train()
    rows = int(re.search(r"at most (\d+) rows", str(refusal.value))[1])
    assert 100 < rows < 200
    train(rows, arch="filter")
    with pytest.raises(InputError, match=f"at most {rows // 2} rows"):
        memory.require_memory(GRAPH, rows, TrainingOptions(), measurements=2)


def test_a_forecast_of_too_many_rows_is_refused_too(container):
    container(520_000_000)
    with pytest.raises(InputError, match=r"200 rows needs about 0\.5 GB.*at most \d+ rows"):
        train_forecast(GRAPH, signals=SIGNALS, horizon=1)


# Prints the process's peak in kB after a tiny job, which loads the libraries, and after a real one.
MEASURE_PEAKS = """
import pathlib, re, numpy as np
from tests.support.shapes import shaped_dag
from upriver.training.diffusion import train_diffusion
from upriver.training.options import TrainingOptions

graph, options = shaped_dag("random", 2_000), TrainingOptions(arch="filter", quiet=True)
for rows in (20, 1_520):
    signals = np.random.default_rng(0).standard_normal((rows, 2_000), np.float32)
    train_diffusion(graph, inputs=signals, outputs=signals, options=options)
    print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_the_estimate_is_near_what_the_system_measures():
    printed = subprocess.check_output([sys.executable, "-c", MEASURE_PEAKS], cwd=ROOT)
    before, after = (1024 * int(peak) for peak in printed.split())
    estimate = memory.job_bytes(GRAPH, 1_520) - memory.job_bytes(GRAPH, 20)
    assert estimate / 2 < after - before < estimate * 1.25


def test_a_network_too_large_for_a_bundle_is_refused():
    with pytest.raises(InputError, match=r"dcn: it would have 2,004,000,000 weights.*`width`"):
        train(arch="dcn", width=1_000, layers=3)


@pytest.mark.parametrize("arch", ["dcn", "pdcn", "aagcn"])
def test_a_network_too_large_for_memory_is_refused(container, arch):
    container(10**9)
    with pytest.raises(InputError, match=r"GB of memory, and there are 1\.0 GB; lower `width`"):
        train(arch=arch, width=5_000)


def test_a_deep_aagcn_counts_the_taps_of_its_filters(container):
    container(700_000_000)  # its features alone would take 50 MB
    with pytest.raises(InputError, match=r"cannot train aagcn: it needs about 1\.0 GB"):
        train(arch="aagcn", layers=3)


def test_shifts_beyond_the_number_of_nodes_need_no_memory(container):
    container(10**9)
    options = TrainingOptions(arch="pdcn", shifts=10_000, epochs=1, quiet=True)
    signals = SIGNALS[:, :10]
    graph = shaped_dag("random", 10)
    model = train_diffusion(graph, inputs=signals, outputs=signals, options=options)
    assert model.manifest.architecture.name == "pdcn"


def test_auto_leaves_out_what_would_not_fit_and_says_so(container, caplog):
    container(10**9)
    with caplog.at_level("INFO", logger="upriver"):
        tried = [trial.name for trial in train(width=5_000).manifest.leaderboard]
    assert "filter" in tried
    assert "gated-dcn" not in tried
    assert "Leaving out gated-dcn: it needs about" in caplog.text

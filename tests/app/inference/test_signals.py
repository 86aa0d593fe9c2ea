import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from upriver.app.inference.signals import SignalReader
from upriver.models.bundle.manifest import Architecture, Manifest
from upriver.models.data.tensors import snapshot_signature
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph
from upriver.models.io.tables import read_table

NODES = ("spring", "brook", "7")
ROWS = [[1, nan, 3], [4, 5, 6]]
COLUMNS = {"Spring": [1, 4], "brook ": [None, 5], 7: [3, 6]}
DAYS = pd.date_range("2024-01-01", periods=2)
MASKED = np.ma.masked_equal([[1, -999, 3], [4, 5, 6]], -999)


def reader_of(nodes=NODES):
    manifest = Manifest(
        task="diffusion",
        architecture=Architecture(name="dcn"),
        nodes=nodes,
        accepts_gaps=True,
        signature=snapshot_signature(len(nodes), (), ("prediction", "margin")),
    )
    return SignalReader(manifest, Graph.from_edges([], nodes=nodes))


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS, DAYS),
        pd.DataFrame(COLUMNS, dtype="Int64").assign(date=DAYS, note="dry"),
        pd.DataFrame({**COLUMNS, "brook ": [pd.NA, 5]}),
        pd.DataFrame(COLUMNS, DAYS).melt(var_name="node", ignore_index=False),
        pd.DataFrame(COLUMNS, dtype="Int64").to_numpy(),
        pl.DataFrame({"date": DAYS.to_numpy(), **{str(k): v for k, v in COLUMNS.items()}}),
        MASKED,
        dict(zip(NODES, MASKED.T, strict=True)),
        read_table(COLUMNS, NODES[::-1]),
        read_table(COLUMNS, NODES[::-1]).readings(),
    ],
)
def test_what_trains_also_predicts(table):
    assert_array_equal(read_table(table, NODES).snapshots(), ROWS)
    assert_array_equal(reader_of().read(table, None), ROWS)


@pytest.mark.parametrize(
    "signal",
    [
        {"SPRING": 1, 7: 3},
        {"spring": 1, "brook": pd.NA, "7": 3},
        {"Spring": 1, np.int64(7): 3},
        [1, pd.NA, 3],
        pd.Series([3, pd.NA, 1], [7.0, "Brook", "spring"]),
        MASKED[0],
        [MASKED[0]],
    ],
)
def test_one_signal_however_it_is_written(signal):
    reader = reader_of()
    for _ in range(2):  # the second time, its spellings are remembered
        assert_array_equal(reader.read(signal, None), ROWS[:1])


def test_names_that_clash_or_are_unknown_are_refused():
    reader = reader_of()
    with pytest.raises(InputError, match="node 'spring' is given twice"):
        reader.read({"spring": 1, "Spring": 2}, None)
    for _ in range(2):
        with pytest.raises(InputError, match=r"unknown node 'Sprng' \(did you mean 'spring'"):
            reader.read({"Sprng": 1}, None)
    with pytest.raises(InputError, match="readings for 'sprng' but none for the node 'spring'"):
        reader.read(pd.DataFrame({"sprng": [1], "brook": [1]}), None)


def test_a_merged_node_takes_the_mean_of_its_members():
    assert reader_of(("a ⇄ b", "c")).read({"a": 1, "b": 3, "c": 5}, None).tolist() == [[2, 5]]


def test_exact_names_and_plain_numbers_need_no_polars():
    script = """
import sys, types, numpy
from upriver.app.inference.signals import SignalReader
from upriver.models.graph.graph import Graph
manifest = types.SimpleNamespace(
    task="diffusion", nodes=("a", "7"), measurements=("value",), predicted_position=0,
    accepts_gaps=True, ignored=("a",), ranges=None, levels=(), process=None, members=None,
)
reader = SignalReader(manifest, Graph.from_edges([("a", "7")]))
for signal in [None, 1], {"a": 1, "7": 2}, {7: 2}, numpy.ones(2):
    reader.read(signal, None)
assert "polars" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)

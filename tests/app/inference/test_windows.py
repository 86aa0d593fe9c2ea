"""Windows in Python. The bundles answer with a node's three readings as digits: 1, 2, 3 is 123."""

import tracemalloc
from collections import deque
from datetime import date

import numpy as np
import polars as pl
import pytest

from tests.support.bundles import NODES, diffusion_bundle, window_bundle
from upriver.app.inference.inputs import InputReader
from upriver.app.inference.predictor import Predictor
from upriver.models.data.members import Members
from upriver.models.data.readings import Readings
from upriver.models.data.tensors import TensorSpec
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph

DAY = 86_400
ROWS = np.float32([[1, 0, 0, 4], [2, 0, 0, 5], [3, 0, 0, 6]])


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    return Predictor.load(window_bundle(tmp_path_factory.mktemp("one") / "m", step_seconds=DAY))


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    path = tmp_path_factory.mktemp("two") / "m"
    return Predictor.load(window_bundle(path, measurements=("flow", "rain"), period="week"))


def springs(answer):
    return answer.signal[:, 0].tolist()


@pytest.mark.parametrize(
    "window",
    [
        {"spring": [1, 2, 3], "sea": [4, 5, 6]},
        {"SEA": np.array([9, 4, 5, 6]), " Spring": (9, 1, 2, 3), "brook": None, "river": []},
        {"spring": {"level": [1, 2, 3]}, "sea": {"level": [4, 5, 6]}},
        {"spring": range(1, 4), "sea": deque([4, 5, 6])},
        ROWS,
        ROWS.tolist(),
        ROWS[:, :, None],
        np.ma.masked_equal(np.where(ROWS, ROWS, 7), 7),
        pl.DataFrame({"time": [3, 1, 2], "sea": [6, 4, 5], "spring": [3, 1, 2]}),
    ],
)
def test_every_form_of_a_window_gives_one_answer_for_its_newest_step(single, window):
    assert single.diffusion(window=window).signal.tolist() == [[123, 0, 0, 456]]


def test_windows_of_any_length_are_aligned_at_their_newest_step(single):
    windows = [{"spring": [1]}, {"spring": [1, None]}, {"spring": [1, 2, 3, 4, 5]}, ROWS[:2]]
    assert springs(single.diffusion(windows=windows)) == [1, 10, 345, 12]
    assert springs(single.diffusion(windows=np.stack([ROWS, ROWS[::-1]]))) == [123, 321]


def test_a_plain_signal_is_one_step_and_a_list_of_them_is_no_series(single, several):
    assert springs(single.diffusion([{"spring": 1}, [2, 0, 0, 0]])) == [1, 2]
    assert springs(several.diffusion({"spring": 7})) == [7]


def test_measurements_are_matched_by_name(several):
    named = {"spring": {"Rain": [0, 0, 1], "flow": [1, 2, 3]}, "sea": [4, 5, 6]}
    assert several.diffusion(window=named).signal.tolist() == [[122, 0, 0, 456]]
    assert springs(several.diffusion(window=np.stack([ROWS, ROWS * 2], axis=2))) == [-123]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["2024-03-01", "2024-03-02", "2024-03-04"], 203),
        ([date(2024, 3, 3), date(2024, 3, 1), date(2024, 3, 2)], 231),
        (np.datetime64("2024-03-01") + np.array([0, 2, 4]), 203),
        (["2024-03-01T00:00Z", "2024-03-02T00:00Z", "2024-03-03T14:00+14:00"], 123),
        ([10, 20, 90], 3),
    ],
)
def test_times_place_the_rows(single, times, expected):
    assert springs(single.diffusion(window={"spring": [1, 2, 3]}, times=times)) == [expected]


def test_fill_reaches_gaps_in_given_rows_and_not_the_padding(single):
    answer = single.diffusion(window={"spring": [None, 2]}, fill=9)
    assert answer.signal.tolist() == [[92, 99, 99, 99]]
    assert springs(single.diffusion(pl.DataFrame({"spring": [None, 2]}), fill=9)) == [9, 92]


def test_a_table_gets_a_row_for_each_of_its_own_as_single_windows_would(single):
    random = np.random.default_rng(0)
    days = random.permutation(900)[:600]
    values = random.integers(1, 10, (600, 4))
    frame = pl.DataFrame(
        {"date": np.datetime64("2020-01-01") + days, **dict(zip(NODES, values.T, strict=True))}
    )
    on = dict(zip(days, values, strict=True))
    expected = [sum(10**age * on.get(day - age, 0) for age in range(3)) for day in days]
    np.testing.assert_array_equal(single.diffusion(frame).signal, expected)
    assert springs(single.diffusion(ROWS)) == [1, 12, 123]


def test_a_long_table_is_averaged_over_the_period_of_training(several):
    dates = ["2024-01-01", "2024-01-03", "2024-01-09"]
    table = pl.DataFrame({"date": dates, "node": "spring", "flow": [1, 3, 5], "rain": 0})
    assert springs(several.diffusion(table)) == [2, 25]


def test_a_tables_memory_does_not_grow_with_the_window(single):
    def peak(length):
        declared = TensorSpec.of("window", time=length, nodes=4, measurements=1)
        signature = single.manifest.signature.model_copy(update={"inputs": (declared,)})
        manifest = single.manifest.model_copy(update={"signature": signature})
        reader, table = InputReader(manifest, single.bundle.graph), np.ones((20_000, 4))
        tracemalloc.start()
        assert reader.read(table)[-1:].shape == (1, length, 4, 1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(3) * 1.1 > peak(300)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "give one of"),
        ({"window": {}}, "no usable reading"),
        ({"window": {"spring": [[1]]}}, "one list of numbers"),
        ({"window": {"sprang": [1]}}, "did you mean 'spring'"),
        ({"window": {"spring": {"snow": [1]}}}, "'snow'"),
        ({"window": {"spring": [1, 2], "sea": [1]}}, "'sea' has 1 values, and .*'spring' has 2"),
        ({"window": {"spring": [1], "Spring": [2]}}, "given twice"),
        ({"window": {"sea": {"rain": [1e39]}}}, "too large for float32, for 'rain' of node 'sea'"),
        ({"window": ROWS}, r"shape \[time, 4, 2\], not \[3, 4\]"),
        ({"windows": {"spring": [1]}}, "a single one as `window`"),
        ({"windows": [{"sea": [1]}, {"see": [1]}]}, "window 2: unknown node 'see'"),
        ({"window": {"sea": [1]}, "times": [1, 2]}, "1 rows, and 2 `times`"),
        ({"window": {"sea": [1, 2]}, "times": [1, 1]}, "same time"),
        ({"window": {"sea": [1, 2]}, "times": [1, "2024-01-01"]}, "all numbers, or all dates"),
        ({"window": {"sea": [1]}, "fill": 1e39}, "`fill` must be"),
        ({"signals": {"sea": 1}, "times": [1]}, "goes with a `window`"),
    ],
)
def test_a_bad_window_is_refused_with_its_cause(several, arguments, cause):
    with pytest.raises(InputError, match=cause):
        several.diffusion(**arguments)


def test_rows_finer_than_those_of_training_are_refused(single):
    hours = ["2024-03-01T00:00", "2024-03-01T01:00"]
    with pytest.raises(InputError, match=r"1 hour\(s\) apart"):
        single.diffusion(window={"spring": [1, 2]}, times=hours)


def test_the_members_of_a_merged_cycle_count_as_they_do_in_a_table(several):
    nodes, table = ("a ⇄ b", *NODES[1:]), {"time": [1, 2, 3]}
    window = {"a": {"flow": [1, 2, 3], "rain": [4, 5, None]}, "b": {"rain": [70, 90, 80]}}
    table |= {f"{node}_{name}": x for node, own in window.items() for name, x in own.items()}
    history = np.random.default_rng(0).normal([[2, 5], [30, 80]], 1, (50, 2, 2))
    history = Readings(np.float32(history), ["a", "b"], ("flow", "rain"))
    for members in None, Members.of(history, nodes, equal_say=False):
        fields = {"nodes": nodes, "members": members, "measurement": "rain", "period": None}
        manifest = several.manifest.model_copy(update=fields)
        reader = InputReader(manifest, Graph.from_edges([], nodes=nodes))
        expected = reader.read(None, window=pl.DataFrame(table))
        np.testing.assert_allclose(reader.read(None, window=window), expected, rtol=1e-6)
        newest = reader.read({"b": 80})[0, -1, 0, 1]
        assert newest == pytest.approx(expected[0, -1, 0, 1])


def test_a_snapshot_model_refuses_a_window(tmp_path):
    with pytest.raises(InputError, match="trained without a `window`"):
        Predictor.load(diffusion_bundle(tmp_path / "m")).diffusion(window=ROWS)

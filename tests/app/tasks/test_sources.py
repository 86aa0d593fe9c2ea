"""Sources from windows, in Python and on the command line. The network is `incident_bundle`."""

import csv
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax

import upriver
from tests.support.bundles import USUAL, chain, incident_bundle, source_bundle
from tests.support.calls import QUIET
from tests.support.commands import output_of
from upriver.app.serving.limits import BatchLimits, TooLargeError
from upriver.app.tasks.sources.findings import Finding
from upriver.app.tasks.sources.incidents import IncidentReader
from upriver.models.errors import InputError


def test_a_new_service_is_not_also_said_to_belong_to_no_node(shop):
    window, baseline = (
        {"cache": {"cpu": values}, "sea": {"cpu": [3, 3]}} for values in ([95, 97], [20, 22])
    )
    (notice,) = (x for x in shop.sources(window=window, baseline=baseline).notices if "cache" in x)
    assert notice.startswith("New since training")


def test_windows_of_any_length_get_the_answers_that_they_get_alone(shop):
    rng = np.random.default_rng(0)
    windows, baselines = ([rng.random((n, 4, 2)) for n in rows] for rows in ((1, 9, 4), (7, 2, 1)))
    moves = [
        np.abs(now.mean(0) - then.mean(0)).max(1)
        for now, then in zip(windows, baselines, strict=True)
    ]
    answer = shop.sources(windows=windows, baseline=baselines)
    np.testing.assert_allclose(answer.probabilities, softmax(moves, axis=1), rtol=1e-5)


def test_a_batch_has_one_baseline_for_all_or_one_for_each(slow):
    windows, usual = np.full((4, 2, 5, 1), 12.0), np.arange(4.0).reshape(4, 1, 1, 1)
    usual = usual * np.eye(5)[0, :, None]

    def chances(baseline):
        return slow.sources(windows=windows, baseline=baseline).probabilities.tolist()

    assert chances(usual) == chances(list(usual)) == chances(usual.tolist())
    assert chances([None, 3, 3, 3, 9]) == chances([[[None, 3, 3, 3, 9]]] * 4)


def test_what_has_names_is_never_read_by_position(slow):
    usual, window = {node: 9.0 + n for n, node in enumerate(QUIET)}, {"db": [30], "web": [30]}
    backwards = pd.Series(usual)[::-1]
    by_dict, by_series = (slow.sources(window=window, baseline=x) for x in (usual, backwards))
    assert by_series.findings == by_dict.findings
    for windows, cause in ([backwards.to_frame().T], "a table"), ([[backwards]], "node order"):
        with pytest.raises(InputError, match=cause):
            slow.sources(windows=windows)


def test_new_services_are_ranked_with_the_rest_whatever_the_alert(slow):
    moves = {"ads": 0, "cdn": 1, "queue": 6, "mail": 2}
    window = {name: [USUAL + 0.5] * 2 for name in QUIET} | {
        n: [70 + x] * 2 for n, x in moves.items()
    }
    baseline = QUIET | dict.fromkeys(moves, 70)
    answer = slow.sources(window=window, baseline=baseline, alerted="db", top_k=9)
    expected = softmax([6, 2, 1, 1, 0])
    assert dict(answer.ranking()) == pytest.approx(
        dict(zip(["queue", "mail", "db", "cdn", "ads"], expected, strict=True)), rel=1e-4
    )
    assert answer.unusual.tolist() == [True]
    assert answer.findings[0]["queue"] == Finding("ms", 0, 70, 76)


def test_a_new_service_without_a_baseline_is_set_against_its_first_rows(slow):
    answer = slow.sources(window={"web": [USUAL] * 6, "queue": [70, 70, 70, 90, 90, 90]})
    assert answer.findings[0]["queue"] == Finding("ms", 3, 70, 90)
    assert answer.top[0, 0] == answer.nodes.index("queue")


def as_table(window):
    rows = [(time, node, x) for node, series in window.items() for time, x in enumerate(series)]
    return pl.DataFrame(rows, ["time", "node", "ms"], orient="row")


@pytest.mark.parametrize("form", [dict, as_table])
def test_a_window_is_matched_by_name_as_a_table_is(slow, form):
    def ask(during, before):
        now, earlier = {during: [50, 50, 90], "web": [9] * 3}, {before: [50] * 3, "web": [9] * 3}
        return slow.sources(window=form(now), baseline=form(earlier))

    exact, cased = ask("search", "search"), ask("Search", "SEARCH ")
    assert (cased.ranking(), cased.findings) == (exact.ranking(), exact.findings)
    for names in ("serach", "search"), ("search", "serach"):
        with pytest.raises(InputError, match="'serach' but none for the node 'search'"):
            ask(*names)
    beside = slow.sources(window=form({"search": [None, None], "serach": [5, 5], "web": [9, 9]}))
    assert beside.nodes[-1] == "serach"


@pytest.mark.parametrize(
    ("window", "cause"),
    [({"db": [1], "DB": [2]}, "'db' is given twice"), ({"db": [1], "time": [60]}, "as `times`")],
)
def test_neither_another_spelling_nor_the_time_is_a_new_service(slow, window, cause):
    with pytest.raises(InputError, match=cause):
        slow.sources(window=window)


def test_new_services_in_a_baseline_count_against_the_limit(slow):
    reader = IncidentReader(slow.manifest, check_size=BatchLimits(10, 10_000).check)
    baseline = {f"new{number}": [1] for number in range(200)}
    with pytest.raises(TooLargeError):
        reader.read({"db": [1] * 200}, baseline=baseline)


def test_a_signal_is_a_window_of_one_row(slow):
    answer = slow.sources([QUIET | {"db": 12}, QUIET], baseline=[QUIET | {"db": 9}, QUIET])
    np.testing.assert_allclose(answer.probabilities, softmax([[3, 0, 0, 0, 0], [0] * 5], 1), 1e-6)
    assert answer.findings is None


def test_a_snapshot_model_takes_the_mean_of_an_incident_or_the_last_state_of_a_spread(load):
    window = {"spring": [1, 3], "brook": [0, 2], "river": [4, None], "sea": [0, 0]}
    for context, signal in [(("baseline",), [2, 1, 4, 0]), ((), [3, 2, 4, 0])]:
        model = load(source_bundle, context=context)
        assert model.sources(window=window).ranking() == model.sources(signal).ranking()


@pytest.mark.parametrize("given", [{"signals": {}}, {"window": {}}, {"window": {"db": [None]}}])
def test_no_data_is_refused(slow, given):
    with pytest.raises(InputError, match="no usable reading"):
        slow.sources(**given)


@pytest.mark.parametrize("make", [incident_bundle, source_bundle])
def test_a_blank_row_among_others_is_neither_ranked_nor_healthy(load, make):
    model = load(make, **({"unusual": True} if make is source_bundle else {"measurements": ["ms"]}))
    answer = model.sources([[0, 0, 0, 30], [None] * 4, [0, 0, 30, 0]], top_k=1, source_set=True)
    assert [answer.members(row)[:1] for row in range(3)] == [["sea"], [], ["river"]]
    assert (answer.ranking(1), answer.unusual.tolist()) == ([], [True, None, True])


def test_fill_makes_up_no_change_against_a_partial_baseline(slow):
    assert not slow.sources(QUIET, baseline={"web": USUAL}, fill=0).unusual[0]
    assert not slow.sources({"web": USUAL}, baseline={"web": USUAL}, fill=0).unusual[0]
    assert not slow.sources(window={"web": [USUAL]}, baseline={"web": USUAL}, fill=0).unusual[0]


def test_a_node_that_did_not_move_has_no_cause(slow):
    answer = slow.sources(QUIET | {"db": 105}, baseline=QUIET, explain=True)
    assert answer.causes.tolist() == [[95, 0, 0, 0, 0]]


@pytest.mark.parametrize("seed", range(10))
def test_the_set_is_the_start_of_the_ranking_that_holds_nine_tenths_less_the_far_behind(load, seed):
    model = load(graph=chain([f"n{i}" for i in range(30)]), measurements=["ms"])
    signal = USUAL + np.random.default_rng(seed).exponential(0.3 * seed + 0.1, 30)
    answer = model.sources(signal, top_k=30, source_set=True)
    names, chances = zip(*answer.ranking(), strict=True)
    rivals = sum(20 * chance >= chances[0] for chance in chances)
    assert answer.members() == list(names[: np.searchsorted(np.cumsum(chances), 0.9) + 1][:rivals])


def test_the_set_of_a_clear_answer_is_not_filled_with_nodes_that_did_not_move(load):
    model = load(graph=chain([f"n{i}" for i in range(30)]), measurements=["ms"])
    signals = USUAL + np.outer(np.linspace(0, 20, 200), np.arange(30) == 7)
    answer = model.sources(signals, source_set=True)
    likely = (answer.probabilities[:, 7] > 0.5) & (answer.probabilities[:, 7] < 0.85)
    assert answer.source_set[likely].sum(axis=1).max() == 1


def test_a_window_with_no_baseline_is_also_compared_with_its_own_first_rows(load):
    model = load(measurements=["ms"])
    stale, begins = [USUAL + 50] * 6, [USUAL] * 2 + [USUAL + 60] * 4
    windows = [{"brook": stale, "river": begins}, {"brook": stale, "river": [USUAL] * 6}]
    answer = model.sources(windows=windows)
    assert [answer.ranking(row)[0][0] for row in range(2)] == ["river", "brook"]
    alone = model.sources(window=windows[0])
    np.testing.assert_array_equal(alone.probabilities[0], answer.probabilities[0])
    given = model.sources(window=windows[0], baseline={"brook": [USUAL], "river": [USUAL]})
    assert given.ranking()[0][0] == "brook"


def test_predict_and_evaluate_read_the_same_incidents(tmp_path, monkeypatch):
    tables = {
        "cpu": "incident,time,node,cpu\na,1,brook,2\na,2,brook,9\n"
        "b,7,sea-0,2\nb,7,sea-1,2\nc,9,sea,\n",
        "latency": "incident,time,node,latency\na,1,sea,5\nb,7,sea,80\n",
        "before": "time,node,cpu,latency\n0,brook,2,5\n0,sea,2,5\n",
        "list": "incident,alerted,source\na,river,brook\nb,sea,river\nc,sea,spring\n",
    }
    for name, text in tables.items():
        (tmp_path / f"{name}.csv").write_text(text)
    incident_bundle(tmp_path / "m.upriver")
    data = (
        "m.upriver --during cpu.csv --during latency.csv --baseline before.csv --incidents list.csv"
    )

    def run(command):
        return output_of(*command.split())

    monkeypatch.chdir(tmp_path)
    rows = list(csv.DictReader(io.StringIO(run(f"predict {data} --alerted spring --alerted sea"))))
    shown = ["incident", "source_1", "measurement_1", "began_1", "before_1", "after_1", "unusual"]
    assert [[row[title] for title in shown] for row in rows] == [
        ["a", "brook", "cpu", "2", "2.0", "9.0", "true"],
        ["b", "sea", "latency", "7", "5.0", "80.0", "true"],
        ["c", "", "", "", "", "", ""],
    ]
    scores = json.loads(run(f"evaluate {data} --json"))
    assert (scores["rows"], scores["accuracy"]) == (3, pytest.approx(1 / 3))
    tables = {
        "during": ["cpu.csv", "latency.csv"],
        "baseline": "before.csv",
        "incidents": "list.csv",
    }
    assert {"rows": 3} | upriver.evaluate("m.upriver", **tables) == scores
    assert scores["accuracy of z-score"] == pytest.approx(1 / 3)  # of a's brook, and not b's sea
    assert run(f"evaluate {data}").startswith("On 3 incidents:")

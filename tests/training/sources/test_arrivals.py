from datetime import date, timedelta

import msgspec
import networkx
import numpy as np
import orjson
import pandas as pd
import pytest
import torch

from upriver.app.inference.predictor import Predictor
from upriver.app.inference.spreads import refuse_other_processes, refuse_rounded_times
from upriver.app.inference.tables import read_model_table, read_signals
from upriver.app.tasks.sources.wire import ArrivalRequest
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph
from upriver.models.io.options import TableOptions
from upriver.models.io.tables import read_table
from upriver.models.io.tables.arrivals import for_process
from upriver.models.nn.sources.simulated.encoder import ArrivalEncoder
from upriver.models.nn.structure import Structure
from upriver.training.core.trained import answers_of
from upriver.training.options import TrainingOptions
from upriver.training.sources import train_source

GRID = networkx.relabel_nodes(networkx.grid_2d_graph(5, 5), lambda at: f"n{at[0]}{at[1]}")
HOPS = networkx.shortest_path_length(GRID, "n12")
DAYS = {node: HOPS[node] for node in ["n00", "n04", "n40", "n44", "n02", "n42", "n20", "n24"]}


def day(days, form="%Y-%m-%d"):
    return (date(2020, 1, 10) + timedelta(days)).strftime(form)


def wide(cells):
    return f"{','.join(cells)}\n{','.join(map(str, cells.values()))}\n"


def listed(cells, header="node,time"):
    return "\n".join([header, *(f"{node},{time}" for node, time in cells.items())])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("arrivals") / "model.upriver"
    options = TrainingOptions(quiet=True, budget=1, width=16)
    train_source(GRID, simulate="arrivals", options=options).save(path)
    return Predictor.load(path)


def test_a_source_with_no_time_of_its_own_is_found(model):
    assert model.sources(DAYS).ranking()[0][0] == "n12"


DATES = {node: day(days) for node, days in DAYS.items()}
UNIX = {node: 1_700_000_000 + days for node, days in DAYS.items()}


@pytest.mark.parametrize(
    "given",
    [
        UNIX,
        DATES,
        [DATES],
        {node: 1e-3 * days - 5 for node, days in DAYS.items()},
        {node: timedelta(days) for node, days in DAYS.items()},
        np.array([UNIX.get(node, np.nan) for node in GRID]),
        np.array([DATES.get(node, "NaT") for node in GRID], "datetime64[ns]"),
        pd.to_datetime(pd.Series(DATES)),
        pd.DataFrame([DATES]).apply(pd.to_datetime),
        wide(UNIX),
        wide(DATES),
        wide({node: day(days, "%d/%m/%Y") for node, days in DAYS.items()}),
        listed(UNIX),
        listed(DATES),
        listed(DATES, "country,first case") + f"\nn00,{day(30)}",
    ],
)
def test_any_unit_start_and_form_gives_the_same_answer(model, given, tmp_path):
    if isinstance(given, str):
        (tmp_path / "times.csv").write_text(given)
        given = tmp_path / "times.csv"
    expected = model.sources(DAYS).probabilities
    np.testing.assert_allclose(model.sources(given).probabilities, expected, atol=2e-3)


@pytest.mark.parametrize("error", [-365, 365])
@pytest.mark.parametrize("node", ["n00", "n42"])
def test_a_date_with_the_wrong_year_counts_as_unobserved(model, node, error):
    mistyped = model.sources(DATES | {node: day(DAYS[node] + error)})
    without = model.sources(DATES | {node: None})
    np.testing.assert_allclose(mistyped.probabilities, without.probabilities, atol=2e-3)


def test_a_source_that_is_well_ahead_of_the_others_keeps_its_time(model):
    others = dict.fromkeys(["n00", "n04", "n40", "n44"], 10) | dict.fromkeys(["n02", "n42"], 8)
    unobserved, early = (model.sources(x).probabilities[0] for x in (others, others | {"n12": 3}))
    node = model.manifest.nodes.index("n12")
    assert early[node] > 5 * unobserved[node]


def test_a_spread_that_smoulders_at_its_source_is_no_mistyped_date(model):
    encoder = ArrivalEncoder(Structure(model.bundle.graph))
    times = {node: 100 + hops for node, hops in HOPS.items()} | {"n12": 0}
    encoded = encoder(torch.tensor([[times[node] for node in model.manifest.nodes]]).float())
    assert encoded[0, model.manifest.nodes.index("n12")] == 1
    assert model.sources(times).ranking()[0][0] == "n12"


def test_not_reached_yet_is_evidence_and_not_observed_is_none(model):
    early, near = {"n22": 3, "n21": 4}, ["n23", "n12", "n32"]
    unseen = model.sources(early | dict.fromkeys(near)).probabilities
    np.testing.assert_array_equal(unseen, model.sources(early).probabilities)
    never = model.sources(early | dict.fromkeys(near, "never")).probabilities
    places = [model.manifest.nodes.index(node) for node in near]
    assert never[0, places].sum() < unseen[0, places].sum() / 3
    for same in (np.inf, "Not yet"):
        answer = model.sources(early | dict.fromkeys(near, same))
        np.testing.assert_array_equal(answer.probabilities, never)
    table = read_model_table(model.manifest, wide(early | dict.fromkeys(near, "never")).encode())
    np.testing.assert_array_equal(model.sources(table).probabilities, never)
    np.testing.assert_array_equal(
        model.sources(early, fill=np.inf).probabilities,
        model.sources(dict.fromkeys(GRID, "never") | early).probabilities,
    )


def test_a_list_may_hold_several_spreads_and_their_labels(model):
    text = "incident,node,time,source\nb,n00,2020-01-02,n01\na,n01,never,n44\nb,n01,2020-01-01,n01"
    table = read_model_table(model.manifest, f"{text}\na,n44,2021-05-05,n44".encode())
    assert table.extras == {"incident": ["b", "a"], "source": ["n01", "n44"]}
    expected = np.float32([[86_400, 0, np.nan], [np.nan, 1e30, 0]])
    np.testing.assert_array_equal(table.snapshots()[:, [0, 1, 24]], expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"n00": "soon"}, "no arrival time"),
        ({"n00": 3, "n01": "2020-01-01"}, "both numbers and dates"),
        ({node: float(hops < 2) for node, hops in HOPS.items()}, 'simulate="cascade"'),
        (b"n00,n01,n02\n01/02/2020,02/01/2020,03/02/2020", "day or the month first"),
        (b"n00,n01,n02\n2020-01-01,2020-01-02,7", "'7'"),
        (b"n00,n01,n02\n2020-01-01,5,7", "numbers and dates"),
        (b"node,first,last\nn00,1,2\nn01,2,3", "value_column"),
    ],
)
def test_what_is_no_arrival_time_is_refused(model, given, message):
    def ask():
        is_csv = isinstance(given, bytes)
        model.sources(read_model_table(model.manifest, given, TableOptions()) if is_csv else given)

    with pytest.raises(InputError, match=message):
        ask()


@pytest.mark.parametrize(
    ("process", "readings", "right"),
    [
        ("cascade", [0, 3, 12, 40], "arrivals"),
        ("sir", [0, 3, 12, 40], "arrivals"),
        ("cascade", [0, 1, 2, np.nan], "sir"),
        ("cascade", [0, 100, 100, np.nan], None),
        ("cascade", [0, 0.2, 0.9, 1], None),
        ("sir", [0, 1, 2, 1.5], None),
        ("sir", [0, 1, 2, 3], "sir"),
        ("arrivals", [0, 1, 1, 2, 2, 2, 2, 1], None),
        ("arrivals", [0] * 10 + [12, 14, 15], "heat"),
        ("arrivals", [-1] * 4 + [0, 3, 4, 7, 9], "heat"),
        ("arrivals", [0] * 10 + [3, 4, 1e30], None),
        ("arrivals", [-3, -1, -1, -1, -1, 0, 4], None),
    ],
)
def test_readings_of_another_process_are_refused_by_name(process, readings, right):
    if right is None:
        refuse_other_processes(process, np.float32([readings]))
    else:
        with pytest.raises(InputError, match=f'Train with `simulate="{right}"`'):
            refuse_other_processes(process, np.float32([readings]))


@pytest.mark.parametrize("table", [wide(DATES), listed(DATES), wide(dict.fromkeys(DATES, "Never"))])
def test_a_model_of_another_process_refuses_arrival_times(table):
    with pytest.raises(InputError, match='simulate="arrivals"'):
        read_table(table.encode(), list(GRID), prepare=lambda *args: for_process("heat", *args))


def test_a_graph_too_large_for_tables_is_searched_from_the_earliest_nodes():
    ring = Graph.from_edges([(f"{i}", f"{(i + 1) % 1100}") for i in range(1100)], directed=False)
    options = TrainingOptions(quiet=True, budget=1, width=8)
    network = train_source(ring, simulate="arrivals", options=options).network
    times = (torch.arange(1100.0) - 502).abs().where(torch.arange(1100) % 5 == 0, torch.nan)
    assert abs(answers_of(network, times[None])["logits"].argmax() - 502) <= 1


def test_unix_times_in_float32_are_refused_only_where_rounding_merges_them():
    steps = np.array([[0, 1, 2, np.nan, 1e30]])
    refuse_rounded_times(np.float32(1.7e9 + 86_400 * steps))
    refuse_rounded_times(np.float32([[2020, 2020, np.nan], [1.7e9, np.nan, 1e30]]))
    with pytest.raises(InputError, match="subtract the earliest"):
        refuse_rounded_times(np.float32(1.7e9 + 60 * steps))


def test_a_list_names_the_nodes_that_it_has_no_time_for(model, caplog):
    read_signals(model.manifest, listed(DATES).encode(), None, None)
    assert "has no time for 'n01'" in caplog.text


def test_json_may_hold_dates_and_never(model):
    body = orjson.dumps({"signal": DATES | {"n43": "never", "n41": None}})
    request = msgspec.json.decode(body, type=ArrivalRequest)
    expected = model.sources(DAYS | {"n43": np.inf}).probabilities
    np.testing.assert_allclose(model.sources(request.signal).probabilities, expected, atol=2e-3)

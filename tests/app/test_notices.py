"""What was left out, converted or out of range reaches the caller, through every interface."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import upriver
from tests.support.bundles import NODES, USUAL, diffusion_bundle, incident_bundle, window_bundle
from tests.support.commands import output_of
from tests.support.servers import TOKEN, running_server
from upriver.models.bundle.read import read_bundle
from upriver.models.bundle.write import write_bundle
from upriver.models.data.ranges import Ranges
from upriver.models.notices import LONGEST_NOTICE, MOST_NOTICES, NoticeLog, Notices

CSV = {"content-type": "text/csv"}
RAW = {"content-type": "application/octet-stream"}
RANGES = Ranges(low=(0,) * 4, high=(10,) * 4)
LEVEL = 1e10
CENSORED = b"spring,brook,river,sea\n<0.246,1,1,1\n"


def changed(path, **fields):
    bundle = read_bundle(path)
    write_bundle(replace(bundle, manifest=bundle.manifest.model_copy(update=fields)), path)
    return path


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noticing")
    levels = {"levels": (LEVEL,) * 4, "output_levels": (LEVEL,) * 4}
    return {
        "gaps": changed(diffusion_bundle(folder / "a", accepts_gaps=True), ranges=RANGES),
        "strict": changed(diffusion_bundle(folder / "b"), ranges=RANGES),
        "target": diffusion_bundle(folder / "c", accepts_gaps=True, targets=("sea",)),
        "daily": changed(window_bundle(folder / "d", step_seconds=86_400), ranges=RANGES),
        "counters": changed(diffusion_bundle(folder / "f"), **levels),
        "daily-counters": changed(window_bundle(folder / "g"), **levels),
    }


@pytest.fixture(scope="module")
def server(bundles, tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("noticing-server")) as running:
        for name, path in bundles.items():
            running.upload(name, path)
        yield running


@pytest.fixture(params=["local", "client"])
def model(request, bundles, server):
    with upriver.Client(server.url, TOKEN) as client:
        yield client.model if request.param == "client" else lambda n: upriver.load(bundles[n])


def ask(server, name, **body):
    return server.http.post(f"/v1/models/{name}/diffusion", **body)


def test_a_plain_request_has_no_notices(model, server):
    assert model("gaps").diffusion([1, 2, 3, 4]).notices == []
    assert "notices" not in ask(server, "gaps", json={"signal": [1, 2, 3, 4]}).json()


def test_the_readers_reports_reach_python_whatever_the_log_level(model):
    logging.disable(logging.CRITICAL)
    try:
        answer = model("gaps").diffusion({"spring": ["<0.2"], "brook": ["1"]})
    finally:
        logging.disable(logging.NOTSET)
    assert answer.signal[0, 0] == pytest.approx(0.1)
    assert any("half" in text for text in answer.notices)


@pytest.mark.parametrize("route", ["diffusion", "readings"])
def test_they_reach_http_and_not_the_servers_log(server, route):
    answer = server.http.post(f"/v1/models/gaps/{route}", content=CENSORED, headers=CSV).json()
    assert any("half" in text for text in answer["notices"])
    ask(server, "gaps", json={"signal": [123456, 1, 1, 1]})
    assert not any(cell in server.log.read_text() for cell in ("half", "Far outside"))


def test_a_csv_body_that_lacks_a_node_is_reported(server):
    answer = ask(server, "gaps", content=b"spring,brook,river\n1,1,1\n", headers=CSV).json()
    assert answer["notices"] == ["the CSV body has no column for 'sea': taken as unobserved."]


@pytest.mark.parametrize(("factor", "far"), [(1e-3, True), (-1, True), (0.3, False)])
def test_a_reading_far_too_small_is_reported(tmp_path, factor, far):
    ranges = Ranges.of(np.array([[3.5] * 4, [16] * 4]))
    predictor = upriver.load(changed(diffusion_bundle(tmp_path / "a"), ranges=ranges))
    notices = predictor.diffusion(np.full(4, 8 * factor)).notices
    assert any("Far outside" in text for text in notices) == far


@pytest.mark.parametrize("code", [-99, -999, -999.9, -9999])
@pytest.mark.parametrize("form", [list, np.array, lambda row: dict(zip(NODES, row, strict=True))])
def test_a_code_is_a_gap(model, code, form):
    answer = model("gaps").diffusion(form([2, code, 1, 1]))
    assert answer.signal.tolist() == model("gaps").diffusion([2, None, 1, 1]).signal.tolist()
    assert answer.notices == [f"Took the code {code} as a gap, for node 'brook'."]


def test_a_code_in_a_window_is_a_gap_that_fill_reaches(model):
    assert model("daily").diffusion(window={"sea": [1, -999, 3]}).signal[0, 3] == 103
    assert model("daily").diffusion(window={"sea": [1, -999, 3]}, fill=2).signal[0, 3] == 123


def test_a_model_without_gaps_refuses_a_code(model):
    with pytest.raises(upriver.InputError, match=r"a code for a gap.*'brook'.*`fill`"):
        model("strict").diffusion([2, -9999, 1, 1])


def test_a_code_among_a_nodes_readings_is_a_reading(tmp_path):
    ranges = Ranges(low=(-2000,) * 4, high=(2000,) * 4)
    predictor = upriver.load(changed(diffusion_bundle(tmp_path / "wide"), ranges=ranges))
    answer = predictor.diffusion([-999, 0, 0, 0])
    assert (answer.signal[0, 0], answer.notices) == (-999, [])


def test_during_and_evaluate_judge_a_code_by_the_models_range(tmp_path):
    """Beside the table's other readings, -999 would be a code."""
    ranges = Ranges(low=(-2000,) * 4, high=(2000,) * 4)
    (table := tmp_path / "t.csv").write_text("spring,brook,river,sea\n1,1,1,1\n-999,1,1,1\n")
    (truth := tmp_path / "y.csv").write_text("spring,brook,river,sea\n1,1,1,1\n2,1,1,1\n")
    tracing = changed(incident_bundle(tmp_path / "a", measurements=["ms"]), ranges=ranges)
    assert upriver.load(tracing).sources(window=table, baseline=table).notices == []
    spreading = changed(diffusion_bundle(tmp_path / "b"), ranges=ranges)
    assert "rmse" in output_of("evaluate", spreading, "--inputs", table, "--outputs", truth).lower()


def test_a_far_value_is_reported_once_and_used(model):
    answer = model("gaps").diffusion([5000, 1, 1, 1])
    (notice,) = answer.notices
    assert "node 'spring' has 5000 where training had 0 to 10" in notice
    assert answer.signal[0, 0] == 5000


@pytest.fixture(scope="module")
def tracing(tmp_path_factory):
    path = incident_bundle(tmp_path_factory.mktemp("tracing") / "m", measurements=["ms"])
    return upriver.load(changed(path, ranges=RANGES))


def test_a_source_model_reports_wrong_units_and_bytes_but_not_an_incident(tracing):
    assert tracing.sources([1, 1, 5000, 5000]).notices == []
    assert tracing.sources([5000] * 4).notices[0].endswith("check the units.")
    misread = np.array([1.1, 2.3]).view(np.float32)
    assert "raw bytes are float32" in tracing.sources(misread).notices[0]


@pytest.mark.parametrize("baseline", [None, {node: [USUAL] * 2 for node in NODES}])
def test_a_likely_source_that_went_silent_is_unusual(tmp_path, baseline):
    path = incident_bundle(tmp_path / "m", measurements=["ms"])
    model = upriver.load(changed(path, ranges=RANGES))

    def ask(nodes, rows, baseline=baseline):
        window = {node: [USUAL] * rows for node in nodes}
        return model.sources(window=window, baseline=baseline, alerted="spring")

    answer = ask(NODES[1:], 3)
    assert answer.unusual.tolist() == [True]
    assert "'spring' went silent" in answer.notices[0]
    found = answer.findings[0]["spring"]
    assert (found.measurement, found.began, found.after) == ("ms", 0, None)
    absent_before = {node: [USUAL] for node in NODES[1:]}
    for calm in ask(NODES[1:], 1), ask(NODES[1:2], 3), ask(NODES[1:], 3, absent_before):
        assert (calm.unusual.tolist(), calm.notices) == ([False], [])


@pytest.mark.parametrize("row", [[0.1, 0.2, 0.3, 0.7], [1, 0, 0, 0], [3, 2.5, 8, 10]])
def test_float64_bytes_are_noticed_in_a_header(server, row):
    answer = ask(server, "gaps", content=np.float64(row).tobytes(), headers=RAW)
    assert "float32" in json.loads(answer.headers["upriver-notices"])[0]


@pytest.mark.parametrize("reading", [0, 1, 2, 3, 0.5, 0.37, 10])
def test_sparse_float32_is_not_taken_for_float64(server, reading):
    rows = np.float32([[0, reading, 0, 0], [0, 0, 0, reading]])
    assert "upriver-notices" not in ask(server, "gaps", content=rows.tobytes(), headers=RAW).headers


@pytest.mark.parametrize("binary", [False, True])
def test_the_protocol_has_notices_among_its_parameters(server, binary):
    tensor = {"name": "signal", "datatype": "FP32", "shape": [1, 4], "data": [2, -999, 0, 0]}
    body = {"inputs": [tensor], "parameters": {"binary_data_output": binary}}
    answer = server.http.post("/v2/models/gaps/infer", json=body)
    length = int(answer.headers.get("inference-header-content-length", len(answer.content)))
    assert "-999" in json.loads(answer.content[:length])["parameters"]["notices"]
    assert answer.content[length:] == np.float32([2, 1, 0.5, 0.25]).tobytes() * binary


def test_requests_that_share_a_run_keep_their_own_notices(model):
    predictor = model("gaps")

    def notices(number):
        return predictor.diffusion([1000 + number if number % 2 else 1, 1, 1, 1]).notices

    with ThreadPoolExecutor(8) as pool:
        for number, texts in enumerate(pool.map(notices, range(64))):
            assert [f"has {1000 + number} " in text for text in texts] == [True] * (number % 2)


def test_notices_are_bounded():
    with Notices(quiet=True) as notices:
        for number in range(1000):
            NoticeLog(__name__).info("%d %s", number, "x" * 5000)
    assert len(notices.texts) == MOST_NOTICES + 1
    assert max(map(len, notices.texts)) <= LONGEST_NOTICE + 3


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("gaps", {"signal": {}}),
        ("gaps", {"signals": [[None] * 4, [-999] * 4]}),
        ("target", {"signal": {"sea": 1}}),
        ("daily", {"signal": {}}),
        ("daily", {"window": {"sea": [1, None, None, None]}}),
    ],
)
def test_a_request_with_no_usable_reading_is_refused(server, name, body):
    answer = ask(server, name, json=body)
    assert (answer.status_code, "no usable reading" in answer.json()["detail"]) == (422, True)
    assert ask(server, name, json=body | {"fill": 1}).status_code == 200


def test_a_window_of_only_a_target_is_refused(tmp_path):
    path = changed(window_bundle(tmp_path / "aimed"), targets=("sea",), ignored=("sea",))
    with pytest.raises(upriver.InputError, match="does not read node 'sea'"):
        upriver.load(path).diffusion(window={"sea": [1, 2, 3]})


def test_an_empty_row_among_others_is_answered_and_named(model, server):
    (notice,) = model("gaps").diffusion([[1] * 4, [None] * 4, [2] * 4]).notices
    assert notice.startswith("No usable reading in row 2")
    table = "spring,brook,river,sea\n1,1,1,1\n,,,\n2,2,2,2\n"
    answer = ask(server, "gaps", content=table, headers=CSV).json()
    assert [row["spring"] for row in answer["signals"]] == [1, 0, 2]
    assert notice in answer["notices"]


def test_short_and_coarse_windows_are_reported(model):
    daily = model("daily")
    assert daily.diffusion(window={"sea": [1, 2, 3]}).notices == []
    assert "3 time steps, and was given 2" in daily.diffusion(window={"sea": [1, 2]}).notices[0]
    assert "was given 1" in daily.diffusion({"sea": 1}).notices[0]
    weekly = daily.diffusion(window={"sea": [1, 2]}, times=["2024-01-01", "2024-01-08"])
    assert "7 of the model's time steps" in weekly.notices[0]


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        lambda row: dict(zip(NODES, row, strict=True)),
        lambda row: {node: [value] for node, value in zip(NODES, row, strict=True)},
    ],
)
def test_large_levels_keep_their_digits(model, form):
    assert model("counters").diffusion(form([LEVEL + 1] * 4)).signal[0, 0] == LEVEL + 1
    answer = model("counters").diffusion(form([LEVEL + 8, LEVEL, LEVEL, LEVEL]), interval=True)
    assert (answer.signal - LEVEL).tolist() == [[8, 4, 2, 1]]
    assert (answer.upper - LEVEL).tolist() == [[8.25, 4.25, 2.25, 1.25]]
    assert answer.notices == []


def test_large_levels_keep_their_digits_in_windows_and_fill(model):
    window = {"sea": [LEVEL + 1, None, LEVEL + 3]}
    answer = model("daily-counters").diffusion(window=window, fill=LEVEL + 2)
    assert (answer.signal - LEVEL).tolist() == [[222, 222, 222, 123]]


def test_large_levels_over_http(server):
    row, expected = [LEVEL + 8, LEVEL, LEVEL, LEVEL], [LEVEL + rise for rise in (8, 4, 2, 1)]
    table = f"{','.join(NODES)}\n{','.join(map(str, row))}\n"
    (signal,) = ask(server, "counters", content=table, headers=CSV).json()["signals"]
    assert list(signal.values()) == expected
    tensor = {"name": "signal", "datatype": "FP64", "shape": [1, 4], "data": row}
    answer = server.http.post("/v2/models/counters/infer", json={"inputs": [tensor]}).json()
    assert answer["outputs"][0]["data"] == expected
    raw = ask(server, "counters", content=np.float32(row).tobytes(), headers=RAW)
    assert np.frombuffer(raw.content, "<f4") == pytest.approx(expected)
    assert "float32" in raw.headers["upriver-notices"]


def test_a_list_of_masked_rows_keeps_its_masks(model):
    rows = [np.ma.masked_equal([step, 0, 0, 7], 7) for step in (1, 2, 3)]
    assert model("daily").diffusion(window=rows).signal.tolist() == [[123, 0, 0, 0]]


def test_uneven_rows_are_refused_in_plain_words(server):
    detail = ask(server, "daily", json={"window": [[1, 2], [3]]}).json()["detail"]
    assert detail == "`window`: the rows must have one length, but have from 1 to 2 values"


@pytest.mark.parametrize(("name", "cause"), [("nope", "does not exist"), (".", "is a folder")])
def test_loading_what_is_no_file_names_the_cause(tmp_path, name, cause):
    with pytest.raises(upriver.InputError, match=cause):
        upriver.load(tmp_path / name)

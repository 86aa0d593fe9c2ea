"""The file of queries and the client, against a real Prometheus and against its failures."""

import base64
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from tests.app.alerts.conftest import FAULT
from tests.support.monitoring import backfill, prometheus, stub_server, write_yaml
from tests.support.servers import free_port
from tests.support.silent_server import silent_server
from tests.test_manual import blocks
from upriver.app.alerts.config import read_config
from upriver.app.alerts.errors import PeerUnavailableError
from upriver.app.alerts.history import fetch_history
from upriver.app.alerts.labels import alerted_nodes
from upriver.app.alerts.prometheus import Prometheus, Steps
from upriver.models.errors import InputError
from upriver.models.notices import Notices

SHIPPED = Path(__file__).parents[3] / "deploy/prometheus"
END_TIME = datetime.fromtimestamp(FAULT, UTC)
LONG = 12_000
# Each second: requests, failures among them, and milliseconds for each.
TRAFFIC = {"web": (10, 0, 200), "cart": (4, 1, 50), "lonely": (1, 0, 7)}


def counters():
    """What the collector's connectors and Istio export for `TRAFFIC`, where web calls cart."""
    for node, (requests, failures, ms) in TRAFFIC.items():
        caller = {"cart": "web"}.get(node)
        for count, span, code in (
            (requests - failures, "UNSET", "200"),
            (failures, "ERROR", "503"),
        ):
            if not count:
                continue
            for kind, share in (("SERVER", 1), ("CLIENT", 3)):
                labels = {"service_name": node, "span_kind": f"SPAN_KIND_{kind}"}
                labels["status_code"] = f"STATUS_CODE_{span}"
                yield "traces_span_metrics_calls_total", labels, count
                yield "traces_span_metrics_duration_milliseconds_count", labels, count
                yield "traces_span_metrics_duration_milliseconds_sum", labels, count * ms * share
            for reporter, network in (("destination", 0), ("source", 5)):
                labels = {"reporter": reporter, "response_code": code}
                labels["source_canonical_service"] = caller or "unknown"
                labels["destination_canonical_service"] = node
                yield "istio_requests_total", labels, count
                yield "istio_request_duration_milliseconds_count", labels, count
                yield "istio_request_duration_milliseconds_sum", labels, count * (ms + network)
        if node != "lonely":
            call = {"client": caller or "user", "server": node}
            yield "traces_service_graph_request_total", call, requests


def alert_states(name, service, active, firing):
    """What Prometheus records of an alert that became active, and fired, so long before `FAULT`."""
    labels, times = {"alertname": name, "service": service}, FAULT - np.arange(active, -1, -30)
    yield "ALERTS_FOR_STATE", labels, times, [FAULT - active] * len(times)
    fired = times[times >= FAULT - firing]
    yield "ALERTS", labels | {"alertstate": "firing"}, fired, [1] * len(fired)


@pytest.fixture(scope="module")
def real_url(real_programs, tmp_path_factory):
    folder, seconds = tmp_path_factory.mktemp("prometheus"), np.arange(0, 1801, 30)
    series = [(*names, FAULT - 1800 + seconds, rate * seconds) for *names, rate in counters()]
    series += [
        ("long", {"service": "a"}, FAULT - np.arange(LONG)[::-1], range(LONG)),
        ("odd", {"service": "a"}, FAULT - np.arange(4)[::-1], [1, "NaN", "+Inf", 4]),
        ("twice", {"service": "a", "pod": "1"}, [FAULT], [1]),
        ("twice", {"service": "a", "pod": "2"}, [FAULT], [2]),
    ]
    series += alert_states("Slow", "web", active=600, firing=0)
    series += alert_states("Slow", "cart", active=1_500, firing=900)
    series += alert_states("Old", "web", active=1_500, firing=900)
    backfill(folder, series)
    with prometheus(folder, flags=["--query.max-samples=1500"]) as url:
        yield url


@pytest.fixture
def history(real_url, queries):
    def history(query, **changes):
        usual = {"url": real_url, "until": END_TIME, "step": "1s", "history": "3s"}
        usual |= {"measurements": {"m": query}, "baseline": "1m", "before_alert": "1m"}
        return fetch_history(queries(**usual | changes))[1]

    return history


def fetch(path):
    with closing(Prometheus(read_config(path))) as client:
        return client.readings(Steps(END_TIME, 3, timedelta(minutes=1)))


@pytest.mark.parametrize("name", ["span-metrics.yaml", "istio.yaml"])
def test_the_shipped_files_give_the_traffic_and_its_graph(real_url, tmp_path, name):
    fields = yaml.safe_load((SHIPPED / name).read_text())
    fields |= {"url": real_url, "until": END_TIME, "history": "10m"}
    graph, readings = fetch_history(write_yaml(tmp_path / name, fields))
    assert graph.nodes == ("cart", "lonely", "web")
    assert (graph.sources.tolist(), graph.targets.tolist()) == ([0], [2])
    for node, (requests, failures, ms) in TRAFFIC.items():
        expected = {"requests": requests, "errors": failures / requests, "latency": ms}
        expected["latency_for_callers"] = ms + 5
        for measurement in fields["measurements"]:
            values = readings.filter(node=node, measurement=measurement)["value"]
            assert values.to_list() == pytest.approx(11 * [expected[measurement]])


@pytest.mark.usefixtures("real_programs")
def test_the_configuration_in_the_manual_is_valid(real_url, tmp_path):
    ours, alertmanagers = blocks("docs/alerts.md", "yaml")
    fields = yaml.safe_load(ours) | {"url": real_url, "until": END_TIME, "history": "10m"}
    with pytest.raises(InputError, match=r"no query of .* matched a series"):  # but all were valid
        fetch_history(write_yaml(tmp_path / "shop.yaml", fields))
    (tmp_path / "alertmanager.yml").write_text(alertmanagers)
    subprocess.run(["amtool", "check-config", tmp_path / "alertmanager.yml"], check=True)


def test_a_history_past_the_limits_on_points_and_samples_comes_whole(history):
    readings = history("long", history=f"{LONG - 1}s")
    assert readings["value"].to_list() == list(range(LONG))
    assert readings["time"].diff().drop_nulls().unique().to_list() == [timedelta(seconds=1)]


def test_prometheus_tells_how_long_a_new_alert_was_pending(real_url, queries):
    with closing(Prometheus(read_config(queries(url=real_url)))) as client:
        assert client.pending_seconds(END_TIME) == {"Slow": 600}


def test_nan_and_infinity_are_gaps(history):
    with Notices() as notices:
        assert history("odd")["value"].to_list() == [1, 4]
    assert "infinite" in notices.texts[0]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("sum(", "refused the query for 'm'.*parse error"),
        ("nothing", "matched a series from 2023-11-14"),
        ("sum(odd)", "no label 'service'"),
        ("twice", "several series for 'a'.*sum by"),
    ],
)
def test_a_bad_query_is_named(history, query, cause):
    with pytest.raises(InputError, match=cause):
        history(query)


def test_credentials_are_sent_and_their_file_is_read_each_time(stub, queries, tmp_path):
    (tmp_path / "secret").write_text("first\n")
    path = queries(authorization={"credentials_file": "secret"}, headers={"X-Scope-OrgID": 7})
    with closing(Prometheus(read_config(path))) as client:
        (tmp_path / "secret").write_text("second\n")
        client.readings(Steps(END_TIME, 1, timedelta(minutes=1)))
    sent = stub.requests[-1].headers
    assert (sent["authorization"], sent["x-scope-orgid"]) == ("Bearer second", "7")
    fetch(queries(url=f"{stub.url}/prefix", basic_auth={"username": "me", "password": "pw"}))
    assert stub.requests[-1].path == "/prefix/api/v1/query_range"
    assert base64.b64decode(stub.requests[-1].headers["authorization"][6:]) == b"me:pw"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((401, "hunter2 is wrong"), "401: check basic_auth"),
        ((200, "<html>Sign in</html>"), "not as its API does"),
        ((503, '{"status":"error","errorType":"timeout"}'), "did not answer in time"),
    ],
)
def test_a_failure_names_its_cause_and_no_secret(stub, queries, answer, cause):
    stub.answer = lambda request: answer
    with pytest.raises(PeerUnavailableError, match=cause) as raised:
        fetch(queries(authorization={"credentials": "hunter2"}))
    assert "hunter2" not in str(raised.value)


def test_so_does_a_server_that_is_down_or_hangs_or_a_bad_header(queries):
    with silent_server() as silent:
        for changes, cause in (
            ({"url": f"http://me:hunter2@127.0.0.1:{free_port()}"}, "cannot be reached"),
            ({"url": silent, "timeout": "50ms"}, "in time"),
            ({"authorization": {"credentials": "hunter2\nmore"}}, "cannot be reached"),
        ):
            with pytest.raises(PeerUnavailableError, match=cause) as raised:
                fetch(queries(**changes))
            assert "hunter2" not in str(raised.value)


def test_no_redirect_or_proxy_takes_a_query_elsewhere(stub, queries, monkeypatch):
    with stub_server() as other:
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.setenv("no_proxy", "")
        stub.answer = lambda request: (307, "", ("location", other.url))
        with pytest.raises(PeerUnavailableError, match="redirects are not followed"):
            fetch(queries())
    assert not other.requests


def test_warnings_reach_the_user(stub, queries):
    answer = '{"status":"success","warnings":["partial"],"data":{"resultType":"matrix"}}'
    stub.answer = lambda request: (200, answer)
    with Notices() as notices:
        assert isinstance(fetch(queries()), pl.DataFrame)
    assert "partial" in notices.texts[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("url: [hunter2\n", "not valid YAML, at line 2"),
        ("- hunter2", "needs the keys"),
        ("url: hunter2\nnode_label: a\nmeasurements: {a: b}", "url: "),
        ("url: http://127.0.0.1\nlabel: a\nmeasurements: {a: b}", "label: there is no such key"),
        (
            "url: http://127.0.0.1\nnode_label: a\nmeasurements: {a: b}\nstep: 60",
            "step: .*its unit",
        ),
        ("url: http://127.0.0.1\nnode_label: a\nmeasurements: {a: b}\nhistory: 1y", "raise step"),
    ],
)
def test_a_bad_file_is_refused_without_being_quoted(tmp_path, text, cause):
    (path := tmp_path / "queries.yaml").write_text(text)
    with pytest.raises(InputError, match=cause) as raised:
        read_config(path)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"service": "cart", "job": "web"}, ["cart"]),
        ({"pod": "cart-7d9f8c6b5-x2x4z", "namespace": "web"}, ["cart"]),
        ({"instance": "web:8080"}, ["web"]),
        ({"client": "web", "server": "cart"}, []),
        ({"service": "other", "job": "web"}, []),
        ({}, []),
    ],
)
def test_an_alert_is_about_the_node_that_its_labels_name(labels, expected):
    assert alerted_nodes([labels], "service", ["web", "cart"]) == expected

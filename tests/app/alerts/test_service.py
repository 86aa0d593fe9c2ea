"""A real service, between stand-ins for Prometheus and Slack."""

import json
import shlex
import threading
import time
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.app.alerts.conftest import FAULT, slow_brook
from tests.support.bundles import diffusion_bundle
from tests.support.commands import output_of
from tests.support.monitoring import (
    ALERT_TOKEN,
    alert,
    incident_once,
    send_alerts,
    stub_server,
    webhook,
    write_yaml,
)
from tests.support.registries import register
from tests.support.servers import TOKEN, eventually, running_server
from upriver.app.alerts.jobs import LEASE
from upriver.app.alerts.prometheus import PENDING_QUERY
from upriver.app.registry.registry import Registry
from upriver.app.registry.schema import incidents

SECRET = "hunter2"


@pytest.fixture(scope="module")
def setup(tmp_path_factory, shop):
    folder = tmp_path_factory.mktemp("alerts")
    with stub_server(slow_brook) as prometheus, stub_server() as slack, stub_server() as stuck:
        queries = {
            "url": prometheus.url,
            "node_label": "service",
            "measurements": {"cpu": "cpu", "latency": "latency"},
            "step": "1s",
            "before_alert": "5s",
            "after_alert": "2s",
            "baseline": "10s",
            "authorization": {"credentials": SECRET},
        }
        (folder / "queries").mkdir()
        for name in ("shop", "learning"):
            write_yaml(folder / f"queries/{name}.yaml", queries)
        write_yaml(folder / "queries/stuck.yaml", queries | {"url": stuck.url, "timeout": "1h"})
        settings = {
            "prometheus": folder / "queries",
            "alert_token": ALERT_TOKEN,
            "notify_url": f"{slack.url}/services/{SECRET}",
            "public_url": "https://upriver.example/on-call/",
        }
        with running_server(folder / "data", **settings) as server:
            for name in ("shop", "learning", "unconfigured", "stuck"):
                register(server, name, shop)
            register(server, "river", diffusion_bundle(folder / "river"))
            yield SimpleNamespace(server=server, prometheus=prometheus, stuck=stuck, slack=slack)
        assert SECRET not in server.log.read_text()


@pytest.fixture
def server(setup):
    setup.prometheus.answer, setup.slack.answer = slow_brook, lambda request: (200, "ok")
    return setup.server


def fire(server, name, start=FAULT + 2, model="shop", **labels):
    body = webhook(alert(start, alertname=name, **labels), group=name)
    response = send_alerts(server, model, body)
    assert response.status_code == 202, response.text
    assert response.json()["url"] == response.headers["location"]
    return response.json()["url"]


def messages(setup, incident):
    return [json.loads(one.body) for one in setup.slack.requests if incident["id"] in one.body]


def test_an_alert_gets_its_cause_with_the_evidence(server):
    incident = incident_once(server, fire(server, "First", service="sea", measurement="Latency"))
    found = {"measurement": "latency", "began": "2023-11-14T22:13:20", "before": 5, "after": 50}
    assert incident["top"] == {"node": "brook", "probability": pytest.approx(1), **found}
    assert (incident["alerted"], incident["alerted_measurements"]) == (["sea"], ["latency"])
    assert incident["diagnosis"]["paths"]["brook"] == ["brook", "river", "sea"]
    series = incident["diagnosis"]["series"][0]
    assert series["before"]["values"] == 10 * [5]
    assert series["during"]["values"] == 3 * [5] + 5 * [50]
    listed = server.http.get("/v1/incidents", params={"model": "shop"}).json()["incidents"]
    assert incident["id"] in [one["id"] for one in listed]


@pytest.mark.parametrize("fraction", [0.000_4, 0.000_5, 0.000_6, 0.999_9])
def test_a_start_between_milliseconds_leaves_the_window_whole(server, fraction):
    url = fire(server, f"Precise {fraction}", FAULT + 2 + fraction, service="sea")
    series = incident_once(server, url)["diagnosis"]["series"][0]
    assert (len(series["before"]["values"]), len(series["during"]["values"])) == (10, 8)


def test_only_the_alert_token_sends_alerts_and_it_does_nothing_else(server, shop):
    for token in ("x", TOKEN):
        assert send_alerts(server, "shop", webhook(alert(FAULT)), token).status_code == 401
    headers = {"authorization": f"Bearer {ALERT_TOKEN}"}
    for method, path in (
        ("POST", "/v1/models/shop/versions"),
        ("PUT", "/v1/models/shop/aliases/alerts"),
        ("PUT", f"{fire(server, 'Tokens')}/cause"),
    ):
        assert server.http.request(method, path, headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("model", "body", "status", "cause"),
    [
        ("nothing", webhook(alert(FAULT)), 404, "no model"),
        ("river", webhook(alert(FAULT)), 422, "source"),
        ("shop", webhook(), 422, "alerts"),
        ("shop", webhook({"labels": {}}), 422, "startsAt"),
        ("shop", webhook({"startsAt": "0001-01-01T00:00:00+01:00"}), 422, "startsAt"),
    ],
)
def test_a_bad_webhook_is_refused_with_its_cause(server, model, body, status, cause):
    response = send_alerts(server, model, body)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_nothing_of_an_alert_becomes_a_query_an_address_or_markup(setup, server):
    name = '<!channel> *x* & <https://a.example|b>\n"} or vector(1)'
    with stub_server() as other:
        one = alert(FAULT + 3, alertname=name, service='sea"}') | {"generatorURL": other.url}
        body = webhook(one, group=name) | {"externalURL": other.url}
        incident = incident_once(server, send_alerts(server, "shop", body).json()["url"])
        (message,) = eventually(lambda: messages(setup, incident))
    assert not other.requests
    asked = {dict(parse_qsl(request.body))["query"] for request in setup.prometheus.requests}
    assert asked == {"cpu", "latency", PENDING_QUERY}
    assert "No alert names a node" in incident["diagnosis"]["notices"][0]
    said, link = (block["text"] for block in message["blocks"])
    assert (said["type"], message["mrkdwn"], said["text"]) == ("plain_text", False, message["text"])
    assert message["text"].startswith(
        '&lt;!channel&gt; *x* &amp; &lt;https://a.example|b&gt; "} or vector(1): '
        "the likely cause is brook (100%).\nIts latency went from 5 to 50 at 2023-11-14 22:13:20"
    )
    assert f"<https://upriver.example/on-call/#/incidents/{incident['id']}|" in link["text"]


def test_outages_of_prometheus_and_slack_are_waited_out(setup, server):
    setup.prometheus.answer = lambda request: (503, f"{request.headers['authorization']} is down")
    setup.slack.answer = lambda request: (429, "slow down")
    url = fire(server, "Outage", FAULT + 4)
    waiting = incident_once(server, url, "retrying")
    assert (waiting["error"], "retry_at" in waiting) == ("Prometheus answered 503", True)
    setup.prometheus.answer = slow_brook
    incident = incident_once(server, url)
    assert (incident["top"]["node"], "error" in incident) == ("brook", False)
    eventually(lambda: len(messages(setup, incident)) > 1)


def test_a_fresh_alert_is_diagnosed_at_once_and_again_when_its_window_is_full(setup, server):
    url = fire(server, "Fresh", time.time(), service="sea")

    def rows():
        return len(incident_once(server, url)["diagnosis"]["series"][0]["during"]["values"])

    eventually(lambda: rows() == 8)
    incident = incident_once(server, url)
    assert "retry_at" not in incident
    assert len(eventually(lambda: messages(setup, incident))) == 1


def test_a_prometheus_that_hangs_delays_no_other_models_alerts(setup, server):
    mended = threading.Event()
    setup.stuck.answer = lambda request: mended.wait() and slow_brook(request)
    try:
        stuck = [fire(server, name, model="stuck") for name in ("Stuck", "Waiting")]
        eventually(lambda: setup.stuck.requests)
        assert incident_once(server, fire(server, "Unhindered"))["top"]["node"] == "brook"
        assert len(setup.stuck.requests) == 1
    finally:
        mended.set()
    assert [incident_once(server, url)["top"]["node"] for url in stuck] == ["brook"] * 2


def test_a_model_without_queries_keeps_its_alerts_and_says_why(server):
    incident = incident_once(server, fire(server, "Early", model="unconfigured"), "retrying")
    assert "UPRIVER_PROMETHEUS" in incident["error"]


def test_confirmed_incidents_give_the_same_hit_rate_in_evaluate(server, shop, tmp_path):
    def upriver(*arguments):
        return output_of(*arguments, url=server.url, token=TOKEN)

    urls = [fire(server, name, FAULT + n, "learning", service="sea") for n, name in enumerate("AB")]
    right, _ = (incident_once(server, url)["id"] for url in urls)
    assert upriver("incidents", "confirm", right) == "Confirmed: brook\n"
    misspelt = server.http.put(f"{urls[1]}/cause", json={"sources": ["rivver"]})
    assert (misspelt.status_code, "river" in misspelt.json()["detail"]) == (422, True)
    corrected = server.http.put(f"{urls[1]}/cause", json={"sources": ["SEA"], "note": "a typo"})
    assert corrected.json()["cause"]["sources"] == ["sea"]

    assert "learning@1  first in 1 of 2 (50%), in the top 3 in 2" in upriver("incidents", "score")
    assert "B  brook (100%)  Confirmed: sea (a typo)" in upriver("incidents", "list", "learning")
    options = upriver("incidents", "export", "learning", "--out", str(tmp_path / "two words"))
    scores = json.loads(upriver("evaluate", str(shop), "--json", *shlex.split(options)))
    assert (scores["accuracy"], scores["top-3 accuracy"]) == (0.5, 1)


def test_the_list_marks_a_guess_and_a_start_in_the_future(server):
    calm = incident_once(server, fire(server, "Calm", FAULT - 1000, service="sea"))
    assert calm["top"]["unusual"] is False
    fire(server, "Ahead", int(time.time()) + 3600, service="sea")
    listed = output_of("incidents", "list", "shop", url=server.url, token=TOKEN)
    for mark, title in (("A guess", "Calm"), ("Starts later than it was received", "Ahead")):
        assert any(mark in line and title in line for line in listed.splitlines())


def test_metrics_show_what_each_model_was_given(server, shop):
    register(server, "counted", shop)
    steady = {node: {"cpu": [10], "latency": [10]} for node in ("spring", "brook", "river", "sea")}
    for window in (steady, steady | {"sea": {"cpu": [90]}}):
        assert server.http.post("/v1/models/counted/sources", json={"window": window}).is_success
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    counts = {
        sample.name.removeprefix("upriver_model_").removesuffix("_total"): sample.value
        for family in families
        for sample in family.samples
        if sample.labels == {"model": "counted"} and sample.name.endswith("_total")
    }
    readings = {"readings": 16, "readings_missing": 1, "readings_out_of_range": 0}
    assert counts == readings | {"answers_judged": 2, "answers_unusual": 1}


def test_an_acknowledged_alert_survives_a_crash_during_its_diagnosis(stub, queries, shop, tmp_path):
    crashed = threading.Event()
    stub.answer = lambda request: crashed.wait(60) and slow_brook(request)
    with running_server(tmp_path / "data", prometheus=queries()) as server:
        register(server, "shop", shop)
        token = (tmp_path / "data/alert-token").read_text()
        url = send_alerts(server, "shop", webhook(alert(FAULT)), token).json()["url"]
        eventually(lambda: stub.requests)
        server.process.kill()
    crashed.set()
    with closing(Registry.open(tmp_path / "data")) as registry, registry.database.write() as sql:
        due = sql.execute(incidents.select()).one().diagnose_at
        assert due <= datetime.now(UTC) + LEASE
        sql.execute(incidents.update().values(diagnose_at=due - LEASE))  # as if it had run out
    with running_server(tmp_path / "data", prometheus=queries()) as server:
        assert incident_once(server, url)["top"]["node"] == "brook"

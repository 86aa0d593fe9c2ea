from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.support import commands
from tests.support.bundles import diffusion_bundle, forecast_bundle, source_bundle
from tests.support.monitoring import stub_server
from tests.support.registries import register
from tests.support.servers import TOKEN, running_server
from tests.support.silent_server import silent_server
from upriver.app.client import Client, ServiceError, transport
from upriver.app.inference.predictor import Predictor
from upriver.models.errors import InputError

NODES = ("a", "b", "c", "d")
SIGNALS = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("data")) as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.url, TOKEN) as client:
        yield client


def test_every_form_of_signal_gets_the_local_answer(server, client, tmp_path):
    bundle = diffusion_bundle(tmp_path / "bundle", nodes=NODES)
    register(server, "forms", bundle)
    served, expected = (
        client.model("forms"),
        Predictor.load(bundle).diffusion(SIGNALS, interval=True),
    )
    frame = pd.DataFrame(SIGNALS, columns=NODES)[["d", "b", "a", "c"]]
    for signals in SIGNALS, SIGNALS.tolist(), frame, frame.to_dict("records"):
        np.testing.assert_allclose(served.diffusion(signals).signal, expected.signal, rtol=1e-6)
    np.testing.assert_allclose(served.diffusion(SIGNALS, interval=True).upper, expected.upper)

    longer_than_a_request = np.tile(SIGNALS, (2_001, 1))
    np.testing.assert_allclose(served.diffusion(longer_than_a_request).signal[-5:], expected.signal)
    with pytest.raises(InputError, match="unknown node 'e'"):
        served.diffusion({"e": 1.0}, fill=0)


def test_sources_come_back_as_they_do_locally(server, client, tmp_path):
    bundle = source_bundle(tmp_path / "bundle", nodes=NODES, context=("baseline", "alerted"))
    register(server, "tracer", bundle)
    models = client.model("tracer"), Predictor.load(bundle)
    each = {"alerted": ["b", None, "d", "a", "c"], "baseline": SIGNALS[::-1], "explain": True}
    for options in {}, {"alerted": "b", "source_set": True}, {"baseline": SIGNALS[0]}, each:
        served, local = (model.sources(SIGNALS, **options) for model in models)
        for row in range(len(SIGNALS)):
            assert dict(served.ranking(row)) == pytest.approx(dict(local.ranking(row)))
        np.testing.assert_equal(served.source_set, local.source_set)
    np.testing.assert_allclose(served.causes, local.causes, rtol=1e-6)
    assert served.paths == local.paths


@pytest.mark.parametrize("nodes", [NODES[::-1], (*NODES, "e")], ids=["reordered", "longer"])
def test_a_model_follows_its_alias_to_a_version_with_other_nodes(server, client, tmp_path, nodes):
    name = f"moving-{len(nodes)}"
    register(server, name, diffusion_bundle(tmp_path / "first", nodes=NODES))
    served = client.model(name)
    client.push(second := diffusion_bundle(tmp_path / "second", nodes=nodes), name, alias="live")
    expected = Predictor.load(second).diffusion({"b": 1.0}, fill=0).signal
    np.testing.assert_equal(served.diffusion({"b": 1.0}, fill=0).signal, expected)
    assert served.manifest.nodes == nodes


def test_a_forecast_follows_its_alias_too(server, client, tmp_path):
    register(server, "growing", forecast_bundle(tmp_path / "first", NODES))
    served = client.model("growing")
    client.push(forecast_bundle(tmp_path / "second", (*NODES, "e")), "growing", alias="live")
    assert served.forecast(window={"d": [8]}).forecast[0, 0].tolist() == [0, 0, 0, 0, 4]


def test_the_registry_from_the_command_line(server, tmp_path):
    def upriver(*arguments):
        done = commands.upriver(*arguments, url=server.url, token=TOKEN)
        return done.stdout + done.stderr

    first, second = (diffusion_bundle(tmp_path / f"{g}", nodes=NODES, gain=g) for g in (1, 2))
    register(server, "river", first)
    assert "no earlier version" in upriver("models", "rollback", "river")
    assert "upriver models promote river 2" in upriver("push", second, "river")
    assert upriver("models", "promote", "river", "2") == "river@live is now version 2\n"
    assert "live=2" in upriver("models", "show", "river")
    (table := tmp_path / "x.csv").write_text("d,c,b,a\n1,2,3,4\n")
    served, local = (upriver("predict", model, "--signals", table) for model in ("river", second))
    assert served == local
    assert served.startswith("a,b,c,d\n8.0,")

    assert upriver("models", "rollback", "river") == "river@live is now version 1\n"
    assert "Saved river to" in upriver("models", "download", "river", "--out", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == first.read_bytes()
    assert "409" in upriver("models", "delete", "river@1")
    assert upriver("models", "delete", "river@2") == "Deleted river@2\n"
    assert "delete 2" in upriver("models", "history", "river").splitlines()[0]
    assert "river@1" in upriver("models", "list")


@pytest.mark.parametrize("name", ["..", "a/b", "a?b=1", "a#b"])
def test_a_name_cannot_reach_another_route(client, name):
    with pytest.raises(ServiceError) as refusal:
        client.describe(name)
    assert refusal.value.status in (404, 422)


def test_a_busy_service_is_asked_again_after_the_wait_that_it_names(tmp_path, monkeypatch):
    (bundle := tmp_path / "bundle").write_bytes(b"content")
    busy, stored = (429, "", ("retry-after", "7")), '{"name": "m", "version": 1, "sha256": ""}'
    answers, waits = iter([busy, busy, (201, stored)]), []
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=waits.append))
    with stub_server(lambda request: next(answers)) as stub:
        with pytest.raises(ServiceError, match="429"):
            Client(stub.url, "token", retries=0).push(bundle, "m")
        assert Client(stub.url, "token").push(bundle, "m").created
    assert [request.body for request in stub.requests] == ["content"] * 3
    assert waits == [7]


def test_a_silent_service_times_out():
    with silent_server() as url, pytest.raises(ServiceError, match="in time"):
        Client(url, "token", timeout=0.1).describe("m")


def test_another_web_server_is_told_from_a_service():
    with (
        stub_server(lambda request: (200, "", ("content-type", "text/html"))) as stub,
        pytest.raises(ServiceError, match="no Upriver service"),
    ):
        Client(stub.url, "token").describe("m")

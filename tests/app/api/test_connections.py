"""Limits, and clients that are slow, gone or in a hurry, over plain sockets."""

import json
import re
import socket
import subprocess
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.bundles import diffusion_bundle
from tests.support.servers import TOKEN, UPRIVER, environment, eventually, running_server

DIFFUSION = "/v1/models/spreading/diffusion"
CLOSE = "Connection: close\r\n"


def head(length, path=DIFFUSION, extra=""):
    lines = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n{extra}"
    return f"{lines}\r\n".encode()


def prediction(size, extra=""):
    body = json.dumps({"signal": [size, 0, 0, 0]}).encode()
    return head(len(body), extra=extra) + body


def answer_on(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response, response.read()


def until_closed(connection):
    with suppress(ConnectionResetError), connection.makefile("rb") as stream:
        return stream.read()
    return b""


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strict")
    limits = {"max_body_mb": 1, "max_upload_mb": 0.5, "request_memory_mb": 0.5, "max_values": 4000}
    with running_server(folder, client_timeout=2, **limits) as server:
        server.upload("spreading", diffusion_bundle(folder / "bundle"), alias="live")
        yield server


def test_pipelined_requests_are_answered_in_order(server):
    health = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with server.connect() as connection:
        connection.sendall(prediction(1) + health + prediction(2, CLOSE))
        text = until_closed(connection).decode()
    assert 0 < text.index('"signal":[1.0') < text.index('"live"') < text.index('"signal":[2.0')


def test_a_long_pipeline_is_read_only_as_fast_as_it_is_answered(server):
    request, process = prediction(1), psutil.Process(server.process.pid)
    before = process.memory_info().rss
    with server.connect() as connection, connection.makefile("rb") as answers:
        connection.setblocking(False)
        connection.send(request * 50_000)  # as much as the sockets take, some megabytes
        connection.settimeout(30)
        for _ in range(100):
            next(line for line in answers if b"200 OK" in line)
        assert process.memory_info().rss - before < 30e6


def test_a_pipeline_longer_than_one_read_is_answered_in_full(server):
    padded = prediction(1, f"X-Padding: {'a' * 4000}\r\n")
    with server.connect() as connection:
        connection.sendall(padded * 100 + prediction(1, CLOSE))
        assert until_closed(connection).count(b"200 OK") == 101


def test_a_request_may_arrive_byte_by_byte_and_close_its_connection(server):
    with server.connect() as connection:
        for byte in prediction(8, CLOSE):
            connection.sendall(bytes([byte]))
        assert until_closed(connection).endswith(b'"signal":[8.0,4.0,2.0,1.0]}')


def test_requests_with_one_head_get_their_own_answers_however_they_are_cut(server):
    ids = set()
    with server.connect() as connection:
        for size, cut in enumerate([0, 10, len(head(24)), -3], 1):
            request = prediction(size)
            connection.sendall(request[:cut])
            server.http.get("/health/live")  # by its answer, the first piece has been read alone
            connection.sendall(request[cut:])
            response, body = answer_on(connection)
            assert json.loads(body)["signal"][0] == size
            ids.add(response.headers["x-request-id"])
    assert len(ids) == 4


def test_the_rest_of_a_refused_body_is_not_taken_for_a_request(server):
    with server.connect() as connection:
        connection.sendall(head(len(prediction(1)), "/v1/models/new/versions"))
        assert answer_on(connection)[0].status == 401
        connection.sendall(prediction(1))
        server.http.get("/health/live")
        connection.sendall(prediction(2, CLOSE))
        assert re.findall(rb'"signal":\[(\d)', until_closed(connection)) == [b"2"]


def test_a_client_that_expects_100_continue_gets_it(server):
    request, _, body = prediction(1, "Expect: 100-continue\r\n").partition(b"\r\n\r\n")
    with server.connect() as connection:
        connection.sendall(request + b"\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(body)
        assert answer_on(connection)[0].status == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_to_upgrade_is_ignored_and_loses_no_body(server, chunked):
    offer = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    request, _, body = prediction(1, offer).partition(b"\r\n\r\n")
    if chunked:
        request = request.replace(b"Content-Length: %d" % len(body), b"Transfer-Encoding: chunked")
        body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    with server.connect() as connection:
        connection.sendall(request + b"\r\n\r\n")
        server.http.get("/health/live")  # by its answer, the head has been read alone
        connection.sendall(body + prediction(2, offer) + prediction(3, offer + CLOSE))
        text = until_closed(connection)
    assert re.findall(rb'"signal":\[(\d)', text) == [b"1", b"2", b"3"]


@pytest.mark.parametrize(
    ("sent", "status", "ending"),
    [
        (prediction(8).replace(b"HTTP/1.1", b"HTTP/1.0"), 200, b"1.0]}"),
        (prediction(8, CLOSE).replace(b"localhost", b"localhost "), 200, b"1.0]}"),
        (prediction(8, CLOSE).replace(b" HTTP/1.1", b"?top_k=1#a HTTP/1.1"), 200, b"8.0}}"),
        (b"HEAD /health/ready HTTP/1.0\r\n\r\n", 200, b"\r\n\r\n"),
        (f"GET {DIFFUSION} HTTP/1.0\r\n\r\n".encode(), 405, b'this route takes POST"}'),
        (b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", 400, b"not valid HTTP/1.1."),
        (prediction(8, "Transfer-Encoding: chunked\r\n"), 400, b"not valid HTTP/1.1."),
        (prediction(8, "Content-Length: 3\r\n"), 400, b"not valid HTTP/1.1."),
    ],
    ids=[
        "HTTP/1.0",
        "padded header",
        "fragment",
        "HEAD",
        "wrong method",
        "CONNECT",
        "also chunked",
        "two lengths",
    ],
)
def test_less_usual_requests_are_answered(server, sent, status, ending):
    with server.connect() as connection:
        connection.sendall(sent)
        text = until_closed(connection)
    assert text.startswith(b"HTTP/1.1 %d" % status)
    assert text.endswith(ending)


@pytest.mark.parametrize(
    "sent",
    [
        b"GET / HTTP/1.1\r\nX-Long: " + b"a" * 66_000,
        prediction(1, f"X-Long: {'a' * 70_000}\r\n"),
        prediction(1, "X: a\r\n" * 12_000),
        head(0, f"/?{'a' * 40_000}", f"X-Long: {'a' * 30_000}\r\n"),
    ],
    ids=["endless", "one long", "many short", "with the URL"],
)
def test_long_headers_are_refused(server, sent):
    with server.connect() as connection:
        connection.sendall(sent)
        assert b"headers exceed" in connection.recv(1000)


@pytest.mark.parametrize(
    ("sent", "answers"),
    [
        (prediction(1), 1),
        (prediction(1, f"X-Long: {'a' * 60_000}\r\n"), 1),
        (head(40_000) + b'{"signal":[1,2,3,4]}'.ljust(40_000), 1),
        (b"GET /v1/models HTTP/1.1\r\nHost: localhost\r\n\r\n" * 2 + prediction(1), 3),
        (head(40_000) + b"{", 0),
    ],
    ids=["fast path", "long headers", "ordinary route", "pipeline", "cut short"],
)
def test_a_client_that_closes_its_half_gets_its_answers(server, sent, answers):
    with server.connect() as connection:
        connection.sendall(sent)
        connection.shutdown(socket.SHUT_WR)
        assert until_closed(connection).count(b"200 OK") == answers


@pytest.mark.parametrize("path", [DIFFUSION, "/v1/models/new/versions"])
def test_a_body_past_the_limit_is_refused_before_or_while_it_is_read(strict, path):
    with strict.connect() as connection:
        connection.sendall(head(1 << 40, path, f"Authorization: Bearer {TOKEN}\r\n"))
        assert answer_on(connection)[0].status == 413
    assert strict.http.post(path, content=(bytes(1 << 16) for _ in range(20))).status_code == 413


def test_too_many_values_are_refused_before_they_are_decoded(strict):
    answer = strict.http.post(DIFFUSION, content=b'{"signal":[' + b"0," * 9000)
    assert answer.status_code == 413
    assert strict.http.post(DIFFUSION, json={"signals": [{}] * 1001}).status_code == 413


def test_large_requests_share_a_budget_which_a_vanished_client_gives_back(strict):
    def large():
        return strict.http.post(DIFFUSION, content=b'{"signal":[1,2,3,4]}'.ljust(200_000))

    def refusal_while_others_hold_memory():
        with strict.connect() as holder:
            holder.sendall(head(1_000_000) + b" " * 400_000)
            return next((a for a in (large() for _ in range(5)) if a.status_code == 429), None)

    assert eventually(refusal_while_others_hold_memory).headers["retry-after"] == "1"
    eventually(lambda: large().status_code == 200)


def test_stalled_clients_are_dropped_and_leave_no_upload(strict):
    upload = head(9999, "/v1/models/new/versions", f"Authorization: Bearer {TOKEN}\r\n")
    with ExitStack() as stack:
        stalled = [stack.enter_context(strict.connect()) for _ in range(4)]
        for connection, start in zip(stalled, [b"", b"POST /v1", head(50), upload], strict=True):
            connection.sendall(start)
        assert [until_closed(connection) for connection in stalled] == [b""] * 4
    eventually(lambda: not list(strict.log.parent.rglob("*.partial")))


def test_sigterm_finishes_the_requests_in_flight(tmp_path):
    with running_server(tmp_path) as server:
        server.upload("spreading", diffusion_bundle(tmp_path / "bundle"), alias="live")
        with server.connect() as connection:
            connection.sendall(prediction(8)[:-5])
            server.http.get("/health/live")  # by its answer, the half request has been read too
            with server.connect() as idle:
                idle.sendall(prediction(1))
                answer_on(idle)
                server.process.terminate()
                until_closed(idle)
            connection.sendall(prediction(8)[-5:])
            assert json.loads(answer_on(connection)[1])["signal"] == [8, 4, 2, 1]
        assert server.process.wait(30) == 0


def test_workers_follow_an_alias_and_add_up_their_metrics(tmp_path):
    def version_by_worker():
        """Ask on new connections until both workers, told apart by request id, have answered."""
        versions = {}

        def ask():
            with server.connect() as connection:
                connection.sendall(prediction(1))
                response, body = answer_on(connection)
            asked.append(response.status)
            versions[response.headers["x-request-id"].split("-")[0]] = json.loads(body)["version"]
            return len(versions) == 2

        eventually(ask, seconds=60)
        return list(versions.values())

    asked = []
    with running_server(tmp_path, workers=2) as server:
        server.upload("spreading", diffusion_bundle(tmp_path / "bundle"))
        assert version_by_worker() == [1, 1]
        server.upload("spreading", diffusion_bundle(tmp_path / "bundle", gain=2), alias="live")
        eventually(lambda: version_by_worker() == [2, 2])

        route = {"route": "/v1/models/{ref}/diffusion"}
        eventually(lambda: metric(server, "upriver_requests_total", **route) == len(asked))
        assert metric(server, "upriver_batch_size_sum") == len(asked)
        assert metric(server, "upriver_model_loads_total", outcome="loaded") == 4
        assert metric(server, "upriver_queue_depth") == 0


@pytest.mark.parametrize(
    ("setting", "cause"), [({"workers": 0}, "UPRIVER_WORKERS"), ({}, "Address already in use")]
)
def test_a_start_that_cannot_work_is_one_plain_message(server, tmp_path, setting, cause):
    env = environment(data_dir=tmp_path, port=server.port, **setting)
    result = subprocess.run([*UPRIVER, "serve"], env=env, capture_output=True, text=True)
    [message] = result.stderr.splitlines()
    assert result.returncode == 1
    assert cause in message


def test_a_full_queue_answers_429_and_then_recovers(tmp_path):
    with running_server(tmp_path, max_queue=1) as server, ExitStack() as stack:
        server.upload("spreading", diffusion_bundle(tmp_path / "bundle"), alias="live")
        crowd = [stack.enter_context(server.connect()) for _ in range(100)]

        def rush():
            for connection in crowd:
                connection.sendall(prediction(1))
            answers = [answer_on(connection)[0] for connection in crowd]
            outcomes = {(answer.status, answer.headers["retry-after"]) for answer in answers}
            assert outcomes <= {(200, None), (429, "1")}
            return len(outcomes) == 2

        eventually(rush)
        assert server.http.post(DIFFUSION, json={"signal": [0] * 4}).status_code == 200

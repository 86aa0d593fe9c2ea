import json
from functools import partial

import numpy as np
import polars as pl
import pytest

from upriver.models.errors import InputError
from upriver.models.io.graphs import read_graph
from upriver.models.io.tables import read_table

START = 1_700_000_000_000  # in milliseconds, at the start of a bucket
SERVICES = ["web", "cart", "stock", "mail"]
COLUMNS = ["span_id", "parent_id", "service", "kind", "start", "duration_ms", "error"]
# web calls cart and stock at overlapping times, and sends mail a message. Times are in ms.
TRACE = [
    ("a1", None, "web", "server", 0, 100, False),
    ("b1", "a1", "web", "client", 10, 40, False),
    ("b2", "b1", "cart", "server", 12, 30, False),
    ("c1", "a1", "web", "client", 30, 50, True),
    ("c2", "c1", "stock", "server", 31, 45, True),
    ("c3", "c2", "stock", "internal", 32, 5, False),
    ("d1", "a1", "web", "producer", 90, 2, False),
    ("d2", "d1", "mail", "consumer", 95, 300, False),
]
EDGES = {("cart", "web"), ("stock", "web"), ("mail", "web")}
ORDER = ("rate", "errors", "latency", "own_time", "wait")
read_in_order = partial(read_table, measurements=ORDER)
MEANS = {  # errors, latency, own time, wait
    "web": [0, 100, 30, np.nan],
    "cart": [0, 30, 30, 10],
    "stock": [1, 45, 45, 5],
    "mail": [0, 300, 300, 3],
}


def spans(trace=TRACE, starts=range(0, 10_001, 500)):
    frame = pl.DataFrame(trace, COLUMNS, orient="row")
    return pl.concat(
        frame.with_columns(pl.col("start") + START + start, trace_id=pl.lit(f"{start + 1:032x}"))
        for start in starts
    )


def otlp(span):
    kinds = ["", "internal", "server", "client", "producer", "consumer"]
    written = {
        "traceId": span["trace_id"],
        "spanId": span["span_id"].upper(),
        "parentSpanId": span["parent_id"] or "",
        "kind": kinds.index(span["kind"]),
        "startTimeUnixNano": str(span["start"] * 10**6),
        "endTimeUnixNano": (span["start"] + span["duration_ms"]) * 10**6,
        "status": {"code": 2} if span["error"] else {},
    }
    name = {"key": "service.name", "value": {"stringValue": span["service"]}}
    return {"resource": {"attributes": [name]}, "scopeSpans": [{"spans": [written]}]}


def jaeger(span):
    parent = {"refType": "CHILD_OF", "traceID": span["trace_id"], "spanID": span["parent_id"]}
    tags = {"span.kind": span["kind"], "error": span["error"]}
    written = {
        "traceID": span["trace_id"].lstrip("0"),
        "spanID": span["span_id"],
        "references": [parent] if span["parent_id"] else None,
        "startTime": span["start"] * 1000,
        "duration": span["duration_ms"] * 1000,
        "tags": [{"key": key, "value": value} for key, value in tags.items()],
        "processID": "p1",
    }
    return {"spans": [written], "processes": {"p1": {"serviceName": span["service"]}}}


def zipkin(span):
    """A server takes the id of its client, as with B3 propagation."""
    shared = {"b2": "b1", "c2": "c1"}
    written = {
        "traceId": span["trace_id"],
        "id": shared.get(span["span_id"], span["span_id"]),
        "parentId": shared.get(span["parent_id"], span["parent_id"]),
        "kind": None if span["kind"] == "internal" else span["kind"].upper(),
        "timestamp": span["start"] * 1000,
        "duration": span["duration_ms"] * 1000,
        "localEndpoint": {"serviceName": span["service"]},
        "tags": {"error": ""} if span["error"] else {},
    }
    return written | ({"parentId": "a1", "shared": True} if span["span_id"] in shared else {})


def in_parts(span):
    whole = zipkin(span)
    late = {key: whole.pop(key) for key in ("duration", "tags")}
    return [whole, late | {key: whole.get(key) for key in ("traceId", "id", "shared")}]


def each(write, frame):
    return [write(span) for span in frame.iter_rows(named=True)]


def dated(frame):
    return frame.with_columns(pl.col("start").cast(pl.Datetime("ms")))


WRITERS = {
    "otlp.json": lambda frame: json.dumps({"resourceSpans": each(otlp, frame)}, indent=1),
    "otlp.jsonl": lambda frame: "\n".join(
        json.dumps({"resourceSpans": [batch]}) for batch in each(otlp, frame)
    ),
    "jaeger.json": lambda frame: json.dumps({"data": each(jaeger, frame)}),
    "zipkin.json": lambda frame: json.dumps([each(zipkin, frame)]),
    "zipkin-parts.json": lambda frame: json.dumps(each(in_parts, frame)),
    "unix.csv": lambda frame: frame.write_csv(),
    "dates.csv": lambda frame: dated(frame).write_csv(),
    "no-kinds.csv": lambda frame: frame.drop("kind").write_csv(),
    "clickhouse.csv": lambda frame: (
        dated(frame)
        .select(
            Timestamp="start",
            TraceId="trace_id",
            SpanId="span_id",
            ParentSpanId="parent_id",
            SpanKind="SPAN_KIND_" + pl.col("kind").str.to_uppercase(),
            ServiceName="service",
            Duration=pl.col("duration_ms") * 10**6,
            StatusCode=pl.when("error").then(pl.lit("Error")).otherwise(pl.lit("Unset")),
        )
        .write_csv()
    ),
}


def edges(graph):
    return {
        (graph.nodes[s], graph.nodes[t]) for s, t in zip(graph.sources, graph.targets, strict=True)
    }


def skewed(frame):
    return frame.with_columns(pl.col("start") - 60_000 * (pl.col("service") == "stock"))


def repeated(frame):
    return pl.concat([frame, frame.head(20)]).sample(fraction=1, shuffle=True, seed=0)


@pytest.mark.parametrize("change", [pl.DataFrame.clone, skewed, repeated])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_graph_and_readings(tmp_path, name, change):
    path = tmp_path / name
    path.write_text(WRITERS[name](change(spans())))
    assert edges(read_graph(path)) == EDGES
    table = read_in_order(path, SERVICES)
    assert read_table(path, SERVICES).measurements == tuple(sorted(ORDER))
    assert table.readings().times[0] == np.datetime64(START, "ms")
    np.testing.assert_allclose(table.values[:2, :, 0], 2, rtol=0.02)
    # Only a span's kind tells a message.
    means = MEANS | ({"mail": [0, 300, 300, np.nan]} if name == "no-kinds.csv" else {})
    np.testing.assert_allclose(table.values[0, :, 1:], list(means.values()), atol=1e-3)


@pytest.mark.parametrize("first", [0, 1_000, 2_400, 4_900])
def test_a_rate_does_not_depend_on_where_the_recording_starts(first):
    rates = read_in_order(spans(TRACE[:1], range(first, first + 17_000, 50)), ["web"]).values[
        :, 0, 0
    ]
    assert np.isfinite(rates).sum() >= 3
    np.testing.assert_allclose(rates[np.isfinite(rates)], 20, rtol=0.03)


def test_silence_is_a_rate_of_zero_and_a_long_break_is_no_rows():
    starts = [*range(0, 5_000, 500), *range(10_000, 15_000, 500), 86_400_000]
    rates = read_in_order(spans(TRACE[:1], starts), ["web", "cart"]).values[:, :, 0]
    np.testing.assert_allclose(rates, [[2, 0], [0, 0], [2, 0], [np.nan] * 2], atol=0.03)


def test_incidents_stay_apart_though_their_ids_and_times_are_the_same():
    slow = spans().with_columns(pl.col("duration_ms") * 2, incident=pl.lit("slow"))
    table = read_in_order(
        pl.concat([slow, spans().with_columns(incident=pl.lit("calm"))]), SERVICES
    )
    assert table.extras["incident"] == ["slow"] * 3 + ["calm"] * 3
    assert table.values[:, 0, 2].tolist() == [200] * 3 + [100] * 3


def test_a_span_whose_parent_is_lost_adds_no_edge_but_keeps_its_readings():
    frame = spans([span for span in TRACE if span[0] not in ("b1", "c2")])
    assert edges(read_graph(frame)) == {("mail", "web")}
    values = read_in_order(frame, SERVICES).values[0]
    assert values[1, 2] == 30
    assert np.isnan(values[2, 2])  # an inner span is no request


def test_a_callee_without_spans_is_known_from_its_callers():
    frame = spans(TRACE[:2]).with_columns(peer_service=pl.lit("cart"))
    assert edges(read_graph(frame)) == {("cart", "web")}
    assert read_in_order(frame, ["web", "cart"]).values[0, :, 3].tolist() == [60, 40]
    assert read_in_order(frame, ["web"]).values[0, 0, 3] == 100


def test_a_consumer_that_links_to_another_trace_has_an_edge(tmp_path):
    producer, consumer = each(otlp, spans(TRACE[-2:], [0]))
    span = consumer["scopeSpans"][0]["spans"][0]
    span |= {"links": [{"traceId": span["traceId"], "spanId": "d1"}]}
    span |= {"traceId": "ff", "parentSpanId": ""}
    (tmp_path / "t.json").write_text(json.dumps({"resourceSpans": [producer, consumer]}))
    assert edges(read_graph(tmp_path / "t.json")) == {("mail", "web")}


def test_own_time_is_the_time_in_which_no_call_is_open():
    rng = np.random.default_rng(0)
    for _ in range(10):
        calls = np.sort(rng.integers(101, size=(5, 2))).tolist()
        trace = [
            (f"e{i}", "a1", "cart", "server", a, b - a, False) for i, (a, b) in enumerate(calls)
        ]
        idle = sum(not any(a <= moment < b for a, b in calls) for moment in range(100))
        table = read_table(spans([TRACE[0], *trace], [0]), SERVICES, value_column="own_time")
        assert table.values[0, 0, 0] == idle


def test_spans_that_are_each_others_parents_are_read():
    trace = [TRACE[0], *((a, b, a, None, 1, 5, False) for a, b in ("xy", "yz", "zx"))]
    assert read_in_order(spans(trace), ["web", "x", "y", "z"]).values[0, 1, 2] == 5


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (spans().drop("service"), "needs the columns 'service'"),
        (dated(spans(TRACE[:1])).rename({"duration_ms": "duration"}), "unit of 'duration'"),
        (spans().with_columns(pl.col("start") - START), "unit of 'start'"),
        (spans().clear(), "no spans"),
    ],
)
def test_an_unclear_table_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        read_in_order(frame, SERVICES)


def test_a_cut_export_is_refused_with_its_line(tmp_path):
    (tmp_path / "t.jsonl").write_text(WRITERS["otlp.jsonl"](spans(TRACE, [0]))[:-9])
    with pytest.raises(InputError, match=r"OTLP JSON: .* line 8 "):
        read_graph(tmp_path / "t.jsonl")


def test_units_totals_and_a_services_letter_case_change_no_reading():
    def readings(service, units="", total=""):
        rows = f"t,1,,web,1715594400,9\nu,2,,{service},1715594401,3\n"
        text = f"trace_id,span_id,parent_id,service,start,duration_ms\n{units}{rows}{total}"
        return read_table(text.encode(), ["web"], value_column="latency").snapshots().tolist()

    assert readings("web") == readings("WEB", ",,,,,ms\n", "Total,,,,,12\n") == [[6]]

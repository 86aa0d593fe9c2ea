"""What training takes from Prometheus: the history of readings, and the graph of calls."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from upriver.app.alerts.config import GraphQuery, read_config
from upriver.app.alerts.prometheus import Prometheus, Steps, labels_in
from upriver.models.errors import InputError, listing, quoted
from upriver.models.graph.graph import Graph
from upriver.models.incidents.own_names import Services
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)


def fetch_history(path: Path | str, with_graph: bool = True) -> tuple[Graph | None, pl.DataFrame]:
    """The graph, if the file has a query for it, and the table `time,node,measurement,value`."""
    config = read_config(Path(path))
    step, count = config.step, config.history // config.step + 1
    now, epoch = datetime.now(UTC), datetime.fromtimestamp(0, UTC)
    last = config.until or now - (now - epoch) % step
    steps = Steps(last - (count - 1) * step, count, step)
    with closing(Prometheus(config)) as prometheus:
        calls = _calls(prometheus, config.graph, steps) if config.graph and with_graph else []
        called = sorted({name for call in calls for name in call})
        readings = prometheus.readings(steps, called)

    period = _span(steps.first.astimezone(UTC), last.astimezone(UTC))
    empty = [name for name in config.measurements if name not in readings["measurement"]]
    if readings.is_empty():
        raise InputError(f"no query of {path} matched a series {period}")
    if empty:
        log.warning("Left out %s, whose query matched no series %s.", listing(empty), period)
    names = readings["node"].unique().sort().to_list()
    times = readings["time"].unique().sort()
    log.info("Fetched %d times of %d nodes %s.", len(times), len(names), _span(times[0], times[-1]))
    if not calls:
        return None, readings
    # A service that takes part in no call can still fail.
    nodes = sorted({*called, *Services(called).of(names).values()})
    return Graph.from_edges([(callee, caller) for caller, callee in calls], nodes=nodes), readings


def _span(first: datetime, last: datetime) -> str:
    return f"from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC"


def _calls(prometheus: Prometheus, graph: GraphQuery, steps: Steps) -> list[tuple[str, str]]:
    """Every pair of caller and callee that was seen at some step."""
    name = "the query for the graph"
    answers = prometheus.answers(name, graph.query, steps)
    series = [labels for answer in answers for labels in labels_in(answer)]
    found = sorted({label for labels in series for label in labels})
    for label in (graph.caller, graph.callee):
        if series and label not in found:
            raise InputError(f"{name} has no label {quoted(label)}; it has {listing(found)}")
    pairs = {(labels.get(graph.caller, ""), labels.get(graph.callee, "")) for labels in series}
    calls = sorted(pair for pair in pairs if all(pair) and pair[0] != pair[1])
    if not calls:
        raise InputError(f"{name} matched no calls: mend it, remove it, or give a `graph`")
    return calls

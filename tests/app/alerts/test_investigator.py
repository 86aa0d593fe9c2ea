"""Diagnoses for each kind of source model, and from readings that are not all there."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

import pytest

from tests.app.alerts.conftest import FAULT, slow_brook
from tests.support.bundles import source_bundle
from upriver.app.alerts.investigator import Investigator
from upriver.app.alerts.prometheus import PENDING_QUERY
from upriver.app.inference.predictor import Predictor
from upriver.app.serving.resolver import LoadedModel
from upriver.models.errors import InputError

START = datetime.fromtimestamp(FAULT + 300, UTC)


def diagnose(path, bundle, *alerts, now=START + timedelta(hours=1)):
    model = LoadedModel("shop", 1, Predictor.load(bundle), None)
    with closing(Investigator(path)) as investigator:
        return [investigator.diagnose(model, START, now, [labels]).answer for labels in alerts]


def keeping(is_kept):
    """As `slow_brook`, with only the points for which `is_kept(query, time)`."""

    def answer(request):
        query, decoded = dict(parse_qsl(request.body))["query"], json.loads(slow_brook(request)[1])
        for series in decoded["data"]["result"]:
            series["values"] = [point for point in series["values"] if is_kept(query, point[0])]
        return 200, json.dumps(decoded)

    return answer


@pytest.mark.parametrize("context", [(), ("baseline", "alerted")])
def test_a_model_of_single_rows_is_diagnosed_too(queries, tmp_path, context):
    bundle = source_bundle(tmp_path / "rows", context=context)
    (answer,) = diagnose(queries(measurements={"ms": "latency"}), bundle, {"service": "sea"})
    assert answer["sources"][0]["node"] == "brook"


def test_no_step_lies_in_the_future_and_one_is_the_alerts_start(queries, shop):
    (answer,) = diagnose(queries(), shop, {}, now=START + timedelta(seconds=59))
    during = answer["series"][0]["during"]
    assert (len(during["times"]), during["times"][-1]) == (11, f"{START:%Y-%m-%dT%H:%M:%S}")


def test_alerts_that_start_together_share_one_fetch(stub, queries, shop):
    at_sea, at_brook = diagnose(queries(), shop, {"service": "sea"}, {"service": "brook"})
    assert (at_sea["paths"]["brook"][-1], at_brook["paths"]["brook"][-1]) == ("sea", "brook")
    assert len(stub.requests) == 3  # how long they were pending, and two measurements


@pytest.mark.parametrize(
    ("is_kept", "notice"),
    [
        (lambda query, time: query != "cpu", "'cpu'"),
        (lambda query, time: query != "cpu" or time > FAULT, "'cpu'"),
        (lambda query, time: time > FAULT, "no baseline"),
    ],
)
def test_what_prometheus_lacks_is_a_notice(stub, queries, shop, is_kept, notice):
    stub.answer = keeping(is_kept)
    (answer,) = diagnose(queries(), shop, {"service": "sea"})
    assert answer["sources"][0]["node"] == "brook"
    assert notice in " ".join(answer["notices"])


@pytest.mark.parametrize(("pending", "rows"), [(0, 16), (300, 16), (2_400, 51), (1e12, 1_971)])
def test_the_window_reaches_back_past_the_rules_wait(stub, queries, shop, pending, rows):
    def answer(request):
        if dict(parse_qsl(request.body))["query"] != PENDING_QUERY:
            return slow_brook(request)
        waits = {"Slow": pending, "Unrelated": 90_000}
        found = [{"metric": {"alertname": n}, "values": [[0, str(x)]]} for n, x in waits.items()]
        return 200, json.dumps({"status": "success", "data": {"result": found}})

    stub.answer, start = answer, datetime.fromtimestamp(FAULT + min(pending, 2_400), UTC)
    model = LoadedModel("shop", 1, Predictor.load(shop), None)
    with closing(Investigator(queries())) as investigator:
        later = start + timedelta(hours=1)
        found = investigator.diagnose(model, start, later, [{"alertname": "Slow"}]).answer
    top, series = found["sources"][0], found["series"][0]
    assert (top["node"], top["before"], top["after"]) == ("brook", 5, 50)
    assert len(series["during"]["times"]) == rows


def test_no_readings_give_no_diagnosis(stub, queries, shop):
    stub.answer = keeping(lambda query, time: False)
    with pytest.raises(InputError, match="no query matched"):
        diagnose(queries(), shop, {})

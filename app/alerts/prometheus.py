"""Asking Prometheus's HTTP API for ranges of readings.

The operator's queries are sent as they were written, and so is `PENDING_QUERY`: nothing from an
alert or a bundle enters one. Errors end up in incidents, so they hold no address or credentials.
"""

import ssl
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import httpx
import orjson
import polars as pl
from pydantic import SecretStr

from upriver.app.alerts.config import PrometheusConfig, TlsConfig
from upriver.app.alerts.errors import PeerUnavailableError, reaching
from upriver.models.errors import InputError, quoted
from upriver.models.io.names import NodeFinder
from upriver.models.io.tables.prometheus import prometheus_rows

PENDING_QUERY = (
    "min by (alertname) (time() - ALERTS_FOR_STATE and ignoring (alertstate) "
    '(ALERTS{alertstate="firing"} unless ALERTS{alertstate="firing"} offset 1m))'
)
"""For each alert that has just begun to fire, the seconds since its condition first held."""

# Prometheus allows 11,000. Fewer keep a query within its time-out, and its limit on samples.
_POINTS_PER_QUERY = 2_000
_REFUSED_QUERY = (400, 422)
_ADVICE = {
    401: "check basic_auth or authorization",
    403: "check basic_auth or authorization",
    404: "check url, which ends before /api/v1",
}


@dataclass(frozen=True)
class Steps:
    """Evenly spaced times."""

    first: datetime
    count: int
    step: timedelta

    @property
    def last(self) -> datetime:
        return self.first + (self.count - 1) * self.step

    def pieces(self, most: int) -> Iterator["Steps"]:
        for done in range(0, self.count, most):
            yield Steps(self.first + done * self.step, min(most, self.count - done), self.step)


class Prometheus:
    def __init__(self, config: PrometheusConfig) -> None:
        self.config = config
        self._http = httpx.Client(
            base_url=str(config.url),
            verify=_tls_context(config.tls_config),
            timeout=config.timeout.total_seconds(),
            follow_redirects=False,
            trust_env=False,  # no proxy or .netrc of the environment
        )

    def close(self) -> None:
        self._http.close()

    def readings(self, steps: Steps, nodes: Sequence[str] = ()) -> pl.DataFrame:
        """Every measurement, as `time,node,measurement,value`. A gap has no row."""
        label, tables = self.config.node_label, []
        finder = NodeFinder(nodes) if nodes else None
        for measurement, query in self.config.measurements.items():
            name = f"the query for {quoted(measurement)}"
            for answer in self.answers(name, query, steps):
                own = finder or sorted({one[label] for one in labels_in(answer) if label in one})
                rows = prometheus_rows(answer, own, name=name, node_label=label)
                tables.append(rows.with_columns(measurement=pl.lit(measurement)))
        return pl.concat(tables).drop_nulls("value")

    def pending_seconds(self, time: datetime) -> dict[str, float]:
        """About the rule's `for`, by the name of each alert that fired at this time."""
        answer = self._ask(PENDING_QUERY, Steps(time, 1, self.config.step))
        return {
            series["metric"]["alertname"]: float(series["values"][0][1])
            for series in _series_in(answer)
            if "alertname" in series.get("metric", {})
        }

    def answers(self, name: str, query: str, steps: Steps) -> Iterator[Any]:
        """The decoded answers of `query_range`, for one piece of `steps` after another."""
        for piece in steps.pieces(_POINTS_PER_QUERY):
            yield from self._answers(name, query, piece)

    def _answers(self, name: str, query: str, steps: Steps) -> Iterator[Any]:
        answer = self._ask(query, steps)
        cause = str(answer.get("error", ""))
        if answer["status"] == "success":
            yield answer
        elif "too many samples" in cause and steps.count > 1:
            for half in steps.pieces((steps.count + 1) // 2):
                yield from self._answers(name, query, half)
        else:
            raise InputError(f"Prometheus refused {name}: {quoted(cause, 500)}")

    def _ask(self, query: str, steps: Steps) -> dict[str, Any]:
        form = {
            "query": query,
            "start": f"{steps.first.timestamp():.3f}",
            "end": f"{steps.last.timestamp():.3f}",
            "step": f"{steps.step // timedelta(milliseconds=1)}ms",
            "timeout": f"{self.config.timeout // timedelta(milliseconds=1)}ms",
        }
        with reaching("Prometheus"):
            response = self._http.post("api/v1/query_range", data=form, headers=self._headers())
        try:
            answer = orjson.loads(response.content)
        except orjson.JSONDecodeError:
            answer = None
        status = response.status_code
        is_answer = isinstance(answer, dict) and "status" in answer
        if is_answer and status in (200, *_REFUSED_QUERY):
            return dict(answer)
        if is_answer and answer.get("errorType") == "timeout":
            raise PeerUnavailableError("Prometheus did not answer in time")
        advice = _ADVICE.get(status, "")
        if response.is_redirect:
            advice = "redirects are not followed, so give the final url"
        elif response.is_success:
            advice = "but not as its API does, so check url"
        raise PeerUnavailableError(f"Prometheus answered {status}" + (advice and f": {advice}"))

    def _headers(self) -> dict[bytes, bytes]:
        """Made for each request, so that a rotated file takes effect."""
        headers = {name: text.get_secret_value() for name, text in self.config.headers.items()}
        if basic := self.config.basic_auth:
            pair = f"{basic.username}:{_secret(basic.password, basic.password_file)}"
            headers["authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        if given := self.config.authorization:
            secret = _secret(given.credentials, given.credentials_file)
            headers["authorization"] = f"{given.type} {secret}"
        return {name.encode(): text.encode() for name, text in headers.items()}


def labels_in(answer: Any) -> list[dict[str, str]]:
    """Those of each series of a successful answer."""
    return [series.get("metric", {}) for series in _series_in(answer)]


def _series_in(answer: Any) -> list[dict[str, Any]]:
    return answer.get("data", {}).get("result") or []


def _secret(given: SecretStr, file: Path | None) -> str:
    try:
        return file.read_text(errors="replace").strip() if file else given.get_secret_value()
    except OSError as error:
        cause = f"the file with Prometheus's credentials cannot be read: {error.strerror}"
        raise PeerUnavailableError(cause) from None


def _tls_context(tls: TlsConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file)
    except OSError as error:
        raise InputError(f"a file of tls_config cannot be used: {error.strerror}") from None
    return context

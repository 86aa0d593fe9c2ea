"""What is recorded of each request: its id, its metrics and its log line."""

import itertools
import logging
import re
import secrets
import time
from functools import cache

from prometheus_client import Counter, Histogram

from upriver.app.api.auth import is_write
from upriver.app.api.messages import Headers
from upriver.app.serving.metrics import Observations

OTHER_ROUTE = "(other)"

_REQUESTS = Counter("upriver_requests", "Requests answered.", ["route", "status"])
_LATENCY = Histogram(
    "upriver_request_duration_seconds",
    "From a request's arrival to its answer.",
    ["route"],
    buckets=(0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60),
)
_LONGEST_PATH = 200
_SAFE_ID = re.compile(rb"[\w.-]{1,64}")

logger = logging.getLogger(__name__)


class AccessLog:
    """Records no header, query string, body or error text, so never a token or a signal."""

    def __init__(self, log_all: bool) -> None:
        self._log_all = log_all
        self._id_format = secrets.token_hex(4).encode() + b"-%x"
        self._serial = itertools.count()

    def request_id(self, headers: Headers) -> bytes:
        given = headers.get(b"x-request-id")
        return (
            given if given and _SAFE_ID.fullmatch(given) else self._id_format % next(self._serial)
        )

    def record(
        self, request_id: bytes, method: str, path: str, route: str, status: int, started: float
    ) -> None:
        seconds = time.perf_counter() - started
        _durations(route, status).add(seconds)
        # Refusals under overload are only counted: logging each would add to the load.
        if self._log_all or (status != 429 and (status >= 400 or is_write(method, path))):
            fields = {
                "request_id": request_id.decode(),
                "method": method,
                "path": path[:_LONGEST_PATH],
                "status": status,
                "ms": round(1000 * seconds, 2),
            }
            logger.info("request", extra={"fields": fields})


@cache
def _durations(route: str, status: int) -> Observations:
    return Observations(_LATENCY.labels(route), _REQUESTS.labels(route, status))

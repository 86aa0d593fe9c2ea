"""Small predictions for loaded models, answered with no task and no framework in between.

Tokens, wire formats, batching, errors and the access log are those of the ordinary routes. What
follows from a request's head alone is worked out once, and kept for the next with the same head.
"""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol
from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.routing import compile_path

from upriver.app.api.fast_path.heads import END_OF_HEAD, read_head
from upriver.app.api.messages import Call, Headers, Reply
from upriver.app.api.problems import problem
from upriver.app.api.service import Service
from upriver.app.api.wire.decoding import DecodedRequest, RequestDecoder
from upriver.app.api.wire.paths import DECODERS, reference
from upriver.app.api.wire.requests import RAW_TYPE
from upriver.app.api.wire.streaming import MOST_VALUES_WHOLE
from upriver.app.api.wire.tensors import stated_json_length
from upriver.app.serving.limits import BusyError, TooLargeError
from upriver.app.serving.resolver import LoadedModel
from upriver.app.serving.throttles import RefusalThrottle
from upriver.models.arrays import Floats

SMALL_BODY = 32 << 10
# Binary tensors need no parsing, so a window may be this long.
_LARGEST_BINARY_BODY = 512 << 10
_MOST_SIGNALS = 64
_MOST_VALUES = 8192
_LONGEST_HEAD = 32 << 10
# A client's heads mostly differ only in the length that they state.
_HEADS_KEPT = 512
_LONGEST_HEAD_KEPT = 1 << 10

_PATTERNS = {route: compile_path(route)[0] for route in DECODERS}


class Responder(Protocol):
    is_closed: Callable[[], bool]

    def send(self, reply: Reply, request_id: bytes) -> None: ...


@dataclass(frozen=True, slots=True)
class _Target:
    route: str
    path: str
    query_string: bytes
    ref: str
    decoder: RequestDecoder


@dataclass(slots=True)
class AdmittedRequest:
    """All that follows from a request's head. Requests with the same head share it."""

    target: _Target
    headers: Headers
    keep_alive: bool
    head_length: int
    length: int
    """Of the head and the body."""
    is_long: bool


class FastPath:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._throttle = RefusalThrottle(per_second=10_000)
        self._largest_body = min(SMALL_BODY, service.largest_body)
        self._largest_binary_body = min(_LARGEST_BINARY_BODY, service.largest_body)
        self._limits = service.limits.for_event_loop(_MOST_SIGNALS, _MOST_VALUES)
        self._binary_limits = service.limits.for_event_loop(_MOST_SIGNALS, MOST_VALUES_WHOLE)
        self._recall = lru_cache(_HEADS_KEPT)(self._admit)

    def recognise(self, data: bytes, is_crowded: bool) -> AdmittedRequest | None:
        """The request that `data` begins, if its head is whole and it may be taken.

        No budget counts these bodies, so long ones are taken only from a few clients.
        """
        end = data.find(END_OF_HEAD, 0, _LONGEST_HEAD)
        if end < 0 or not data.startswith(b"POST "):
            return None
        head = data[: end + len(END_OF_HEAD)]
        request = self._recall(head) if end < _LONGEST_HEAD_KEPT else self._admit(head)
        return None if request and request.is_long and is_crowded else request

    def take(
        self, client: Responder, request: AdmittedRequest, body: bytes, is_alone: bool
    ) -> bool:
        """Answer it, now or soon, or else return False having done nothing."""
        service, target, headers = self._service, request.target, request.headers
        model = service.models.loaded(target.ref)
        if not model:
            return False
        pending = _Pending(service, client, target, service.access_log.request_id(headers))
        try:
            model.batcher.require_room()
            call = Call(headers, target.query_string, body)
            if request.is_long:
                pending.decoded = self._decode_long(target.decoder, model, call)
            else:
                pending.decoded = target.decoder(model, call, self._limits)
        except TooLargeError:
            return False
        except BusyError as error:
            delay, loop = self._throttle.delay(len(body)), asyncio.get_running_loop()
            loop.call_later(delay, pending.set_exception, error.with_traceback(None))
        except Exception as error:
            pending.set_exception(error)
        else:
            model.batcher.submit(pending.decoded.query, pending, is_alone)
        return True

    def _admit(self, text: bytes) -> AdmittedRequest | None:
        """Tokens are fixed at the start, so the same head always gets the same verdict."""
        head = read_head(text)
        target = head and _target(head.url)
        if not head or not target:
            return None
        is_long = head.body_length > self._largest_body
        if is_long and not (
            head.body_length <= self._largest_binary_body and _is_binary(head.headers)
        ):
            return None
        try:
            self._service.auth.check("POST", target.path, head.headers)
        except HTTPException:  # the ordinary route says why
            return None
        length = len(text) + head.body_length
        return AdmittedRequest(target, head.headers, head.keep_alive, len(text), length, is_long)

    def _decode_long(
        self, decode: RequestDecoder, model: LoadedModel, call: Call
    ) -> DecodedRequest:
        """Only a window has a short answer to a long body."""
        if not model.predictor.info.reader.is_windowed:
            raise TooLargeError
        decoded = decode(model, call, self._binary_limits)
        answer = model.predictor.manifest.signature.outputs[0]
        self._limits.check(decoded.query.rows, math.prod(answer.smallest_shape()))
        return decoded


class _Pending:
    """A request that waits for its batch."""

    __slots__ = ("_access_log", "_client", "_id", "_started", "_target", "cancelled", "decoded")
    decoded: DecodedRequest

    def __init__(self, service: Service, client: Responder, target: _Target, id_: bytes) -> None:
        self._started = time.perf_counter()
        self._access_log, self._client = service.access_log, client
        self._target, self._id = target, id_
        self.cancelled = client.is_closed

    def set_result(self, outputs: list[Floats], /) -> None:
        try:
            reply = self.decoded.reply(outputs)
        except Exception as error:
            self.set_exception(error)
        else:
            self._send(reply if isinstance(reply, Reply) else reply.joined())

    def set_exception(self, error: Exception, /) -> None:
        self._send(problem(self._target.path, error, self._id))

    def _send(self, reply: Reply) -> None:
        target = self._target
        self._client.send(reply, self._id)
        self._access_log.record(
            self._id, "POST", target.path, target.route, reply.status, self._started
        )


def _is_binary(headers: Headers) -> bool:
    """Raw float32, or `/v2` tensors after a short JSON text."""
    if text_length := stated_json_length(headers):
        return text_length <= SMALL_BODY
    return headers.get(b"content-type") == RAW_TYPE


@lru_cache(256)
def _target(url: bytes) -> _Target | None:
    raw_path, _, query_string = url.partition(b"#")[0].partition(b"?")
    path = unquote(raw_path.decode(errors="replace"))
    for route, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(path):
            ref = reference(match.groupdict())
            return _Target(route, path, query_string, ref, DECODERS[route])
    return None

"""One client's connection: uvicorn's, with limits on slow clients and a lane for small predictions.

Going through ASGI costs more than a small model does. So a small prediction is offered whole to
the `FastPath` first, and is answered in one write. Whatever it declines goes the ordinary way.
"""

import asyncio
import socket
from collections.abc import Iterable, Sized
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from upriver.app.api.fast_path.handler import AdmittedRequest, FastPath
from upriver.app.api.messages import HeaderLines, Reply

LARGEST_HEAD = 64 << 10
_LONG_HEAD = f"The request's headers exceed {LARGEST_HEAD:,} bytes."
# A client that moves fewer bytes than this within the timeout has stalled.
LEAST_PROGRESS = 16 << 10
# Below this many clients, and this many ordinary requests in progress, the loop's turns are short.
# Accepting one client a turn is then quick, and shares them out among workers.
_CROWD = 32
_BUSY = 4


class _ShortCycle:
    """Stands in for uvicorn's record of a request, which orders pipelining and shutdown."""

    message_event = asyncio.Event()  # set when a client leaves; nothing waits on it
    response_started = response_complete = disconnected = False
    keep_alive = True


class _Flow(FlowControl):
    """Reads no more while pipelined requests wait, since their queue has no other bound."""

    def __init__(self, transport: asyncio.Transport, pipeline: Sized) -> None:
        super().__init__(transport)
        self._pipeline = pipeline

    def resume_reading(self) -> None:
        if not self._pipeline:
            super().resume_reading()


class Connection(HttpToolsProtocol):
    def __init__(self, listener: socket.socket, **parts: Any) -> None:
        super().__init__(**parts)
        self._listener, self._parts = listener, parts

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _Flow(transport, self.pipeline)
        self._fast_path: FastPath = self.app_state["fast_path"]
        self.url, self.headers = b"", []
        self.is_closed = transport.is_closing
        self._short = _ShortCycle()
        self._expected: AdmittedRequest | None = None
        self._held: list[bytes] = []
        self._is_between_requests = True
        self._held_bytes = self._head_bytes = self._progress = self._unsent = 0
        self._has_sent_all = self._sends_much = False
        self._watchdog = self.loop.call_later(self.timeout_keep_alive, self._drop_if_stalled)
        if len(self.connections) >= _CROWD or len(self.tasks) >= _BUSY:
            self._accept_all_waiting()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._progress += len(data)
        self._unset_keepalive_if_required()
        expected = self._expected or self._prediction_begun_by(data)
        if expected is None:
            self._pass_to_parser(data)
            return
        if self._held or len(data) < expected.length:
            self._expected = expected
            self._held.append(data)
            self._held_bytes += len(data)
            if self._held_bytes < expected.length:
                return
            data = self._release_held()
        # More data is a pipeline of requests, which uvicorn keeps in order.
        if len(data) > expected.length or not self._offer(expected, data[expected.head_length :]):
            self._pass_to_parser(data)

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client that has closed only its own half still reads, so its answer is sent first."""
        self._has_sent_all = True
        cycle: Any = self.cycle
        if cycle is None or cycle.response_complete or getattr(cycle, "more_body", False):
            return False
        cycle.keep_alive = False
        return True

    def on_message_begin(self) -> None:
        self._is_between_requests = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if self._sends_much and self._head_is_long():
            raise HttpParserError
        self._progress += LEAST_PROGRESS
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self.cycle.response_complete:  # refused already, so the rest buys no time
            self._progress -= len(body)
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._is_between_requests, self._head_bytes = True, 0
            super().on_message_complete()

    def send(self, reply: Reply, request_id: bytes) -> None:
        """Answer the request that the fast path took."""
        cycle, body = self._short, reply.body
        cycle.response_complete = True
        self._progress += LEAST_PROGRESS
        if self.transport.is_closing():
            return
        head = _head(reply.status, reply.headers, *self.server_state.default_headers)
        last = b"" if cycle.keep_alive else b"connection: close\r\n"
        self.transport.write(
            b"%bcontent-length: %d\r\nx-request-id: %b\r\n%b\r\n%b"
            % (head, len(body), request_id, last, body)
        )
        if not cycle.keep_alive:
            self.transport.close()
        elif self.pipeline:
            self.on_response_complete()

    def on_response_complete(self) -> None:
        self._progress += LEAST_PROGRESS
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._progress += LEAST_PROGRESS
        super().resume_writing()

    def shutdown(self) -> None:
        if self._held:  # uvicorn only waits for requests that it knows of
            self._pass_to_parser(self._release_held())
        super().shutdown()

    def _prediction_begun_by(self, data: bytes) -> AdmittedRequest | None:
        is_idle = self._is_between_requests and (self.cycle is None or self.cycle.response_complete)
        if not is_idle or self.flow.write_paused:
            return None
        expected = self._fast_path.recognise(data, len(self.connections) >= _CROWD)
        if expected:
            self._progress += LEAST_PROGRESS
        return expected

    def _offer(self, request: AdmittedRequest, body: bytes) -> bool:
        """Whether the fast path takes it. It may answer before it returns."""
        previous, cycle = self.cycle, self._short
        cycle.response_complete, cycle.keep_alive = False, request.keep_alive
        self.cycle = cycle  # type: ignore[assignment]
        if self._fast_path.take(self, request, body, len(self.connections) == 1):
            return True
        cycle.response_complete, self.cycle = True, previous
        return False

    def _release_held(self) -> bytes:
        data = b"".join(self._held)
        self._expected, self._held, self._held_bytes = None, [], 0
        return data

    def _pass_to_parser(self, data: bytes) -> None:
        self._head_bytes += len(data)  # a body, or the end of a request, resets this
        # A head past the limit came mostly in one read, or mostly after it. Only then is it summed.
        if self._head_bytes > LARGEST_HEAD // 2:
            self._sends_much = True
        try:
            self._parse(data)
        except HttpParserError:
            is_long = self._sends_much and self._head_is_long()
            self.send_400_response(_LONG_HEAD if is_long else "The request is not valid HTTP/1.1.")
        if self._head_bytes > LARGEST_HEAD and not self.transport.is_closing():
            self.send_400_response(_LONG_HEAD)

    def _parse(self, data: bytes) -> None:
        """The parser skips the body of a request that offers an upgrade, as Java's client does.

        Such a request is therefore passed over, and read again without the offer.
        """
        while True:
            try:
                return self.parser.feed_data(data)
            except HttpParserUpgrade as offer:
                if b"upgrade" not in dict(self.headers):  # CONNECT
                    raise HttpParserError from offer
                method, version = self.parser.get_method(), self.parser.get_http_version().encode()
                kept = _lines(line for line in self.headers if line[0] != b"upgrade")
                rest = data[offer.args[0] :]
                data = b"%b %b HTTP/%b\r\n%b\r\n%b" % (method, self.url, version, kept, rest)
                self.parser = HttpRequestParser(self)

    def _head_is_long(self) -> bool:
        return len(self.url) + len(_lines(self.headers)) > LARGEST_HEAD

    def _accept_all_waiting(self) -> None:
        """uvloop accepts one client a turn, so behind a crowd a health check would wait seconds."""
        another = partial(Connection, self._listener, **self._parts)
        with suppress(OSError):  # nobody is left
            while True:
                client, _ = self._listener.accept()
                task = self.loop.create_task(self.loop.connect_accepted_socket(another, client))
                task.add_done_callback(self.tasks.discard)
                self.tasks.add(cast("asyncio.Task[None]", task))

    def _drop_if_stalled(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        moved = self._progress + abs(self._unsent - unsent)
        if moved < LEAST_PROGRESS and (unsent or not self._client_waits()):
            self.transport.abort()
            return
        self._progress, self._unsent = 0, unsent
        self._watchdog = self.loop.call_later(self.timeout_keep_alive, self._drop_if_stalled)

    def _client_waits(self) -> bool:
        """Whether the next step is the server's to take.

        A client that has closed its half cannot be told from one that has left, so it gets only
        the timeout.
        """
        cycle: Any = self.cycle
        if cycle is None or cycle.response_complete:
            return False
        if self._has_sent_all and not cycle.response_started:
            return False
        sent_all = isinstance(cycle, _ShortCycle) or not cycle.more_body
        return bool(sent_all or self.flow.read_paused or cycle.waiting_for_100_continue)


@lru_cache(256)
def _head(status: int, headers: HeaderLines, *more: tuple[bytes, bytes]) -> bytes:
    return STATUS_LINE[status] + _lines(headers + more)


def _lines(headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    return b"".join(b"%b: %b\r\n" % line for line in headers)

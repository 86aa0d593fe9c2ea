"""The head of a request, read apart from its connection, so that what it says can be kept."""

from dataclasses import dataclass

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from upriver.app.api.messages import Headers

END_OF_HEAD = b"\r\n\r\n"


@dataclass(slots=True)
class Head:
    url: bytes
    headers: Headers
    body_length: int
    keep_alive: bool


def read_head(text: bytes) -> Head | None:
    """None unless `text` is exactly one valid head, whose body has a stated length and follows."""
    seen = _Callbacks()
    parser = HttpRequestParser(seen)
    try:
        parser.feed_data(text)
        body_length = int(seen.headers[b"content-length"])
    except (HttpParserError, HttpParserUpgrade, KeyError, ValueError):
        return None
    if not seen.awaits_body or b"expect" in seen.headers:
        return None
    keep_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
    return Head(seen.url, seen.headers, body_length, keep_alive)


class _Callbacks:
    """Anything past the end of the first head is an error."""

    def __init__(self) -> None:
        self.url = b""
        self.headers: Headers = {}
        self.awaits_body = False

    def on_url(self, url: bytes) -> None:
        self.url = url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value.rstrip()

    def on_headers_complete(self) -> None:
        self.awaits_body = True

    def on_body(self, _: bytes) -> None:
        raise HttpParserError

    def on_message_complete(self) -> None:
        raise HttpParserError

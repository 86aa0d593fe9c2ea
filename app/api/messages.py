"""A whole request and a whole response, light enough to make for every prediction."""

from collections.abc import Iterator
from dataclasses import dataclass

Headers = dict[bytes, bytes]
HeaderLines = tuple[tuple[bytes, bytes], ...]

JSON: HeaderLines = ((b"content-type", b"application/json"),)
BINARY: HeaderLines = ((b"content-type", b"application/octet-stream"),)
JSON_LENGTH = b"inference-header-content-length"
"""In the Open Inference Protocol, the header that says where a body's binary tensors begin."""


@dataclass(slots=True)
class Call:
    headers: Headers
    query_string: bytes
    body: bytes


@dataclass(slots=True)
class Reply:
    body: bytes
    headers: HeaderLines = JSON
    status: int = 200


@dataclass(slots=True)
class StreamedReply:
    """A JSON object that is too long to hold whole."""

    pieces: Iterator[bytes]

    def joined(self) -> Reply:
        return Reply(b"".join(self.pieces))

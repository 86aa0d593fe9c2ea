"""From an error to its answer: an RFC 9457 problem document, or the protocol's form under /v2."""

import logging
from http import HTTPStatus
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from upriver.app.api.messages import JSON, HeaderLines, Reply
from upriver.app.registry.errors import (
    ConflictError,
    DamagedError,
    NotFoundError,
    StorageFullError,
    UnavailableError,
)
from upriver.app.serving.limits import BusyError, TooLargeError
from upriver.models.errors import InputError

PROBLEM_TYPE = "application/problem+json"

# The first that fits, so subclasses come before their bases.
_STATUSES: dict[type[Exception], int] = {
    BusyError: 429,
    TooLargeError: 413,
    InputError: 422,
    NotFoundError: 404,
    ConflictError: 409,
    UnavailableError: 503,
    StorageFullError: 507,
}
_PROBLEM = ((b"content-type", PROBLEM_TYPE.encode()),)
_RETRY = ((b"retry-after", b"1"),)

logger = logging.getLogger(__name__)


class ProblemDocument(BaseModel):
    type: str
    title: str
    status: int
    detail: str


class ProtocolError(BaseModel):
    error: str


def problem(path: str, error: Exception, request_id: bytes) -> Reply:
    status, detail = _explain(error)
    if status >= 500 and not isinstance(error, HTTPException):
        trace = error if status == 500 else None
        logger.error(detail, exc_info=trace, extra={"fields": {"request_id": request_id.decode()}})
        if not isinstance(error, DamagedError | StorageFullError):  # others may name inner hosts
            cause = "the registry is unavailable" if status == 503 else "the service failed"
            detail = f"{cause}; the log has the details, under this answer's X-Request-Id"
    headers: HeaderLines = _RETRY if status in (429, 503) else ()
    if isinstance(error, HTTPException) and error.headers:
        headers = tuple((name.encode(), text.encode()) for name, text in error.headers.items())
    if path.startswith("/v2"):
        status = 400 if status == 422 else status
        return Reply(orjson.dumps({"error": detail}), JSON + headers, status)
    title = HTTPStatus(status).phrase
    document = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    return Reply(orjson.dumps(document), _PROBLEM + headers, status)


def documented(schema: type[BaseModel], media_type: str) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's account of the errors of a group of routes."""
    content = {media_type: {"schema": schema.model_json_schema()}}
    return {
        "4XX": {"description": "The request is refused, with its cause.", "content": content},
        "5XX": {"description": "The registry is unavailable or full.", "content": content},
    }


def _explain(error: Exception) -> tuple[int, str]:
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    if isinstance(error, HTTPException):
        unrouted = {
            404: "no such route: /docs lists them",
            405: f"this route takes {(error.headers or {}).get('Allow', 'another method')}",
        }
        return error.status_code, unrouted.get(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return 422, f"`{first['loc'][-1]}`: {first['msg']}"
    if isinstance(error, ClientDisconnect):
        return 408, "the client left, or stalled"
    return 500, "an unexpected error"

"""A small typed client for the HTTP API."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from upriver.app.settings import Settings
from upriver.app.tokens import WRITE_TOKEN_FILE, is_loopback, saved_token
from upriver.models.bundle.bundle import FilePath
from upriver.models.errors import InputError, UpriverError, quoted

# The service verifies a bundle before it answers, which takes minutes for the largest.
_TIMEOUT = httpx.Timeout(600, connect=10)


class ServiceError(UpriverError):
    """The service refused a request or, where `status` is None, could not be reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Upload:
    name: str
    version: int
    sha256: str
    created: bool
    """False where the model already had a version with these bytes."""


class Client:
    def __init__(self, url: str, token: str | None = None) -> None:
        self._url = url
        headers = {b"authorization": f"Bearer {token}".encode()} if token else {}
        local = is_loopback(_host(url))  # then no proxy of the environment gets to see the token
        self._http = httpx.Client(
            base_url=url, headers=headers, timeout=_TIMEOUT, trust_env=not local
        )

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """The saved token is that of a local service, so it is sent to no other."""
        url = settings.url or f"http://127.0.0.1:{settings.port}"
        if settings.token:
            return cls(url, settings.token.get_secret_value())
        local = is_loopback(_host(url))
        return cls(url, saved_token(settings.data_dir / WRITE_TOKEN_FILE) if local else None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def upload(self, bundle: FilePath, name: str, *, alias: str | None = None) -> Upload:
        """Add a bundle as the model's next version, and point `alias` at it."""
        with Path(bundle).open("rb") as content:
            response = self._request(
                "POST",
                f"/v1/models/{quote(name, safe='')}/versions",
                params={"alias": alias} if alias else None,
                content=content,
            )
        stored = response.json()
        return Upload(
            stored["name"], stored["version"], stored["sha256"], response.status_code == 201
        )

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            raise ServiceError(
                f"cannot reach a service at {self._url} ({error}): start one with `upriver serve`, "
                "or give its URL"
            ) from error
        if response.is_success:
            return response
        status, detail = response.status_code, response.reason_phrase
        if response.headers.get("content-type") == "application/problem+json":
            detail = response.json()["detail"]
        if status == 401:
            detail = (
                "the token is missing or wrong: set UPRIVER_TOKEN, or the service's data folder"
            )
        raise ServiceError(f"{self._url} answered {status}: {detail}", status)


def _host(url: str) -> str:
    try:
        parts = httpx.URL(url)
        if parts.scheme in ("http", "https") and parts.host:
            return parts.host
    except httpx.InvalidURL:
        pass
    raise InputError(f"{quoted(url)} is not a URL such as http://127.0.0.1:8000")

"""Requests to a service: its token, time-outs, retries, and its errors as exceptions."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote

import httpx

from upriver.app.tokens import is_loopback
from upriver.models.errors import InputError, UpriverError, quoted

_BUSY = (429, 503)
_LONGEST_WAIT = 60.0
_LONGEST_CONNECT = 10.0
# A kept connection can close just as it is used again.
_DROPPED = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)


class ServiceError(UpriverError):
    """The service refused a request or, where `status` is None, could not be reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Transport:
    def __init__(self, url: str, token: str | None, timeout: float, retries: int) -> None:
        self._url, self._retries = url, retries
        self._http = httpx.Client(
            base_url=url,
            headers={b"authorization": f"Bearer {token}".encode()} if token else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, _LONGEST_CONNECT)),
            trust_env=not is_local(url),  # then no proxy of the environment gets to see the token
        )

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """The successful response. Every route but DELETE is safe to repeat."""
        with self._reaching():
            return self._send(method, path, options, stream=False)

    def pages(self, path: str, cursor: str, **filters: str | None) -> Iterator[Any]:
        """Each decoded page of a list. The parameter `cursor` takes the last page's `next`."""
        params = {key: value for key, value in filters.items() if value}
        while True:
            page = self.request("GET", path, params=params).json()
            yield page
            if page.get("next") is None:
                return
            params[cursor] = page["next"]

    def download(self, path: str) -> Iterator[bytes]:
        with self._reaching(), closing(self._send("GET", path, {}, stream=True)) as response:
            yield from response.iter_bytes()

    def _send(
        self, method: str, path: str, options: dict[str, Any], stream: bool
    ) -> httpx.Response:
        for retries_left in range(self._retries, -1, -1):
            if hasattr(content := options.get("content"), "seek"):
                content.seek(0)  # type: ignore[union-attr]
            try:
                request = self._http.build_request(method, path, **options)
                response = self._http.send(request, stream=stream)
            except _DROPPED:
                if retries_left and method != "DELETE":
                    continue
                raise
            if response.is_success:
                if response.headers.get("content-type", "").startswith("text/html"):
                    raise ServiceError(f"{self._url} serves web pages, and is no Upriver service")
                return response
            response.read()
            wait = response.headers.get("retry-after", "1")
            seconds = float(wait) if wait.isdecimal() else 1.0
            if not retries_left or response.status_code not in _BUSY or seconds > _LONGEST_WAIT:
                break
            time.sleep(seconds)
        raise self._refusal(response)

    def _refusal(self, response: httpx.Response) -> ServiceError:
        status, detail = response.status_code, response.reason_phrase
        if status == 401:
            detail = (
                "the token is missing or wrong: set UPRIVER_TOKEN, or the service's data folder"
            )
        elif response.headers.get("content-type") == "application/problem+json":
            detail = response.json()["detail"]
        elif response.headers.get("content-type") == "application/json":  # as `/v2` refuses
            detail = response.json().get("error", detail)
        return ServiceError(f"{self._url} answered {status}: {detail}", status)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TimeoutException as error:
            raise ServiceError(f"{self._url} did not answer in time") from error
        except httpx.TransportError as error:
            raise ServiceError(
                f"cannot reach a service at {self._url} ({error}): start one with `upriver serve`, "
                "or give its URL"
            ) from error


def is_local(url: str) -> bool:
    try:
        parts = httpx.URL(url)
        if parts.scheme in ("http", "https") and parts.host:
            return is_loopback(parts.host)
    except httpx.InvalidURL:
        pass
    raise InputError(f"{quoted(url)} is not a URL such as http://127.0.0.1:8000")


def model_path(reference: str, *rest: object) -> str:
    return path_under("/v1/models", reference, *rest)


def path_under(folder: str, *segments: object) -> str:
    """Users' names stay within their own segment of the path."""
    return "/".join([folder, *(quote(str(one), safe="@").replace(".", "%2E") for one in segments)])

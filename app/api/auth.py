"""Who may do what. Every request passes here before its body is read."""

import hmac
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException

from upriver.app.api.messages import Headers
from upriver.app.settings import Settings
from upriver.app.tokens import (
    ALERT_TOKEN_FILE,
    READ_TOKEN_FILE,
    WRITE_TOKEN_FILE,
    ensure_token,
    is_loopback,
)
from upriver.models.bundle.contracts import ROUTES
from upriver.models.errors import InputError

_READS = ("GET", "HEAD", "OPTIONS")
_PREDICTIONS = (*(f"/{route}" for route in ROUTES.values()), "/infer", "/readings")
# These hold no data: the probes, and pages that ask for a token themselves.
_PUBLIC_PATHS = ("/", "/docs", "/openapi.json")
_PUBLIC_FOLDERS = ("/health/", "/v2/health/", "/docs/", "/console/")


def is_public(method: str, path: str) -> bool:
    return method in _READS and (path in _PUBLIC_PATHS or path.startswith(_PUBLIC_FOLDERS))


def is_write(method: str, path: str) -> bool:
    """Whatever is not known to be harmless counts as a write."""
    return not (path.endswith(_PREDICTIONS) if method == "POST" else method in _READS)


class Auth:
    def __init__(self, settings: Settings) -> None:
        local = is_loopback(settings.host)
        self.open_reads = local if settings.open_reads is None else settings.open_reads
        self._write_token = self._read_token = (
            settings.token.get_secret_value()
            if settings.token
            else ensure_token(settings.data_dir / WRITE_TOKEN_FILE)
        ).encode()
        if settings.read_token:
            self._read_token = settings.read_token.get_secret_value().encode()
        elif not self.open_reads:
            self._read_token = ensure_token(settings.data_dir / READ_TOKEN_FILE).encode()
        self._alert_token = _alert_token(settings)
        if self._alert_token in (self._write_token, self._read_token):
            raise InputError("UPRIVER_ALERT_TOKEN must differ from the other tokens")
        names = frozenset(name.strip().lower() for name in settings.allowed_hosts.split(","))
        self._host_names = names - {""} if local else None

    def check(self, method: str, path: str, headers: Headers) -> None:
        # A web page can point its own name at 127.0.0.1, but its requests still carry that name.
        names = self._host_names
        if names is not None and not _is_allowed(headers.get(b"host", b"localhost"), names):
            raise HTTPException(
                400, "the Host header is not a loopback name: add it to UPRIVER_ALLOWED_HOSTS"
            )
        if is_write(method, path):
            self._check_write(method, path, headers)
        elif not (
            self.open_reads
            or _carries(headers, self._read_token)
            or _carries(headers, self._write_token)
            or is_public(method, path)
        ):
            raise _refusal("this service needs a valid token for reads and predictions")
        # Compressed bytes could pass for raw float32.
        if headers.get(b"content-encoding", b"identity").lower() != b"identity":
            raise HTTPException(415, "send the body uncompressed", {"accept-encoding": "identity"})

    def _check_write(self, method: str, path: str, headers: Headers) -> None:
        if method != "POST" or not path.endswith("/alerts"):
            if not _carries(headers, self._write_token):
                raise _refusal("anything but a read or a prediction needs the write token")
        # Refusing the write token here keeps it out of Alertmanager's configuration.
        elif not (self._alert_token and _carries(headers, self._alert_token)):
            raise _refusal(
                "alerts need a token of their own, from UPRIVER_ALERT_TOKEN or, once "
                f"UPRIVER_PROMETHEUS is set, from the data folder's file {ALERT_TOKEN_FILE}"
            )


def _alert_token(settings: Settings) -> bytes | None:
    if settings.alert_token:
        return settings.alert_token.get_secret_value().encode()
    if settings.prometheus:
        return ensure_token(settings.data_dir / ALERT_TOKEN_FILE).encode()
    return None


def _carries(headers: Headers, token: bytes) -> bool:
    scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token)


def _refusal(need: str) -> HTTPException:
    detail = f"{need}: send `Authorization: Bearer TOKEN`"
    return HTTPException(401, detail, {"www-authenticate": "Bearer"})


@lru_cache(64)
def _is_allowed(host_header: bytes, names: frozenset[str]) -> bool:
    try:
        name = urlsplit(b"//" + host_header).hostname or b""
    except ValueError:
        return False
    return name.decode() in names or is_loopback(name.decode())

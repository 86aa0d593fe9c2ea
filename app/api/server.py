"""Runs the service on uvicorn, in one process or several."""

import logging
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from upriver.app.api.app import create_app
from upriver.app.api.fast_path.connection import Connection
from upriver.app.api.logs import LOG_CONFIG
from upriver.app.api.routes.health import METRICS_FOLDER
from upriver.app.api.service import Service
from upriver.app.inference.runtimes import require_device
from upriver.app.registry.registry import require_posix
from upriver.app.settings import Settings
from upriver.app.tokens import WRITE_TOKEN_FILE
from upriver.models.errors import InputError

SHUTDOWN_SECONDS = 25

logger = logging.getLogger(__name__)


def run_server(settings: Settings, on_ready: Callable[[str], None] | None = None) -> None:
    """Serve until SIGINT or SIGTERM. `on_ready` gets the service's URL once it answers."""
    require_posix()
    require_device(settings.device)
    _allow_many_connections()
    with listen(settings) as listener:
        service = Service(settings)  # a fault in the settings shows here, once, as a plain message
        alone = settings.workers == 1
        config = uvicorn.Config(
            partial(create_app, service) if alone else partial(_create_worker_app, settings),
            factory=True,
            workers=settings.workers,
            http=cast(type[Connection], partial(Connection, listener)),
            ws="none",
            lifespan="on",
            log_config=LOG_CONFIG,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=settings.client_timeout,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=60,  # loading a huge network can hold the interpreter
        )
        threading.Thread(target=_announce, args=(listener, settings, on_ready), daemon=True).start()
        if alone:
            server = uvicorn.Server(config)
            for stop in (signal.SIGINT, signal.SIGTERM):  # else uvicorn ends by raising it again
                signal.signal(stop, server.handle_exit)
            server.run([listener])
            return
        service.registry.close()
        with tempfile.TemporaryDirectory(prefix="upriver-metrics-") as shared:
            os.environ[METRICS_FOLDER] = shared  # read by each worker, on import
            _Workers(config, [listener]).run()


class _Workers(Multiprocess):
    def terminate_all(self) -> None:
        self.sockets[0].close()  # so that new clients are refused, and not left waiting
        super().terminate_all()


def _create_worker_app(settings: Settings) -> FastAPI:
    return create_app(Service(settings))


def _allow_many_connections() -> None:
    import resource  # not at the top, so that Windows gets as far as its message

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS reports no upper limit, but has one
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]  # the rest repeats the address
        raise InputError(
            f"cannot listen on {settings.host} port {settings.port}: {cause}. "
            "Choose another with `port`"
        ) from error


def _announce(
    listener: socket.socket, settings: Settings, on_ready: Callable[[str], None] | None
) -> None:
    address, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    try:
        with socket.create_connection((host, port)) as probe:  # waits in the backlog for a worker
            probe.sendall(b"GET /health/live HTTP/1.0\r\n\r\n")
            probe.recv(1024)
    except ConnectionError:  # the service stopped before it started
        return
    logger.info("serving on %s", url, extra={"fields": {"url": url}})
    token = "UPRIVER_TOKEN" if settings.token else settings.data_dir.absolute() / WRITE_TOKEN_FILE
    logger.info("the console is at %s/, and the token for uploads is in %s", url, token)
    if on_ready:
        on_ready(url)

"""The middleware around every ordinary route: request id, auth, errors and the access log."""

import asyncio
import time

from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from upriver.app.api.access_log import OTHER_ROUTE
from upriver.app.api.bodies import to_response
from upriver.app.api.messages import Headers
from upriver.app.api.problems import problem
from upriver.app.api.service import Service
from upriver.app.serving.throttles import RefusalThrottle, TurnThrottle

_REFUSALS_PER_SECOND = 500
_POSTS_PER_TURN = 8


class RequestMiddleware:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._auth, self._access_log = app, service.auth, service.access_log
        self._throttle = RefusalThrottle(_REFUSALS_PER_SECOND)
        self._posts = TurnThrottle(_POSTS_PER_TURN)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0
        method, path, headers = scope["method"], scope["path"], dict(scope["headers"])
        request_id = self._access_log.request_id(headers)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
                route = getattr(scope.get("route"), "path", OTHER_ROUTE)
                self._access_log.record(request_id, method, path, route, status, started)
            await send(message)

        try:
            self._admit(scope, headers)
            if method == "POST":  # so that a rush of them cannot hold up a health check
                await self._posts.wait()
            await self._app(scope, receive, send_marked)
        except Exception as error:
            if status:
                raise
            reply = problem(path, error, request_id)
        else:
            return
        if reply.status == 429:
            await asyncio.sleep(self._throttle.delay(int(headers.get(b"content-length", 0))))
        await to_response(reply)(scope, receive, send_marked)

    def _admit(self, scope: Scope, headers: Headers) -> None:
        """No token would help a mistyped path, so it is not asked for one."""
        try:
            self._auth.check(scope["method"], scope["path"], headers)
        except HTTPException as refusal:
            matches = (route.matches(scope)[0] for route in scope["app"].routes)
            if refusal.status_code == 401 and all(match == Match.NONE for match in matches):
                raise HTTPException(404) from None
            raise

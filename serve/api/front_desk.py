"""What every request goes through: the access check, errors as replies, the metrics and the log."""

import logging
import time
import traceback

from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from paircore.errors import LabelpairError
from serve.api.access import Access
from serve.api.metrics import Metrics
from serve.api.replies import RefusalError

_CLIENT_LEFT = 499
_POLLED = ("/health", "/metrics")

log = logging.getLogger("labelpair")


class FrontDesk:
    """The log gets routes, never paths, and kinds of errors, never messages: those may hold users' text."""

    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics) -> None:
        self._app = app
        self._access = access
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), _CLIENT_LEFT

        async def send_and_watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            self._access.check(HTTPConnection(scope))
            await self._app(scope, receive, send_and_watch)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = error if isinstance(error, RefusalError) else _failure(error)
            await refusal.reply(scope["path"])(scope, receive, send_and_watch)
        route, seconds = getattr(scope.get("route"), "path", "other"), time.perf_counter() - started
        self._metrics.requests.labels(route, status).inc()
        self._metrics.seconds.labels(route).observe(seconds)
        if route not in _POLLED:
            log.info("%s %d %.1f ms", route, status, seconds * 1000)


def _failure(error: Exception) -> RefusalError:
    log.error("%s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)).rstrip())
    cause = str(error) if isinstance(error, LabelpairError) else "Its log says where."
    return RefusalError(500, f"The server failed. {cause}")

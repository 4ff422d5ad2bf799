"""Running the API on uvicorn."""

import asyncio
import errno
import gc
import ipaddress
import logging
import os
import signal
import socket
from collections.abc import Callable

import uvicorn

from labelpair_serve.http.app import build_app
from labelpair_serve.http.jobs import warm_up_jobs
from labelpair_serve.http.middleware import KEY_VARIABLE, Access, Metrics, log
from labelpair_serve.http.scheduler import Scheduler
from labelpair_serve.http.service import Service
from paircore.errors import SetupError
from paircore.progress import Progress

# Longer than clients and proxies keep an idle connection, so that we never close one as they reuse it.
_KEEP_ALIVE_SECONDS = 75
_LAST_REPLY_SECONDS = 5


class _Server(uvicorn.Server):
    """uvicorn's own deadline for stopping would cut accepted work short. Ours starts when that is done."""

    def __init__(self, config: uvicorn.Config, scheduler: Scheduler) -> None:
        super().__init__(config)
        self._scheduler = scheduler

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        deadline = asyncio.create_task(self._drop_stalled_clients())
        await super().shutdown(sockets)
        deadline.cancel()

    async def _drop_stalled_clients(self) -> None:
        idle_seconds = 0
        while idle_seconds < _LAST_REPLY_SECONDS:
            await asyncio.sleep(1)
            idle_seconds = 0 if len(self._scheduler) else idle_seconds + 1
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def listen(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a port in use is known at once. Early callers wait in its backlog."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is in use. Stop the program that has it, or choose another with --port."
            ) from None
        raise SetupError(
            f"Can't listen on {host}:{port}: {error.strerror}. Check --host and --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def warn_if_open(access: Access, host: str, warn: Callable[[str], None]) -> None:
    if not (access.key or access.loopback):
        warn(
            f"Anyone who can reach {host} can call this server and see parts of the training texts. "
            f"Set {KEY_VARIABLE} to require a key."
        )


def run_server(service: Service, listener: socket.socket, most_queued: int, progress: Progress) -> None:
    """Until SIGTERM or Ctrl-C, and then until the accepted requests are answered."""
    host, port = listener.getsockname()[:2]
    access = Access(os.environ.get(KEY_VARIABLE, "").strip() or None, ipaddress.ip_address(host).is_loopback)
    warn_if_open(access, host, progress.warn)
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    metrics = Metrics()
    with Scheduler(service.batch_tokens, most_queued, metrics.batch_tokens.observe) as scheduler:
        metrics.queue.set_function(lambda: len(scheduler))
        with progress.step("Warming up"):
            for job in warm_up_jobs(service):
                scheduler.submit(job).result()
        config = uvicorn.Config(
            build_app(service, scheduler, metrics, access),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        server = _Server(config, scheduler)
        # uvicorn passes a signal on once it has stopped, and a clean stop is no failure.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        gc.freeze()  # A full collection would walk every loaded module in the middle of a request.
        progress.note(f"Ready on http://{f'[{host}]' if ':' in host else host}:{port}")
        server.run([listener])

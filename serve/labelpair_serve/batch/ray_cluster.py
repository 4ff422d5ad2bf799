"""Starting Ray on this machine, or joining a cluster, without a word to anyone else."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from unittest.mock import patch
from urllib.parse import urlsplit

from paircore.errors import SettingsError, SetupError
from paircore.extras import require_extra

LOCAL = "local"
_CONNECT_SECONDS = 5
_ADDRESS_FIX = "Give the head node's HOST:PORT, as `ray start --head` prints it, or use --ray local."


@contextmanager
def connected(address: str) -> Iterator[None]:
    require_extra("ray", "Predicting with --ray")
    # Ray reads these when it is imported, and hands them down to the processes that it starts.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Otherwise every Ray Data actor pool prints an error about restarts, which do work.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    if address == LOCAL:
        # Despite its name, this is what keeps Ray on 127.0.0.1 under Linux too.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    else:
        _check_listening(address)
    import ray

    try:
        try:
            # Even with no dashboard and no usage statistics, Ray starts an API server whose only act is to
            # ask the clouds' metadata addresses where it runs. There is no option for leaving that out.
            with patch("ray._private.services.start_api_server", return_value=(None, None)):
                ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            fix = (
                ""
                if address == LOCAL
                else "\nRun this on a node of the cluster, with the same Ray and Python."
            )
            raise SetupError(f"Can't use Ray at {address}: {error}{fix}") from error
        yield
    finally:
        ray.shutdown()


def _check_listening(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    host = port = None
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    if "/" in address or not host or not port:
        raise SettingsError(f"--ray {address} is not an address that Ray Data can use. {_ADDRESS_FIX}")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise SetupError(f"No Ray cluster answers at {address} ({error}). {_ADDRESS_FIX}") from None

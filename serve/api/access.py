"""Who may call the server."""

import hmac
import ipaddress
from dataclasses import dataclass

from starlette.requests import HTTPConnection

from serve.api.replies import RefusalError

KEY_VARIABLE = "LABELPAIR_API_KEY"
STATIC = "/static"

_OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json")
_PRIVATE_DOMAINS = (".localhost", ".localdomain", ".local", ".internal", ".home.arpa")


@dataclass(frozen=True)
class Access:
    key: str | None
    loopback: bool

    def check(self, request: HTTPConnection) -> None:
        path = request.scope["path"]
        if path in _OPEN_PATHS or path.startswith(STATIC):
            return
        if self.key:
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(token.strip().encode("latin-1"), self.key.encode())
            if scheme.lower() != "bearer" or not is_right:
                message = "The API key is missing or wrong. Send the header `Authorization: Bearer KEY`."
                raise RefusalError(401, message, {"WWW-Authenticate": "Bearer"})
        # A web page can point a domain of its own at 127.0.0.1, and could then read training texts.
        elif self.loopback and not _is_local(request.headers.get("host", "")):
            raise RefusalError(
                403, f"To be called by a domain name, the server needs a key. Set {KEY_VARIABLE}."
            )


def _is_local(host: str) -> bool:
    """Whether the name is one that nobody could register."""
    name = host.rsplit(":", 1)[0].lower().rstrip(".")
    if host.startswith("[") or "." not in name or name.endswith(_PRIVATE_DOMAINS):
        return True
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True

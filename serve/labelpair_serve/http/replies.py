"""JSON replies, and errors in the shape that each API's clients read."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json
from starlette.responses import Response

_TEI_ROUTES = ("/rerank", "/info")
_TEI_ERROR_TYPES = {429: "Overloaded", 500: "Backend"}


class Problem(BaseModel):
    message: str
    detail: str


class TeiProblem(Problem):
    error: str
    error_type: str


class RefusalError(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.message, self.headers = status, message, headers

    def reply(self, path: str) -> Response:
        """Cohere's clients read `message`, LangChain and LlamaIndex `detail`, and TEI's `error`."""
        problem = {"message": self.message, "detail": self.message}
        if path in _TEI_ROUTES:
            problem |= {"error": self.message, "error_type": _TEI_ERROR_TYPES.get(self.status, "Validation")}
        return json_reply(problem, self.status, self.headers)


def json_reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")

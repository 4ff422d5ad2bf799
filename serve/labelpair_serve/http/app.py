"""The FastAPI application."""

import mimetypes
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from labelpair_serve.http.bodies import RefusalError
from labelpair_serve.http.label_routes import LabelRoutes
from labelpair_serve.http.middleware import STATIC, Access, Metrics, Middleware
from labelpair_serve.http.operator_routes import OperatorRoutes
from labelpair_serve.http.rerank_routes import RerankRoutes
from labelpair_serve.http.scheduler import Scheduler
from labelpair_serve.http.service import Service

_PAGE = Path(__file__).parent.parent / "page"
_ONLY_FROM_HERE = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".png": "image/png"}


def build_app(service: Service, scheduler: Scheduler, metrics: Metrics, access: Access) -> FastAPI:
    # The Windows registry often calls these text/plain, and browsers then refuse scripts and styles.
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app = FastAPIOffline(
        title="labelpair",
        version=version("labelpair"),
        redoc_url=None,
        static_url=f"{STATIC}-docs",
        swagger_ui_parameters={"validatorUrl": None},
        # FastAPI would export errors' messages to a collector that the environment names.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={HTTPException: _no_such_route},
    )
    app.add_middleware(Middleware, access=access, metrics=metrics)
    RerankRoutes(service, scheduler).add_to(app.router)
    LabelRoutes(service.labeller, scheduler).add_to(app.router)
    OperatorRoutes(service, scheduler, metrics).add_to(app.router)
    app.get("/", include_in_schema=False)(_page)
    app.mount(STATIC, StaticFiles(directory=_PAGE))
    if access.key:
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
    return app


async def _page() -> Response:
    return FileResponse(_PAGE / "index.html", headers=_ONLY_FROM_HERE)


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    refusal = RefusalError(error.status_code, f"{error.detail}. /docs lists the routes.", error.headers)
    return refusal.reply(request.scope["path"])

"""The routes that say how the server is: health, metrics, and what it serves."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import PlainTextResponse

from labelpair_recall.features.ngrams import MAX_CHARACTERS
from labelpair_serve.http.bodies import MAX_ITEMS, json_reply
from labelpair_serve.http.middleware import Metrics
from labelpair_serve.http.scheduler import Scheduler
from labelpair_serve.http.service import Service


class OperatorRoutes:
    """`/info`, `/health` and `/metrics`."""

    def __init__(self, service: Service, scheduler: Scheduler, metrics: Metrics) -> None:
        self._metrics = metrics
        self._info = _info(service, scheduler)

    def add_to(self, router: APIRouter) -> None:
        router.get("/info", summary="What is served, as TEI tells it")(self.info)
        router.get("/health", summary="Whether the server is ready")(self.health)
        router.head("/health", include_in_schema=False)(self.health)
        router.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse)(self.metrics)

    async def info(self) -> Response:
        return json_reply(self._info)

    async def health(self) -> Response:
        return json_reply({"status": "ok"})

    async def metrics(self) -> Response:
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _info(service: Service, scheduler: Scheduler) -> dict[str, Any]:
    matcher, labeller = service.matcher, service.labeller
    classes = labeller.cascade.labels.ids if labeller and not matcher else ("LABEL_0",)
    numbering = {
        "id2label": dict(enumerate(classes)),
        "label2id": {name: n for n, name in enumerate(classes)},
    }
    return {
        "model_id": service.name,
        "model_type": {"reranker" if matcher else "classifier": numbering},
        "max_input_length": matcher.reranker.text_format.max_tokens if matcher else MAX_CHARACTERS,
        "max_client_batch_size": MAX_ITEMS,
        "max_concurrent_requests": scheduler.most_jobs,
        "max_batch_tokens": scheduler.batch_tokens,
        "auto_truncate": True,
        "version": version("labelpair"),
        "labelling": labeller
        and {"fields": labeller.input_fields, "reranker": bool(labeller.cascade.rerank_stage)},
    }

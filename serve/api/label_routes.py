"""The routes that need a trained model: labelling, and the labels."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from paircore.predictions import Candidate, Doubt, Stage
from rerank.cascade import RerankMode
from serve.api.bodies import Body, described, parse, read_body
from serve.api.limits import MAX_ITEMS
from serve.api.replies import Problem, RefusalError, json_reply
from serve.api.waiting import finish
from serve.jobs import ClassifyJob
from serve.scheduler import Scheduler
from serve.service import Labeller


class Classify(Body):
    inputs: list[str | dict[str, Any]] = Field(
        max_length=MAX_ITEMS,
        fail_fast=True,
        examples=[["一种耐高温的锂电池隔膜", {"id": "CN1", "title": "玉米播种机"}]],
    )
    rerank: RerankMode | None = None
    evidence: bool | None = None
    precision: float | None = Field(
        None, gt=0, le=1, description="Answer only where this share of answers is right, such as 0.9."
    )


class NearExample(BaseModel):
    id: str | None
    title: str
    similarity: float


class Evidence(BaseModel):
    label: str
    name: str
    recall_score: float
    rerank_score: float | None
    keywords: list[str]
    examples: list[NearExample]


class Prediction(BaseModel):
    id: str
    labels: list[str]
    candidates: list[Candidate]
    stage: Stage
    paths: list[list[str]] | None = None
    review: bool | None = None
    doubt: Doubt | None = None
    evidence: list[Evidence] | None = None


class PrecisionSupport(BaseModel):
    target: float
    reached: bool
    held_out_rows: int
    held_out_precision: float | None
    held_out_coverage: float
    message: str


class Classified(BaseModel):
    results: list[Prediction]
    precision: PrecisionSupport | None = None


class ListedLabel(BaseModel):
    id: str
    name: str
    description: str
    keywords: list[str]
    text: str = Field(description="What represents the label, as a document for a rerank route.")


class Labels(BaseModel):
    labels: list[ListedLabel]


class LabelRoutes:
    def __init__(self, labeller: Labeller | None, scheduler: Scheduler) -> None:
        self._labeller = labeller
        self._scheduler = scheduler

    def add_to(self, router: APIRouter) -> None:
        router.post("/v1/classify", summary="Label texts", **described(Classify, Classified))(self.classify)
        replies: dict[int | str, dict[str, Any]] = {200: {"model": Labels}, "4XX": {"model": Problem}}
        router.get("/v1/labels", summary="List the labels", responses=replies)(self.labels)

    async def classify(self, request: Request) -> Response:
        asked, labeller = parse(await read_body(request), Classify), self._require_labeller()
        if asked.rerank == "always" and labeller.cascade.second_look is None:
            raise RefusalError(400, "This model has no reranker. Train one with --preset balanced.")
        mode, evidence = asked.rerank or "auto", bool(asked.evidence)
        job = ClassifyJob(labeller, asked.inputs, mode, evidence=evidence, precision=asked.precision)
        headers = await finish(job, self._scheduler, request)
        support = {"precision": job.bars.summary | {"message": job.bars.message}} if job.bars else {}
        return json_reply({"results": job.results} | support, headers=headers)

    async def labels(self) -> Response:
        return json_reply({"labels": self._require_labeller().labels})

    def _require_labeller(self) -> Labeller:
        if self._labeller is None:
            raise RefusalError(
                400, "This server has no labels. Start it with a model: labelpair serve MODEL."
            )
        return self._labeller

"""The rerank routes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import numpy as np
from fastapi import APIRouter, Request, Response

from paircore.errors import DataError
from paircore.files.rows import clean_text, joined_text
from serve.api.bodies import Body, described, parse, read_body
from serve.api.replies import RefusalError, TeiProblem, json_reply
from serve.api.rerank_shapes import Reranked, RerankTei, RerankV1, RerankV2, TeiResult
from serve.api.waiting import finish
from serve.jobs import RerankJob
from serve.scheduler import Scheduler
from serve.service import Service

NO_RERANKER = (
    "This model has no reranker. Train one with `labelpair train --preset balanced`, "
    "or serve a ready-made one with `labelpair serve --reranker NAME`."
)


class _Lists(Body):
    """vLLM and Infinity take Jina's request at TEI's route."""

    texts: Any = None
    documents: Any = None


@dataclass(frozen=True)
class _Ranking:
    order: list[int]
    scores: list[float]
    logits: list[float]
    tokens: int
    headers: dict[str, str]


class RerankRoutes:
    def __init__(self, service: Service, scheduler: Scheduler) -> None:
        self._service = service
        self._scheduler = scheduler

    def add_to(self, router: APIRouter) -> None:
        router.post(
            "/v1/rerank", summary="Rerank, as Cohere v1, Jina and vLLM", **described(RerankV1, Reranked)
        )(self.v1)
        router.post("/v2/rerank", summary="Rerank, as Cohere v2", **described(RerankV2, Reranked))(self.v2)
        router.post("/rerank", summary="Rerank, as TEI", **described(RerankTei, list[TeiResult], TeiProblem))(
            self.tei
        )

    async def v1(self, request: Request) -> Response:
        return await self._v1(request, await read_body(request))

    async def v2(self, request: Request) -> Response:
        asked = parse(await read_body(request), RerankV2)
        ranking = await self._rank(request, asked.query, asked.documents, asked.max_tokens_per_doc)
        return self._cohere_reply(ranking, asked.top_n, version="2")

    async def tei(self, request: Request) -> Response:
        body = await read_body(request)
        try:
            asked = parse(body, RerankTei)
        except RefusalError:
            lists = parse(body, _Lists)
            if lists.texts is None and lists.documents is not None:
                return await self._v1(request, body)
            raise
        ranking = await self._rank(request, asked.query, asked.texts)
        scores = ranking.logits if asked.raw_scores else ranking.scores
        results = [
            {"index": index, "score": scores[index]}
            | ({"text": asked.texts[index]} if asked.return_text else {})
            for index in ranking.order
        ]
        return json_reply(results, headers=ranking.headers)

    async def _v1(self, request: Request, body: bytearray) -> Response:
        asked = parse(body, RerankV1)
        fields = asked.rank_fields or ["text"]
        texts = [_text_of(document, index, fields) for index, document in enumerate(asked.documents)]
        ranking = await self._rank(request, asked.query, texts)
        # Dify reads the documents without asking for them.
        documents = [
            {"text": text} | (document if isinstance(document, dict) else {})
            for document, text in zip(asked.documents, texts, strict=True)
        ]
        return self._cohere_reply(
            ranking, asked.top_n, "1", None if asked.return_documents is False else documents
        )

    async def _rank(
        self, request: Request, query: str, documents: Sequence[str], document_tokens: int | None = None
    ) -> _Ranking:
        if (matcher := self._service.matcher) is None:
            raise RefusalError(400, NO_RERANKER)
        if not clean_text(query):
            raise RefusalError(422, "The query is empty. Give the text that the documents should fit.")
        job = RerankJob(matcher, query, documents, document_tokens)
        headers = await finish(job, self._scheduler, request)
        logits = job.matching.logits
        order = np.argsort(-logits, kind="stable").tolist()
        return _Ranking(
            order, matcher.chances(logits).tolist(), logits.tolist(), job.matching.tokens, headers
        )

    def _cohere_reply(
        self,
        ranking: _Ranking,
        top_n: int | None,
        version: str,
        documents: Sequence[dict[str, Any]] | None = None,
    ) -> Response:
        results = [
            {"index": index, "relevance_score": ranking.scores[index]}
            | ({"document": documents[index]} if documents else {})
            for index in ranking.order[: top_n or None]
        ]
        reply = {
            "id": str(uuid4()),
            "model": self._service.name,
            "results": results,
            "usage": {"total_tokens": ranking.tokens},
            "meta": {"api_version": {"version": version}},
        }
        return json_reply(reply, headers=ranking.headers)


def _text_of(document: str | dict[str, Any], index: int, fields: Sequence[str]) -> str:
    if isinstance(document, str):
        return document
    if not any(field in document for field in fields):
        raise RefusalError(
            422, f"documents[{index}] has no {fields[0][:40]!r}. Name its text's keys in rank_fields."
        )
    try:
        return "\n".join(filter(None, (joined_text(document.get(field)) for field in dict.fromkeys(fields))))
    except DataError:
        raise RefusalError(
            422, f"documents[{index}] has an object where its text belongs. Send a string."
        ) from None

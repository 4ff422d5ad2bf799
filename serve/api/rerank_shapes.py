"""The requests and replies of Cohere's, Jina's, vLLM's and TEI's rerank APIs."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from serve.api.bodies import Body
from serve.api.limits import MAX_ITEMS, MAX_RANK_FIELDS

Query = Annotated[str, Field(min_length=1, examples=["一种耐高温的锂电池隔膜"])]
Listed = Field(max_length=MAX_ITEMS, fail_fast=True, examples=[["电池", "农业机械"]])
TopN = Annotated[int | None, Field(ge=0, description="0 means all.", examples=[2])]


class RerankV1(Body):
    query: Query
    documents: Annotated[list[str | dict[str, Any]], Listed]
    top_n: TopN = None
    return_documents: bool | None = None
    rank_fields: list[str] | None = Field(
        default=None,
        max_length=MAX_RANK_FIELDS,
        description="Of documents that are objects.",
        examples=[["text"]],
    )


class RerankV2(Body):
    query: Query
    documents: Annotated[list[str], Listed]
    top_n: TopN = None
    max_tokens_per_doc: int | None = Field(default=None, ge=1, examples=[256])


class RerankTei(Body):
    query: Query
    texts: Annotated[list[str], Listed]
    raw_scores: bool | None = Field(default=None, examples=[False])
    return_text: bool | None = None


class Result(BaseModel):
    index: int
    relevance_score: float = Field(ge=0, le=1)
    document: dict[str, Any] | None = None


class Reranked(BaseModel):
    id: str
    model: str
    results: list[Result]
    usage: dict[str, int]
    meta: dict[str, Any]


class TeiResult(BaseModel):
    index: int
    score: float
    text: str | None = None

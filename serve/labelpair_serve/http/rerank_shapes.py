"""The requests and replies of Cohere's, Jina's, vLLM's and TEI's rerank APIs."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from labelpair_serve.http.bodies import MAX_ITEMS, MAX_RANK_FIELDS, Body

Query = Annotated[str, Field(min_length=1, examples=["一种耐高温的锂电池隔膜"])]
Listed = Field(max_length=MAX_ITEMS, fail_fast=True, examples=[["电池", "农业机械"]])
Document = str | dict[str, Any]


class RerankOptions(Body):
    query: Query
    top_n: int | None = Field(default=None, ge=0, description="0 means all.", examples=[2])
    return_documents: bool | None = None
    max_tokens_per_doc: int | None = Field(default=None, ge=0, description="0 means all.", examples=[256])
    rank_fields: list[str] | None = Field(
        default=None,
        max_length=MAX_RANK_FIELDS,
        description="Of documents that are objects.",
        examples=[["text"]],
    )


class Rerank(RerankOptions):
    documents: Annotated[list[Document], Listed]


class RerankTei(Body):
    query: Query
    texts: Annotated[list[str], Listed]
    raw_scores: bool | None = Field(default=None, examples=[False])
    return_text: bool | None = None


class RerankEither(RerankOptions):
    """vLLM and Infinity take Jina's request at TEI's route."""

    documents: Annotated[list[Document], Listed] | None = None
    texts: Annotated[list[str], Listed] | None = None
    raw_scores: bool | None = None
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

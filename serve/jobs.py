"""The two kinds of work that a server schedules."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

from paircore.errors import DataError
from paircore.files.layout import MissingColumnError
from paircore.files.reading import read_records
from paircore.files.rows import clean_text
from paircore.records import Record
from rerank.cascade import RerankMode
from rerank.matcher import Matcher, Matching
from serve.scheduler import Job
from serve.service import Labeller, Service


class RerankJob(Job):
    kind = "rerank"

    def __init__(
        self, matcher: Matcher, query: str, documents: Sequence[str], document_tokens: int | None = None
    ) -> None:
        super().__init__()
        self.matcher = matcher
        self._asked = query, documents, document_tokens

    @cached_property
    def matching(self) -> Matching:
        """First read by the worker, so that tokenising stays off the event loop."""
        query, documents, document_tokens = self._asked
        return self.matcher.begin(
            clean_text(query), [clean_text(each) for each in documents], document_tokens
        )

    def next_tokens(self) -> int:
        return self.matcher.next_step(self.matching)[1]

    def finished(self) -> bool:
        return not self.matching.waiting

    def advance(self, batch: Sequence[Self]) -> None:
        self.matcher.advance([job.matching for job in batch])


class ClassifyJob(Job):
    def __init__(
        self, labeller: Labeller, inputs: Sequence[str | dict[str, Any]], mode: RerankMode, *, evidence: bool
    ) -> None:
        super().__init__()
        self.kind = "classify", mode
        self.results: list[dict[str, Any]] = []
        self._labeller = labeller
        self._inputs = inputs
        self._mode = mode
        self._evidence = evidence

    def next_tokens(self) -> int:
        return self._next_step()[1]

    def finished(self) -> bool:
        return len(self.results) == len(self._inputs)

    def advance(self, batch: Sequence[Self]) -> None:
        cascade, witness = self._labeller.cascade, self._labeller.witness
        owned = [(job, record) for job in batch for record in job._next_step()[0]]
        records = [record for _, record in owned]
        scores = cascade.score(records, self._mode)
        results = []
        for row, prediction in enumerate(cascade.predictions(records, scores)):
            results.append(prediction.to_dict())
            if owned[row][0]._evidence:
                results[-1]["evidence"] = witness.evidence(records[row], prediction, scores, row)
        for (job, _), result in zip(owned, results, strict=True):
            job.results.append(result)

    @cached_property
    def _records(self) -> list[Record]:
        try:
            return list(read_records(self._inputs, labels="ignore", trained_on=self._labeller.columns))
        except MissingColumnError:
            keys = ", ".join(dict.fromkeys([*self._labeller.input_fields, "text"]))
            raise DataError(
                f"The inputs have no text. Send strings, or objects with any of: {keys}."
            ) from None

    def _next_step(self) -> tuple[list[Record], int]:
        step, tokens = [], 0
        for record in self._records[len(self.results) :]:
            step.append(record)
            tokens += min(len(record.text), self._labeller.text_tokens)
            if tokens >= self._labeller.batch_tokens:
                break
        return step, tokens


def warm_up_jobs(service: Service) -> Iterator[Job]:
    """A short and a full text, so that every graph has run and every index is built."""
    for text in ("a", "a " * 128):
        if service.matcher:
            yield RerankJob(service.matcher, text, ["a " * 8] * 4)
        if labeller := service.labeller:
            yield ClassifyJob(
                labeller, [text], "always" if labeller.cascade.second_look else "auto", evidence=True
            )

"""What a server offers: a model that labels, a matcher that reranks, or both."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from paircore.errors import DataError
from paircore.files.columns import Columns, split_role
from paircore.files.layout import RivalColumnsError
from paircore.files.reading import read_input
from paircore.model_folder import ModelFolder
from paircore.records import Record
from rerank.candidate_texts import CandidateTexts
from rerank.cascade import Cascade, RerankMode
from rerank.evidence import Witness
from rerank.matcher import Matcher
from rerank.precision import HeldOut
from rerank.reranker import PairReranker
from rerank.storage import load_cascade, read_training_rows

_LEXICAL_BATCH_TOKENS = 16_384
_LEXICAL_TEXT_TOKENS = 256
_PROMPT_TOKENS = 16
_PRECISIONS_REMEMBERED = 64
_USUAL_SHARE_IN_DOUBT = 0.25


class Labeller:
    def __init__(self, folder: ModelFolder, columns: Columns, device: str) -> None:
        self.cascade: Cascade = load_cascade(folder, device)
        self.columns = columns
        self.input_fields: list[str] = [split_role(each)[1] for each in columns.text] or folder.manifest[
            "fields"
        ]
        rows, second_look = read_training_rows(folder), self.cascade.second_look
        self.witness = Witness(self.cascade, rows)
        # Read now, since the folder may be replaced while the server runs.
        held_out = HeldOut.read(folder, self.cascade, rows)
        self.aimed_at = lru_cache(_PRECISIONS_REMEMBERED)(partial(held_out.aim, self.cascade))
        texts = (
            second_look.candidate_texts
            if second_look
            else CandidateTexts.gather(self.cascade.labels, rows, 0)
        )
        self.labels: list[dict[str, Any]] = [
            {
                "id": label.id,
                "name": label.name,
                "description": label.description,
                "keywords": label.keywords,
                "text": self._as_judged(texts.typical(column)),
            }
            for column, label in enumerate(self.cascade.labels)
        ]
        encoder = self.cascade.encoder
        graph = second_look.reranker.graph if second_look else encoder.graph if encoder else None
        self.batch_tokens = graph.shapes.batch_tokens if graph else _LEXICAL_BATCH_TOKENS

    def read(self, item: str | dict[str, Any], index: int) -> Record:
        try:
            record = read_input(item, index + 1, self.columns)
        except RivalColumnsError:
            raise DataError(f"inputs[{index}] has two keys that name one field. Send only one.") from None
        if record is None:
            keys = ", ".join(dict.fromkeys([*self.input_fields, "text"]))
            raise DataError(f"inputs[{index}] has no text. Send a string, or an object with any of: {keys}.")
        return record

    def expected_tokens(self, record: Record, mode: RerankMode) -> int:
        """A rough measure of the work on a record, known before any of it is done."""
        encoder, second_look = self.cascade.encoder, self.cascade.second_look
        most = encoder.format.max_tokens if encoder else _LEXICAL_TEXT_TOKENS
        tokens = min(len(record.text) + _PROMPT_TOKENS, most)
        if second_look is None or mode == "never":
            return tokens
        reranker = second_look.reranker
        each = reranker.candidate_tokens + (tokens if isinstance(reranker, PairReranker) else 0)
        candidates = min(self.cascade.recall.shortlist.most, len(self.labels))
        return tokens + math.ceil(each * candidates * (1 if mode == "always" else _USUAL_SHARE_IN_DOUBT))

    def _as_judged(self, text: str) -> str:
        """The rerank routes read more of a document than the cascade reads of a candidate."""
        if self.cascade.second_look is None:
            return text
        reranker = self.cascade.second_look.reranker
        return reranker.text_format.tokens.head(text, reranker.candidate_tokens)


@dataclass(frozen=True)
class Service:
    name: str
    labeller: Labeller | None
    matcher: Matcher | None

    @property
    def batch_tokens(self) -> int:
        if self.matcher:
            return self.matcher.reranker.graph.shapes.batch_tokens
        assert self.labeller
        return self.labeller.batch_tokens

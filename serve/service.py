"""What a server offers: a model that labels, a matcher that reranks, or both."""

from dataclasses import dataclass
from typing import Any

from paircore.files.columns import Columns, split_role
from paircore.model_folder import ModelFolder
from rerank.candidate_texts import CandidateTexts
from rerank.cascade import Cascade
from rerank.evidence import Witness
from rerank.matcher import Matcher
from rerank.storage import load_cascade, read_training_rows

_LEXICAL_BATCH_TOKENS = 16_384
_LEXICAL_TEXT_TOKENS = 256


class Labeller:
    def __init__(self, folder: ModelFolder, columns: Columns, device: str) -> None:
        self.cascade: Cascade = load_cascade(folder, device)
        self.columns = columns
        self.input_fields: list[str] = [split_role(each)[1] for each in columns.text] or folder.manifest[
            "fields"
        ]
        rows, second_look = read_training_rows(folder), self.cascade.second_look
        self.witness = Witness(self.cascade, rows)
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
                "text": texts.typical(column),
            }
            for column, label in enumerate(self.cascade.labels)
        ]
        encoder = self.cascade.encoder
        self.batch_tokens = encoder.graph.shapes.batch_tokens if encoder else _LEXICAL_BATCH_TOKENS
        self.text_tokens = encoder.format.max_tokens if encoder else _LEXICAL_TEXT_TOKENS
        if second_look and not encoder:
            self.batch_tokens = second_look.reranker.graph.shapes.batch_tokens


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

"""The pretrained models that are used unless others are named."""

from typing import NamedTuple

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LARGER_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"


class Backbones(NamedTuple):
    """The default backbones of one language."""

    recall: str
    reranker: str
    second: str | None = None
    """For a further view, under the preset `best`."""
    third: str | None = None
    """Likewise, for texts without a title."""


BACKBONES: dict[str, Backbones] = {
    "zh": Backbones(
        "google-bert/bert-base-chinese", "google-bert/bert-base-chinese", MULTILINGUAL, _LARGER_MULTILINGUAL
    ),
    "en": Backbones(
        "sentence-transformers/all-mpnet-base-v2",
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        "sentence-transformers/all-MiniLM-L12-v2",
        "sentence-transformers/all-roberta-large-v1",
    ),
    "other": Backbones(MULTILINGUAL, MULTILINGUAL),
}

"""A record as an encoder reads it, and the prompt that goes before it."""

import re
from collections.abc import Sequence

from paircore.labels import LabelSet
from paircore.languages import to_simplified
from paircore.records import Record
from paircore.rules.parser import positive_terms
from paircore.settings.schema import Language
from pairgen.condensing import condensed

_HAN = re.compile(r"[\u3400-\u9fff]")
_LETTERS = re.compile(r"[^\W\d_\u3400-\u9fff]+")
_COMMON_ENGLISH = frozenset(
    {"the", "of", "and", "to", "is", "for", "with", "my", "i", "you", "it", "that", "how", "what", "from"}
)
_PATENT_WORDS = ("本发明", "本实用新型", "本申请", "本公开", "一种")
_SAMPLE = 500


def render(record: Record) -> str:
    """The fields as sentences. A tokenizer drops spaces, so they alone would not part Chinese fields."""
    stop = "。" if _HAN.search(record.title[:200]) else ". "
    fields = record.fields
    if record.condensed and fields.get("title") and fields.get("abstract"):
        fields = fields | {"assignee": "", "abstract": condensed(fields["abstract"], fields["title"])}
    return stop.join(value for value in fields.values() if value)


def detect_language(records: Sequence[Record]) -> Language:
    texts = _sample(records)
    words = [[word.casefold() for word in _LETTERS.findall(text)] for text in texts]
    chinese = sum(len(_HAN.findall(text)) > len(own) for text, own in zip(texts, words, strict=True))
    japanese = sum(bool(re.search(r"[\u3040-\u30ff]", text)) for text in texts)
    if chinese - japanese >= 0.8 * len(texts):
        return "zh"
    every_word = [word for own in words for word in own]
    plain = sum(word.isascii() for word in every_word) >= 0.98 * len(every_word)
    common = sum(word in _COMMON_ENGLISH for word in every_word) >= 0.05 * len(every_word)
    return "en" if plain and common and chinese <= 0.05 * len(texts) else "other"


def language_of_labels(labels: LabelSet) -> Language:
    """Names have too few of the little words that tell English, so plain letters have to do."""
    texts = [
        " ".join([label.wording, label.description, *label.keywords, *positive_terms(label.rule)])
        for label in labels
    ]
    if sum(text.isascii() for text in texts) >= 0.95 * len(texts):
        return "en"
    return detect_language([Record("", {"text": text}) for text in texts])


def default_prompt(records: Sequence[Record], language: Language) -> str:
    """A sentence whose masks a language model would fill with the text's subject."""
    if language != "zh":
        return "This is about [MASK]." if language == "en" else ""
    texts = _sample(records)
    patents = sum(any(word in text for word in _PATENT_WORDS) for text in texts)
    return "本发明属于[MASK][MASK]技术领域。" if patents > len(texts) / 2 else "这是关于[MASK][MASK]的内容。"


def _sample(records: Sequence[Record]) -> list[str]:
    return [to_simplified(record.text[:500]) for record in records[:: max(1, len(records) // _SAMPLE)]]

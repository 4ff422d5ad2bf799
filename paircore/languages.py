"""Telling languages apart, as far as choosing a column or warning of the wrong model takes."""

import re
from collections import Counter
from collections.abc import Iterable

LANGUAGE_NAMES = {"zh": "Chinese", "en": "English", "ja": "Japanese", "other": "another language"}

_HAN = re.compile(r"[\u3400-\u9fff]")
_KANA = re.compile(r"[\u3041-\u3096\u30a1-\u30fa]")
_WORD = re.compile(r"[^\W\d_\u3400-\u9fff]+")
_LATIN = re.compile(r"[a-z\u00c0-\u024f]")
_ONLY_ENGLISH = frozenset(
    {"the", "of", "and", "to", "is", "for", "with", "my", "you", "it", "that", "how", "what", "from", "or"}
)
# A shorter English text may well do without any of those words.
_WORDS_THAT_TELL = 20
_CHARACTERS_READ = 400


def language_of(text: str) -> str | None:
    """A key of `LANGUAGE_NAMES`, or `None` for a text with no letters."""
    text = text[:_CHARACTERS_READ].casefold()
    words, han = _WORD.findall(text), len(_HAN.findall(text))
    if len(_KANA.findall(text)) > han / 10:
        return "ja"
    if han > len(words):
        return "zh"
    if not words:
        return None
    is_latin = sum(bool(_LATIN.match(word)) for word in words) > len(words) / 2
    could_be_english = len(words) < _WORDS_THAT_TELL or not _ONLY_ENGLISH.isdisjoint(words)
    return "en" if is_latin and could_be_english else "other"


def language_shares(texts: Iterable[str]) -> dict[str, float]:
    """The share of the texts in each language, largest first."""
    counts = Counter(filter(None, map(language_of, texts)))
    return {language: count / counts.total() for language, count in counts.most_common()}

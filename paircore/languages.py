"""Telling languages apart, and reading traditional Chinese as simplified."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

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
_TRADITIONAL_IN_GB2312 = "後於"
_LAST_COMMON_IN_BIG5 = b"\xc6\x7e"
# A third of a traditional text's characters differ, and a simplified text may have a stray one in a name.
_LEAST_SHARE_TRADITIONAL = 0.1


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


def to_simplified(text: str) -> str:
    """Traditional Chinese as simplified, a character for a character. Any other text is unchanged."""
    if text.isascii() or not (traditional := len(_traditional().findall(text))):
        return text
    han = len(_HAN.findall(text))
    is_japanese = len(_KANA.findall(text)) > han / 10
    is_traditional = traditional > han * _LEAST_SHARE_TRADITIONAL and not is_japanese
    return text.translate(_simplified_forms()) if is_traditional else text


@cache
def traditional_characters() -> str:
    """Common ones that simplified text does not use. It does use some with another form: 乾隆, 噁唑."""
    changed = map(chr, _simplified_forms())
    common = (each for each in changed if b"" < each.encode("big5", "ignore") <= _LAST_COMMON_IN_BIG5)
    return "".join(each for each in common if not each.encode("gb2312", "ignore")) + _TRADITIONAL_IN_GB2312


@cache
def _traditional() -> re.Pattern[str]:
    return re.compile(f"[{traditional_characters()}]")


@cache
def _simplified_forms() -> dict[int, str]:
    """OpenCC's phrases are left out, so that a word reads the same by itself as in any text."""
    from opencc import OpenCC

    codes = range(0x4E00, 0xA000)
    forms = OpenCC("t2s").convert("\n".join(map(chr, codes))).split("\n")
    pairs = zip(codes, forms, strict=True)
    return {code: form for code, form in pairs if form != chr(code) and ord(form) in codes}

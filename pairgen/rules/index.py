"""A positional index of some records' texts. A token is a word, a Chinese character or a punctuation mark."""

import re
import sys
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from fnmatch import translate
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from paircore.io.labels.spelling import simplified
from paircore.records import Record
from paircore.rules.grammar import UNSPACED
from paircore.rules.parser import MAX_GAP
from paircore.rules.tree import Gap, Scope, Term

_LETTER = rf"[^\W_{UNSPACED}]"
_WORD = re.compile(f"({_LETTER}+)")
_SPACE = re.compile(r"[\s_/\-\u00ad\u200b\u2010\ufeff]")
_PIECE = re.compile(rf"(?:{_LETTER}|[*?$])+|\S")
_WILDCARD = re.compile(r"[*?$]")
_SKIPS = {"*": 5, "$": 1}
"""How many tokens a wildcard stands for at most, where it is not part of a word."""
_FIRST_WORD = sys.maxunicode + 1
"""A character's token is its code point, and a word's is higher. The token 0 ends a field."""
_NOWHERE = np.zeros(0, dtype=np.int64)


class Spans(NamedTuple):
    """Where something occurs: its first token, and the one after its last."""

    starts: np.ndarray
    ends: np.ndarray

    def where(self, mask: np.ndarray) -> "Spans":
        kept = np.flatnonzero(mask)
        return Spans(self.starts[kept], self.ends[kept])


def joined(spans: Sequence[Spans]) -> Spans:
    return Spans(*map(np.concatenate, zip(*spans, strict=True)))


class TokenIndex:
    """Finds a term in all of the records at once, in time that is linear in their length."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.size = len(records)
        fields = [(row, role) for row, record in enumerate(records) for role in _filled(record)]
        self._row_of_field = np.array([row for row, _ in fields], dtype=np.int64)
        self._in_scope = _scopes(self._row_of_field, np.array([role for _, role in fields], dtype=str))
        text = "\0".join([*(_folded(records[row].fields[role]) for row, role in fields), ""])
        parts = _WORD.split(text)
        self._words = sorted(set(parts[1::2]))
        self._word_tokens = {word: token for token, word in enumerate(self._words, _FIRST_WORD)}

        # An "a" holds the place of each word.
        points = np.frombuffer("a".join(parts[::2]).encode("utf-32-le", "surrogatepass"), dtype=np.uint32)
        counts = np.bincount(points)
        tokens, is_counted = np.zeros(len(counts), np.int32), np.zeros(len(counts), bool)
        for point in np.flatnonzero(counts).tolist():
            tokens[point], is_counted[point] = _character_token(chr(point)), chr(point).isalnum()
        points = points[tokens[points] >= 0]
        self._tokens, self._is_counted = tokens[points], is_counted[points]
        self._tokens[points == ord("a")] = list(map(self._word_tokens.__getitem__, parts[1::2]))
        self._field = np.cumsum(self._tokens == 0, dtype=np.int32) - (self._tokens == 0)
        # One sort by token and place puts each token's places side by side.
        self._postings = np.sort((self._tokens.astype(np.int64) << 32) | np.arange(len(points)))
        self._characters = set(tokens[tokens > 0].tolist())

    def find(self, term: Term) -> Spans:
        pieces = _pieces(term.text)
        choices = [self._choices(piece) for piece in pieces]
        if not pieces or [] in choices:
            return Spans(_NOWHERE, _NOWHERE)
        run = next((at for at, piece in enumerate(pieces) if piece in _SKIPS), len(pieces))
        spans = self._sequences(choices[:run])
        for piece, tokens in zip(pieces[run:], choices[run:], strict=True):
            if piece in _SKIPS:
                spans = self._skipping(spans, _SKIPS[piece])
            else:
                spans = Spans(spans.starts, spans.ends + 1).where(self._is_one_of(spans.ends, tokens))
        return self.within(spans, term.scope)

    def within(self, spans: Spans, scope: Scope) -> Spans:
        return spans.where(self._in_scope[scope][self._field[spans.starts]])

    def rows(self, spans: Spans) -> np.ndarray:
        """A mask of the records that have any of the spans."""
        mask = np.zeros(self.size, dtype=bool)
        mask[self._row_of_field[self._field[spans.starts]]] = True
        return mask

    def near(self, spans: Spans, others: Spans, gap: Gap, *, come_first: bool) -> Spans:
        """Those of `spans` that have one of `others` near. `come_first` is their order, where that counts."""
        is_near = np.zeros(len(spans.starts), dtype=bool)
        if not (len(spans.starts) and len(others.starts)):
            return spans.where(is_near)
        if come_first or not gap.is_ordered:
            starts = np.sort(others.starts)
            after = np.searchsorted(starts, spans.ends)
            between = self._distance[starts.take(after, mode="clip")] - self._distance[spans.ends]
            is_near |= (after < len(starts)) & (between <= gap.most)
        if not (come_first and gap.is_ordered):
            ends = np.sort(others.ends)
            before = np.searchsorted(ends, spans.starts, side="right") - 1
            is_near |= (before >= 0) & (
                self._distance[spans.starts] - self._distance[ends[before]] <= gap.most
            )
        return spans.where(is_near)

    @cached_property
    def _distance(self) -> np.ndarray:
        """From the start to each token. Punctuation adds nothing, and a field's end more than any gap."""
        steps = np.where(self._tokens == 0, MAX_GAP + 1, self._is_counted)
        return np.cumsum(steps) - steps

    def _choices(self, piece: str) -> list[int] | None:
        """The tokens that a piece of a term may be. `None` is any word or Chinese character."""
        if piece in ("*", "$", "?"):
            return None
        if _WILDCARD.search(piece):
            return [self._word_tokens[word] for word in self._words_like(piece)]
        if _WORD.match(piece):
            return [self._word_tokens[form] for form in word_forms(piece) if form in self._word_tokens]
        return [token] if (token := _character_token(piece)) in self._characters else []

    def _words_like(self, pattern: str) -> list[str]:
        start, *rest = _WILDCARD.split(pattern)
        first, last = (bisect_left(self._words, bound) for bound in (start, start + chr(sys.maxunicode)))
        longest, matches = max(rest, key=len), _wildcard_pattern(pattern).match
        return [word for word in self._words[first:last] if longest in word and matches(word)]

    def _sequences(self, choices: list[list[int] | None]) -> Spans:
        """Where such tokens follow each other, starting from the rarest."""
        postings = [self._postings_of(tokens) for tokens in choices]
        rarest, *others = sorted(range(len(choices)), key=lambda at: len(postings[at]))
        starts = (postings[rarest] & 0xFFFFFFFF) - rarest
        starts = starts[(starts >= 0) & (starts + len(choices) < len(self._tokens))]
        for at in others:
            starts = starts.compress(self._is_one_of(starts + at, choices[at]))
        return Spans(starts, starts + len(choices))

    def _postings_of(self, tokens: list[int] | None) -> np.ndarray:
        if tokens is None:
            return np.flatnonzero(self._is_counted)
        bounds = self._postings.searchsorted([(token << 32, (token + 1) << 32) for token in tokens])
        runs = [self._postings[first:last] for first, last in bounds.tolist()]
        return runs[0] if len(runs) == 1 else np.concatenate(runs)

    def _is_one_of(self, places: np.ndarray, tokens: list[int] | None) -> np.ndarray:
        if tokens is None:
            return self._is_counted[places]
        return (
            self._tokens[places] == tokens[0] if len(tokens) == 1 else np.isin(self._tokens[places], tokens)
        )

    def _skipping(self, spans: Spans, most: int) -> Spans:
        longer = [spans]
        for _ in range(most):
            last = longer[-1].where(self._is_counted[longer[-1].ends])
            longer.append(Spans(last.starts, last.ends + 1))
        starts, ends = joined(longer)
        distinct = np.unique((starts << 32) | ends)
        return Spans(distinct >> 32, distinct & 0xFFFFFFFF)


@lru_cache(maxsize=1 << 16)
def word_forms(word: str) -> tuple[str, ...]:
    """An English word in the singular and the plural, whichever it is in."""
    stems = (word[:-1], word[:-2], f"{word[:-3]}y")
    return (word, *_plurals(word), *(stem for stem in stems if len(stem) > 2 and word in _plurals(stem)))


def _plurals(word: str) -> list[str]:
    if len(word) < 2 or not word.isascii() or not word[-1].isalpha():
        return []
    if word.endswith(("s", "x", "z", "sh")):
        return [f"{word}es"]
    irregular = [f"{word[:-1]}ies"] * word.endswith("y") + [f"{word}es"] * word.endswith(("ch", "o"))
    return [f"{word}s", *irregular]


def _filled(record: Record) -> list[str]:
    return [role for role, text in record.fields.items() if text]


def _scopes(rows: np.ndarray, roles: np.ndarray) -> dict[Scope, np.ndarray]:
    """Masks of the fields. In a record that has no title, or no abstract, the whole text stands in for it."""
    scopes: dict[Scope, np.ndarray] = {"assignee": roles == "assignee", "text": roles != "assignee"}
    for scope in ("title", "abstract"):
        is_own = roles == scope
        scopes[scope] = np.where(np.isin(rows, rows[is_own]), is_own, scopes["text"])
    return scopes


def _folded(text: str) -> str:
    # Without these signs, most Chinese texts pass Unicode's quick check, which is ten times faster.
    for wide, plain in ("，,", "；;", "：:", "（(", "）)", "\0 "):
        text = text.replace(wide, plain)
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(maxsize=1 << 16)
def _character_token(character: str) -> int:
    """Negative for what only parts words. Alone, a character is simplified alike in a rule and in a text."""
    if _SPACE.match(character):
        return -1
    return ord(simplified(character)[0] if character.isalpha() else character.replace("’", "'"))


@lru_cache(maxsize=1 << 16)
def _pieces(term: str) -> tuple[str, ...]:
    """A piece stands for one token, or is a wildcard between tokens."""
    found = _PIECE.findall(_SPACE.sub(" ", _folded(term)))
    pieces = [own for piece in found for own in ([piece] if piece.strip("*?$") else piece)]
    kept = [at for at, piece in enumerate(pieces) if piece not in _SKIPS]
    return tuple(pieces[kept[0] : kept[-1] + 1]) if kept else ()


@lru_cache(maxsize=4096)
def _wildcard_pattern(word: str) -> re.Pattern[str]:
    """`fnmatch` writes patterns that never backtrack."""
    spellings = {"".join(each) for each in product(*(("", "?") if sign == "$" else sign for sign in word))}
    return re.compile("|".join(map(translate, spellings)))

"""Texts as token ids."""

from collections.abc import Sequence
from typing import Any

from tokenizers import Tokenizer

MASK = "[MASK]"
_MOST_CHARACTERS_A_TOKEN = 16


class Tokens:
    """A backbone's tokenizer. Nothing changes it after it is made, so threads can share it."""

    def __init__(self, definition: str, *, start: int, end: int, mask: int | None, ends_between: int) -> None:
        self.definition = definition
        self.start, self.end, self.mask = start, end, mask
        self.ends_between = ends_between
        """How many end tokens part the two texts of a pair."""
        self._tokenizer = Tokenizer.from_str(definition)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        # A "[SEP]" in a user's text is text.
        self._tokenizer.encode_special_tokens = True

    @property
    def special(self) -> dict[str, Any]:
        return {"start": self.start, "end": self.end, "mask": self.mask, "ends_between": self.ends_between}

    def encode(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        """The first `limit` tokens of each text, with no special ones."""
        heads = [text[: limit * _MOST_CHARACTERS_A_TOKEN] for text in texts]
        encodings = self._tokenizer.encode_batch_fast(heads, add_special_tokens=False)
        return [encoding.ids[:limit] for encoding in encodings]

    def head(self, text: str, limit: int) -> str:
        """As much of the text as its first `limit` tokens cover."""
        offsets = self._tokenizer.encode(text, add_special_tokens=False).offsets
        return text[: offsets[limit - 1][1]] if len(offsets) > limit else text

    def with_spans(self, text: str, limit: int) -> tuple[list[int], list[tuple[int, int]]]:
        """The first `limit` tokens, and the characters that each stands for."""
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        return encoding.ids[:limit], encoding.offsets[:limit]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids))

    def encode_prompt(self, prompt: str) -> list[int]:
        first, *others = self.encode(prompt.split(MASK), len(prompt))
        for piece in others:
            first += piece if self.mask is None else [self.mask, *piece]
        return first

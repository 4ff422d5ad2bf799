"""Texts as token ids."""

from bisect import bisect_left
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any, TypeVar

from tokenizers import Tokenizer

from paircore.languages import to_simplified

MASK = "[MASK]"
_MOST_CHARACTERS_A_TOKEN = 16
Cuttable = TypeVar("Cuttable", str, list[int])


class Tokens:
    """A backbone's tokenizer. Nothing changes it after it is made, so threads can share it."""

    def __init__(
        self,
        definition: str,
        *,
        start: int | list[int],
        end: int | list[int],
        mask: int | None,
        ends_between: int,
        simplifies: bool = True,
    ) -> None:
        self.definition = definition
        self.special: dict[str, Any] = {
            "start": start,
            "end": end,
            "mask": mask,
            "ends_between": ends_between,
        }
        self.opening, self.closing = ([each] if isinstance(each, int) else each for each in (start, end))
        """The special tokens around a text, of which some tokenizers have none or several."""
        self.mask = mask
        self.ends_between = ends_between
        """How many end tokens part the two texts of a pair."""
        self.simplifies = simplifies
        """Whether traditional Chinese is read as simplified."""
        tokenizer: Any = Tokenizer.from_str(definition)
        # Either way nothing is padded or cut, and a "[SEP]" in a user's text is text.
        if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
            tokenizer.padding = tokenizer.truncation = None
            tokenizer = tokenizer.compile()
            self._encode_batch = partial(tokenizer.encode_batch, encode_special_tokens=True)
        else:
            tokenizer.no_padding()
            tokenizer.no_truncation()
            tokenizer.encode_special_tokens = True
            self._encode_batch = tokenizer.encode_batch_fast
        self._tokenizer = tokenizer
        self.keeps_ends = False

    @property
    def start(self) -> int:
        """The BERT family's [CLS]."""
        return self.opening[0]

    @property
    def end(self) -> int:
        """The BERT family's [SEP]."""
        return self.closing[0]

    @property
    def is_multilingual(self) -> bool:
        """Whether it has whole words of far apart languages, and not just their letters."""
        russian, arabic = self.encode(["информация", "معلومات"], 8)
        return russian != arabic and len(russian) + len(arabic) <= 5

    def keeping_ends(self) -> "Tokens":
        """The same tokenizer, but a long text loses its start."""
        other = copy(self)
        other.keeps_ends = True
        return other

    def cut(self, whole: Cuttable, limit: int) -> Cuttable:
        return whole[max(len(whole) - limit, 0) :] if self.keeps_ends else whole[:limit]

    def encode(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        """The first `limit` tokens of each text, with no special ones."""
        heads = [self.cut(text, limit * _MOST_CHARACTERS_A_TOKEN) for text in texts]
        if self.simplifies:
            heads = list(map(to_simplified, heads))
        encodings = self._encode_batch(heads, add_special_tokens=False)
        return [self.cut(encoding.ids, limit) for encoding in encodings]

    def head(self, text: str, limit: int) -> str:
        """As much of the text as its first `limit` tokens cover."""
        (ids,) = self.encode([text], limit + 1)
        if len(ids) <= limit:
            return text
        # tokenizers 1.0 gives no offsets, so search for the end.
        ends = range(min(len(text), limit * _MOST_CHARACTERS_A_TOKEN))
        return text[
            : bisect_left(ends, True, key=lambda end: self.encode([text[:end]], limit) == [ids[:limit]])
        ]

    def with_spans(self, text: str, limit: int) -> tuple[list[int], list[tuple[int, int]]]:
        """The first `limit` tokens, and the characters that each stands for.

        Only for training, whose extra installs a tokenizers before 1.0.
        """
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        return encoding.ids[:limit], encoding.offsets[:limit]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids))

    def encode_prompt(self, prompt: str) -> list[int]:
        first, *others = self.encode(prompt.split(MASK), len(prompt))
        for piece in others:
            first += piece if self.mask is None else [self.mask, *piece]
        return first

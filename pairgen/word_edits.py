"""New texts from old ones by small edits of their words: EDA, and swaps of neighbours."""

import re
import string
from pathlib import Path
from random import Random

from paircore.settings.schema import ProfileSettings
from pairgen.words import WordSplitter, has_chinese, normalise, read_list

_EDITED_SHARE = 0.1


class WordEditor:
    """Augments texts by swapping, deleting, replacing and inserting words."""

    def __init__(self, profiles: ProfileSettings, synonyms: Path | None, seed: int) -> None:
        self._splitter, self._random = WordSplitter(profiles), Random(seed)
        self._synonyms: dict[str, list[str]] = {}
        for line in read_list(synonyms, "classifiers.synonyms").splitlines():
            # Where a line has another separator, its spaces belong to its terms.
            terms = re.split(r"[,;\t、]" if re.search(r"[,;\t、]", line) else r"\s", line)
            terms = [term.strip() for term in terms if term.strip()]
            for term in terms:
                self._synonyms.setdefault(term, []).extend(other for other in terms if other != term)

    def eda(self, text: str) -> str:
        """One kind of edit, made to a tenth of the words. Two of the four kinds need synonyms."""
        words, random = self._splitter.cut(text), self._random
        keys = [normalise(word).strip(string.punctuation) for word in words]
        known = [at for at, key in enumerate(keys) if self._synonyms.get(key)]
        kind = random.choice(["swap", "delete", *(["replace", "insert"] if known else [])])
        count = _edits(words)
        if kind in ("replace", "insert"):
            for at in random.sample(known, min(count, len(known))):
                synonym = random.choice(self._synonyms[keys[at]])
                if kind == "replace":
                    words[at] = synonym
                else:
                    words.insert(random.randint(0, len(words)), synonym)
        elif len(words) > 1:
            for _ in range(count):
                one, other = random.sample(range(len(words)), 2)
                if kind == "swap":
                    words[one], words[other] = words[other], words[one]
                else:
                    del words[one]
        return _joined(words, text)

    def swap(self, text: str) -> str:
        words = self._splitter.cut(text)
        if len(words) > 1:
            for at in self._random.sample(range(len(words) - 1), _edits(words)):
                words[at], words[at + 1] = words[at + 1], words[at]
        return _joined(words, text)


def _edits(words: list[str]) -> int:
    return max(1, round(_EDITED_SHARE * len(words)))


def _joined(words: list[str], text: str) -> str:
    return ("" if has_chinese(text) else " ").join(words)

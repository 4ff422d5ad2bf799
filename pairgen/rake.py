"""RAKE: a text's key phrases, from that text alone."""

from collections import Counter
from functools import cache
from itertools import groupby

from paircore.settings.schema import ProfileSettings
from pairgen.words import WordSplitter, has_chinese

_MOST_CHARACTERS = 4000
_LONGEST_PHRASE = 5
"""In words. A longer run is a list without commas, and would win by its length alone."""


def key_phrases(text: str, count: int) -> list[str]:
    """The best first. A phrase is a run of words between punctuation and stop words."""
    splitter = _splitter()
    runs = groupby(splitter.pieces(text[:_MOST_CHARACTERS]), splitter.is_word)
    phrases = [tuple(words) for are_words, words in runs if are_words]
    phrases = [phrase for phrase in phrases if len(phrase) <= _LONGEST_PHRASE]
    frequency: Counter[str] = Counter()
    degree: Counter[str] = Counter()
    for phrase in phrases:
        for word in phrase:
            frequency[word] += 1
            degree[word] += len(phrase)
    best = sorted(dict.fromkeys(phrases), key=lambda own: -sum(degree[w] / frequency[w] for w in own))
    return [("" if all(map(has_chinese, phrase)) else " ").join(phrase) for phrase in best[:count]]


@cache
def _splitter() -> WordSplitter:
    # Without the user's word lists, which a model folder does not take with it.
    return WordSplitter(ProfileSettings())

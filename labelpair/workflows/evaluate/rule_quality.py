"""How good the labels' rules are on labelled rows, and which words would mend them."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from paircore.labels import Label, LabelSet, spelt_out
from paircore.metrics import ConfusionCounts, ratio
from paircore.records import Record
from paircore.settings.schema import ProfileSettings
from paircore.splits import group_numbers
from pairgen.keywords import weigh_words
from pairgen.rules.matcher import RuleMatcher
from pairgen.words import WordSplitter

_MOST_ROWS_READ = 2_000
_MOST_WORDS_TRIED = 3_000
_WORDS_A_RULE = 3
_MENDED_FOR_EACH_BROKEN = 2
_CONFIDENCE, _LEAST_PRECISION = 0.95, 0.5
_MOST_P_VALUE = 0.001


class RuleQuality:
    """What the labels' own rules, keywords and codes make of some labelled rows. They learn from none."""

    def __init__(self, given: LabelSet, records: Sequence[Record], *, multi_label: bool) -> None:
        self._labels, self._records, self._multi_label = given, records, multi_label
        self._matcher = RuleMatcher(given)
        self._matches = self._matcher.match(records)

    def baseline(self) -> ConfusionCounts:
        """The answers of the rules alone."""
        answers = (list(compress(self._labels.ids, own)) for own in self._matches.answers(self._multi_label))
        return ConfusionCounts.of(
            (spelt_out(record.labels, multi_label=self._multi_label) for record in self._records),
            (spelt_out(answer, multi_label=self._multi_label) for answer in answers),
        )

    def by_label(self) -> dict[str, dict[str, Any]]:
        """Where a label has no rule, its keywords are one, joined by OR."""
        matcher, matches = self._matcher, self._matches
        by_words = np.where(matcher.has_rule, matches.rule_in_text, matches.keywords_in_text > 0)
        has_words = matcher.has_rule | matcher.has_keywords
        truths = self._truths()
        # A copy of a row is no further support.
        firsts = np.unique(group_numbers(self._records), return_index=True)[1]
        rows = np.sort(np.random.default_rng(0).permutation(firsts)[:_MOST_ROWS_READ])
        words = _Words([self._records[row] for row in rows.tolist()])
        found: dict[str, dict[str, Any]] = {}
        for column in np.flatnonzero(has_words | matcher.has_codes).tolist():
            truth, matched = truths[:, column], by_words[:, column]
            own = found[self._labels.ids[column]] = {"support": int(truth.sum()), "rule": None, "codes": None}
            if has_words[column]:
                own["rule"] = _figures(matched, truth) | {
                    "add": words.to_add(matched[rows], truth[rows]),
                    "exclude": words.to_exclude(matched[rows], truth[rows]),
                }
            if matcher.has_codes[column]:
                own["codes"] = _figures(matches.any_code[:, column], truth)
        return found

    def _truths(self) -> np.ndarray:
        """A rule is right on a row that has its label, or one below it. Unknown labels have no column."""
        labels = self._labels
        truths = np.zeros((len(self._records), len(labels)), dtype=bool)
        for row, record in enumerate(self._records):
            paths = (each for label in record.labels or () for each in labels.path(label))
            truths[row, [labels.column[each] for each in paths if each in labels.column]] = True
        return truths


def _figures(matched: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """A share of no rows is `None`."""
    right, count, true = int((matched & truth).sum()), int(matched.sum()), int(truth.sum())
    return {
        "matches": count,
        "precision": ratio(right, count) if count else None,
        "recall": ratio(right, true) if true else None,
    }


class _Words:
    """The commonest words of some rows, and the rows that each would match in a rule."""

    def __init__(self, records: Sequence[Record]) -> None:
        splitter = WordSplitter(ProfileSettings())
        counts = Counter(word for record in records for word in weigh_words(record, splitter))
        common = [word for word, count in counts.most_common(_MOST_WORDS_TRIED) if count > 1]
        # Of words that do the same, the longer and more specific one is given.
        self._words = sorted(common, key=lambda word: -len(word))
        as_labels = LabelSet(Label(word, keywords=(word,)) for word in self._words)
        self._present = RuleMatcher(as_labels).match(records).keywords_in_text > 0

    def to_add(self, matched: np.ndarray, truth: np.ndarray) -> list[dict[str, Any]]:
        """A word in a few misses is mostly an accident, unless the label's other rows bear it out."""
        from scipy.stats import beta

        true, false = self._present[truth].sum(axis=0), self._present[~truth].sum(axis=0)

        def least_precision(words: np.ndarray, *_: object) -> np.ndarray:
            return beta.ppf(1 - _CONFIDENCE, true[words], false[words] + 1) - _LEAST_PRECISION

        return self._mending(~matched, truth, least_precision)

    def to_exclude(self, matched: np.ndarray, truth: np.ndarray) -> list[dict[str, Any]]:
        """By Fisher's exact test, among the rows that the rule matches."""
        from scipy.stats import hypergeom

        def significance(words: np.ndarray, present: np.ndarray, wrong: np.ndarray) -> np.ndarray:
            mended, changed = present[wrong][:, words].sum(axis=0), present[:, words].sum(axis=0)
            return _MOST_P_VALUE - hypergeom.sf(mended - 1, len(wrong), wrong.sum(), changed)

        return self._mending(matched, ~truth, significance)

    def _mending(
        self, changeable: np.ndarray, wrong: np.ndarray, margin: Callable[..., np.ndarray]
    ) -> list[dict[str, Any]]:
        """Words that single out the `wrong` rows among the `changeable` ones, by their `margin` above 0."""
        present, wrong = self._present[changeable], wrong[changeable]
        found: list[dict[str, Any]] = []
        while len(found) < _WORDS_A_RULE:
            mended, broken = present[wrong].sum(axis=0), present[~wrong].sum(axis=0)
            tried = np.flatnonzero(mended >= _MENDED_FOR_EACH_BROKEN * np.maximum(broken, 1))
            if not len(tried) or (margins := margin(tried, present, wrong)).max() < 0:
                break
            best = tried[margins.argmax()]
            found.append({"word": self._words[best], "mends": int(mended[best]), "breaks": int(broken[best])})
            present, wrong = present[~present[:, best]], wrong[~present[:, best]]
        return found

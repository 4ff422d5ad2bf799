"""What a user is really given: some rows are declined for a precision, and some get only a parent."""

from collections import Counter
from typing import Any

from paircore.labels import LabelSet
from paircore.metrics import ratio
from paircore.predictions import Prediction
from paircore.records import Record


class GivenAnswers:
    def __init__(self, labels: LabelSet) -> None:
        self._labels = labels
        self._totals: Counter[str] = Counter()

    def add(self, record: Record, given: Prediction, best_guess: Prediction) -> None:
        """A parent is right if a true label lies below it."""
        totals, truth = self._totals, record.labels or ()
        above_truth = {ancestor for label in truth for ancestor in self._labels.path(label)}
        parents = (self._labels.branches.keys() & given.labels) - set(best_guess.labels)
        totals["rows"] += 1
        totals["answered"] += not given.review
        totals["no_fit"] += given.doubt == "no_fit"
        totals["labels"] += len(given.labels)
        totals["right"] += sum(
            label in (above_truth if label in parents else truth) for label in given.labels
        )
        totals["rows_with_parents"] += bool(parents)
        totals["parents"] += len(parents)
        totals["right_parents"] += len(above_truth & parents)

    def at_precision(self) -> dict[str, Any]:
        return {
            "precision": self._precision("right", "labels"),
            "coverage": self._share("answered"),
            "share_no_fit": self._share("no_fit"),
        }

    def of_parents(self) -> dict[str, Any]:
        return {
            "share": self._share("rows_with_parents"),
            "precision": self._precision("right_parents", "parents"),
        }

    def _share(self, key: str) -> float:
        return ratio(self._totals[key], self._totals["rows"])

    def _precision(self, right: str, given: str) -> float | None:
        return self._totals[right] / self._totals[given] if self._totals[given] else None

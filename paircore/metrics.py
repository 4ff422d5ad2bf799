"""Counting right and wrong answers, a chunk of rows at a time."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from statistics import fmean


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


@dataclass
class Tally:
    rows: int = 0
    exact: int = 0
    true: Counter[str] = field(default_factory=Counter)
    answered: Counter[str] = field(default_factory=Counter)
    right: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, truths: Iterable[Collection[str]], answers: Iterable[Collection[str]]) -> "Tally":
        tally = cls()
        for truth, answer in zip(truths, answers, strict=True):
            tally.add(truth, answer)
        return tally

    def add(self, truth: Collection[str], answer: Collection[str]) -> None:
        self.rows += 1
        self.exact += set(truth) == set(answer)
        self.true.update(truth)
        self.answered.update(answer)
        self.right.update(set(truth) & set(answer))

    def of_label(self, label: str) -> dict[str, float]:
        right, true, answered = self.right[label], self.true[label], self.answered[label]
        return {
            "precision": ratio(right, answered),
            "recall": ratio(right, true),
            "f1": ratio(2 * right, true + answered),
            "support": true,
            "answered": answered,
        }

    def f1_scores(self, labels: Iterable[str]) -> dict[str, float]:
        """As in scikit-learn, the macro mean leaves out labels that are in no truth and no answer."""
        met = [label for label in labels if self.true[label] or self.answered[label]]
        probabilities = sum(self.true[label] + self.answered[label] for label in met)
        return {
            "micro_f1": ratio(2 * sum(self.right[label] for label in met), probabilities),
            "macro_f1": fmean(self.of_label(label)["f1"] for label in met) if met else 0.0,
        }

    def summary(self) -> dict[str, float]:
        """Accuracy is the share of rows whose whole answer is right."""
        return {"accuracy": ratio(self.exact, self.rows), **self.f1_scores(self.true | self.answered)}

"""Looking for wrong labels in a training set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from labelpair.workflows.intake import Sources, take_in
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings import Settings
from paircore.splits import text_key
from recall.doubts import Doubts, find_doubts
from recall.look_alikes import LookAlikes, find_look_alikes
from recall.scorer import Lessons
from rerank.material import Material
from rerank.training import cascade_trainer

_TEXT_CHARACTERS, _EXAMPLE_CHARACTERS = 1_000, 200
_MOST_CONFLICTS_A_ROW = 10

Conflict = dict[frozenset[str], list[int]]
"""The rows that have one text, by their labels."""


@dataclass(frozen=True)
class Audit:
    material: Material
    multi_label: bool
    doubts: Doubts
    conflicts: list[Conflict]
    look_alikes: list[LookAlikes]

    def rows(self) -> Iterator[dict[str, Any]]:
        """Every row with its evidence, most doubtful first."""
        records, ids, doubts = self.material.records, self.material.labels.ids, self.doubts
        conflict_of = {row: each for each in self.conflicts for rows in each.values() for row in rows}
        alike: dict[str, list[str]] = {}
        for pair in self.look_alikes:
            alike.setdefault(ids[pair.first], []).append(ids[pair.second])
            alike.setdefault(ids[pair.second], []).append(ids[pair.first])
        for rank, row in enumerate(doubts.ranking.tolist(), 1):
            labels = records[row].labels or ()
            likelier, likelier_chance = self._likelier(row)
            rivals = (rows for own, rows in conflict_of.get(row, {}).items() if own != frozenset(labels))
            findings = {
                "probably wrong" if doubts.probably_wrong[row] else "suspect": doubts.suspects[row],
                "conflict": row in conflict_of,
                "only example": doubts.alone[row],
            }
            yield {
                "rank": rank,
                "id": records[row].id,
                "findings": [name for name, found in findings.items() if found],
                "labels": labels,
                "chance": _rounded(doubts.support[row]),
                "likelier_labels": likelier,
                "likelier_chance": likelier_chance,
                **({"doubted_label": ids[doubts.disputed[row]]} if self.multi_label else {}),
                "text": _start_of(records[row].text, _TEXT_CHARACTERS),
                **self._example("example_for", doubts.example_for[row]),
                **self._example("example_against", doubts.example_against[row] if likelier_chance else -1),
                "conflicts_with": [
                    records[other].id
                    for other in islice((other for rows in rivals for other in rows), _MOST_CONFLICTS_A_ROW)
                ],
                "look_alike_labels": list(dict.fromkeys(x for label in labels for x in alike.get(label, ()))),
            }

    def summary(self) -> dict[str, Any]:
        records, ids, ranking = self.material.records, self.material.labels.ids, self.doubts.ranking
        return {
            "rows": len(records),
            "probably_wrong": [records[row].id for row in ranking[self.doubts.probably_wrong[ranking]]],
            "suspects": [records[row].id for row in ranking[self.doubts.suspects[ranking]]],
            "conflicts": [
                {
                    "text": _start_of(records[next(iter(each.values()))[0]].text, _EXAMPLE_CHARACTERS),
                    "versions": [
                        {"labels": sorted(labels), "ids": [records[row].id for row in rows]}
                        for labels, rows in each.items()
                    ],
                }
                for each in self.conflicts
            ],
            "look_alikes": [
                {
                    "labels": [ids[pair.first], ids[pair.second]],
                    "rows": pair.rows,
                    "mixed_up": pair.mixed_up,
                    "together": pair.together,
                    "separation": pair.separation,
                }
                for pair in self.look_alikes
            ],
        }

    def _likelier(self, row: int) -> tuple[tuple[str, ...] | None, float | None]:
        """A likelier answer than the row's own, if there is one, and its chance."""
        ids, doubts = self.material.labels.ids, self.doubts
        chances, disputed, support = doubts.chances[row], doubts.disputed[row], doubts.support[row]
        if self.multi_label:
            labels, chance = [ids[column] for column in np.flatnonzero(chances > 0.5)], 1 - support
        else:
            labels, chance = [ids[disputed]], chances[disputed]
        return (tuple(labels), _rounded(chance)) if chance > support else (None, None)

    def _example(self, name: str, row: int) -> dict[str, str | None]:
        if row < 0:
            return {f"{name}_id": None, name: None}
        record = self.material.records[row]
        return {f"{name}_id": record.id, name: _start_of(record.text, _EXAMPLE_CHARACTERS)}


def audit_labels(sources: Sources, settings: Settings, device: str, progress: Progress) -> Audit:
    no_reranker = settings.rerank.model_copy(update={"enabled": False})
    material, settings = take_in(sources, settings.model_copy(update={"rerank": no_reranker}), progress)
    multi_label = settings.task == "multi"
    lessons = Lessons.gather(material.records, material.labels, multi_label=multi_label)
    with cascade_trainer(material, settings, device, progress, portable=False) as trainer:
        encoded = trainer.bench.features(lessons.records, progress) if trainer.bench else None
    with progress.step("Checking each row against the others"):
        doubts = find_doubts(lessons, encoded, settings)
        targets = lessons.targets[: lessons.labelled]
        look_alikes = find_look_alikes(doubts.chances, targets, multi_label=multi_label)
    if doubts.alone.any():
        progress.warn(
            f"{doubts.alone.sum():,} of the rows are their label's only example, which no other row can "
            "bear out. They may rank high though they are right."
        )
    return Audit(material, multi_label, doubts, _conflicts(material.records), look_alikes)


def _conflicts(records: Sequence[Record]) -> list[Conflict]:
    by_text: dict[str, Conflict] = {}
    for row, record in enumerate(records):
        by_text.setdefault(text_key(record.text), {}).setdefault(frozenset(record.labels or ()), []).append(
            row
        )
    return [each for each in by_text.values() if len(each) > 1]


def _rounded(chance: float) -> float:
    return float(f"{chance:.3g}")


def _start_of(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[:characters] + "…"

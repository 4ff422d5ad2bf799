"""Methods that need English, on Banking77 at 5 rows a label. They are scored on other rows of train.csv."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.screening import against, kept, read_rows
from benchmarks.shelf import shelved_trainer
from labelpair.workflows.intake import Sources
from paircore.files.columns import Columns
from paircore.files.reading import read_records
from paircore.method_settings import ClassifierSettings
from paircore.progress import SILENT
from paircore.records import Record
from recall.model import assemble_recall, fit_scorers
from rerank.material import Material

if TYPE_CHECKING:
    from rerank.workbench import Workbench

_ROWS_SCORED = 3000
_BUDGET: dict[str, Any] = {"tuned_layers": 3, "max_steps": 100}
"""About what `best` has at this size. Copies bring no further steps."""
CLASSIFIERS: dict[str, dict[str, Any]] = {
    "prototype": {"head": "prototype"},
    "linear": {},
    "back-translation": {
        "head": "prototype",
        "augment": ["back-translation"],
        "augment_rows": "all",
        "translators": ["google/flan-t5-base"] * 2,
        "translator_prompts": ["Translate to German:", "Translate to English:"],
    },
}


def banking77(data: Path, work: Path) -> Figures:
    """`alone` is against the prototype head, and `fused` against recall with the views of `best`."""
    sources, scored = Sources(data / "banking77/train_5.csv", Columns()), _other_rows(data / "banking77")
    with shelved_trainer(sources, "best", work / "shelf/banking77-5") as (trainer, material):
        bench, settings, lessons = trainer.bench, trainer.settings, material.lessons(trainer.settings)
        assert bench
        scorers, held_out = fit_scorers(lessons, bench.features(lessons.records, SILENT, 0), settings)
        features = bench.features(scored, SILENT, 0)
        evidence = np.dstack([scorer.score(scored, features) for scorer in scorers])
        found = {
            name: (np.split(scores, [lessons.labelled]), seconds)
            for name, (scores, seconds) in _tuned(bench, material, scored, work)
        }

    def recalled(*further: list[np.ndarray]) -> np.ndarray:
        own_rows, others = map(np.dstack, zip((held_out, evidence), *further, strict=True))
        return assemble_recall(scorers, own_rows, lessons, settings).fusion.chances(others)

    lead, without = partial(against, scored, material.labels), recalled()
    (_, prototype), _ = found["prototype"]
    return {"none": lead(without, without)} | {
        name: {
            "alone": lead(prototype, own[1]),
            "fused": lead(without, recalled(own)),
            "core_seconds": seconds,
        }
        for name, (own, seconds) in found.items()
    }


def _tuned(
    bench: "Workbench", material: Material, scored: list[Record], work: Path
) -> Iterator[tuple[str, tuple[np.ndarray, float]]]:
    """The training rows' held-out evidence, stacked on the `scored` rows', and the seconds for both."""
    from rerank.classifier_training import ClassifierTrainer

    def evidence(trainer: ClassifierTrainer) -> np.ndarray:
        tops, held_out = trainer.fit(material, None, None, SILENT)
        return np.vstack([held_out, trainer.evidence(tops, scored, material)])

    stems: dict[int, Any] = {}
    for name, own in CLASSIFIERS.items():
        trainer = ClassifierTrainer(bench, ClassifierSettings(**_BUDGET | own), material.records)
        trainer.stem = stems.setdefault(trainer.stem.layers, trainer.stem)
        prepare = partial(read_rows, trainer, [*material.records, *scored])
        yield name, kept(work / f"methods/english-{name}.npz", partial(evidence, trainer), prepare)


def _other_rows(folder: Path) -> list[Record]:
    """Shortest first, so that little of a batch is padding."""
    trained_on = {record.text for rows in (5, 10) for record in read_records(folder / f"train_{rows}.csv")}
    others = [record for record in read_records(folder / "train.csv") if record.text not in trained_on]
    drawn = np.random.default_rng(0).permutation(len(others))[:_ROWS_SCORED]
    return sorted((others[row] for row in drawn), key=lambda record: len(record.text))

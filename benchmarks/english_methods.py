"""Methods that need English, on Banking77 at 5 rows a label. They are scored on other rows of train.csv."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.screening import against, kept
from benchmarks.shelf import shelved_trainer
from labelpair.workflows.intake import Sources
from paircore.files.columns import Columns
from paircore.files.reading import read_records
from paircore.method_settings import ClassifierSettings
from paircore.progress import SILENT
from paircore.records import Record
from recall.model import assemble_recall, fit_scorers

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
    from rerank.classifier_training import ClassifierTrainer

    sources, scored = Sources(data / "banking77/train_5.csv", Columns()), _other_rows(data / "banking77")
    with shelved_trainer(sources, "best", work / "shelf/banking77-5") as (trainer, material):
        bench, settings, lessons = trainer.bench, trainer.settings, material.lessons(trainer.settings)
        assert bench
        features = bench.features([*material.records, *scored], SILENT, 0)
        scorers, held_out = fit_scorers(lessons, bench.features(lessons.records, SILENT, 0), settings)
        assert features is not None
        evidence = np.dstack([each.score(scored, features[lessons.labelled :]) for each in scorers])
        stems: dict[int, Any] = {}

        def tuned(own: dict[str, Any]) -> np.ndarray:
            """The training rows' held-out evidence, and then the other rows'."""
            classifier = ClassifierTrainer(bench, ClassifierSettings(**_BUDGET | own), material.records)
            classifier.stem = stems.setdefault(classifier.stem.layers, classifier.stem)
            tops, own_rows = classifier.fit(material, None, None, SILENT)
            return np.vstack([own_rows, classifier.evidence(tops, scored, material)])

        found = {
            name: np.split(
                kept(work / f"methods/english-{name}.npz", partial(tuned, own))[0], [lessons.labelled]
            )
            for name, own in CLASSIFIERS.items()
        }

    def recalled(*further: list[np.ndarray]) -> np.ndarray:
        own_rows, others = map(np.dstack, zip((held_out, evidence), *further, strict=True))
        return assemble_recall(scorers, own_rows, lessons, settings).fusion.chances(others)

    lead, without = partial(against, scored, material.labels), recalled()
    return {"none": lead(without, without)} | {
        name: {"alone": lead(found["prototype"][1], own[1]), "fused": lead(without, recalled(own))}
        for name, own in found.items()
    }


def _other_rows(folder: Path) -> list[Record]:
    """Shortest first, so that little of a batch is padding."""
    trained_on = {record.text for rows in (5, 10) for record in read_records(folder / f"train_{rows}.csv")}
    others = [record for record in read_records(folder / "train.csv") if record.text not in trained_on]
    drawn = np.random.default_rng(0).permutation(len(others))[:_ROWS_SCORED]
    return sorted((others[row] for row in drawn), key=lambda record: len(record.text))

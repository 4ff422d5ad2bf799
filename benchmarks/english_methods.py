"""Methods that need English, on Banking77 at 5 rows a label. They are scored on other rows of train.csv."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.cached_features import cached_trainer
from benchmarks.screening import against, kept, read_rows
from labelpair.workflows.loading.training_data import Sources
from labelpair_recall.model import assemble_recall, fit_scorers
from paircascade.training.data import TrainingData
from paircore.io.columns.options import Columns
from paircore.io.read.records import read_records
from paircore.progress import SILENT
from paircore.records import Record
from paircore.settings.methods import ClassifierSettings

if TYPE_CHECKING:
    from paircascade.training.feature_extractor import FeatureExtractor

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
    with cached_trainer(sources, "best", work / "features/banking77-5") as (trainer, training_data):
        extractor, settings, training_set = (
            trainer.extractor,
            trainer.settings,
            training_data.training_set(trainer.settings),
        )
        assert extractor
        scorers, held_out = fit_scorers(
            training_set, extractor.features(training_set.records, SILENT, 0), settings
        )
        features = extractor.features(scored, SILENT, 0)
        scorer_scores = np.dstack([scorer.score(scored, features) for scorer in scorers])
        found = {
            name: (np.split(scores, [training_set.labelled]), seconds)
            for name, (scores, seconds) in _tuned(extractor, training_data, scored, work)
        }

    def recalled(*further: list[np.ndarray]) -> np.ndarray:
        own_rows, others = map(np.dstack, zip((held_out, scorer_scores), *further, strict=True))
        return assemble_recall(scorers, own_rows, training_set, settings).fusion.probabilities(others)

    lead, without = partial(against, scored, training_data.labels), recalled()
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
    extractor: "FeatureExtractor", training_data: TrainingData, scored: list[Record], work: Path
) -> Iterator[tuple[str, tuple[np.ndarray, float]]]:
    """The training rows' held-out evidence, stacked on the `scored` rows', and the seconds for both."""
    from paircascade.training.classifiers import ClassifierTrainer

    def scorer_scores(trainer: ClassifierTrainer) -> np.ndarray:
        models, held_out = trainer.fit(training_data, None, None, SILENT)
        return np.vstack([held_out, trainer.scores(models, scored, training_data)])

    shared_layers: dict[int, Any] = {}
    for name, own in CLASSIFIERS.items():
        trainer = ClassifierTrainer(extractor, ClassifierSettings(**_BUDGET | own), training_data.records)
        trainer.frozen_layers = shared_layers.setdefault(trainer.frozen_layers.count, trainer.frozen_layers)
        prepare = partial(read_rows, trainer, [*training_data.records, *scored])
        yield name, kept(work / f"methods/english-{name}.npz", partial(scorer_scores, trainer), prepare)


def _other_rows(folder: Path) -> list[Record]:
    """Shortest first, so that little of a batch is padding."""
    trained_on = {record.text for rows in (5, 10) for record in read_records(folder / f"train_{rows}.csv")}
    others = [record for record in read_records(folder / "train.csv") if record.text not in trained_on]
    drawn = np.random.default_rng(0).permutation(len(others))[:_ROWS_SCORED]
    return sorted((others[row] for row in drawn), key=lambda record: len(record.text))

"""Whether `--precision` holds in the ways that people work, over many draws of the tagged rows."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.cached_features import NO_RERANKER, cached_trainer
from labelpair.workflows.cv.cross_validation import fold_model
from labelpair.workflows.loading.training_data import Sources, load_training_data
from labelpair_recall.active_learning.batches import mixed_batch, random_batch
from labelpair_recall.active_learning.diversity import embed_texts
from labelpair_recall.active_learning.selection import EncodedPool, Learner
from paircascade.abstention.precision import ThresholdFitter
from paircascade.storage.load import load_cascade
from paircascade.training.data import TrainingData
from paircascade.training.recall_stage import checked_stage, fit_recall_stage
from paircascade.training.trainer import CascadeTrainer
from paircore.io.columns.options import Columns
from paircore.io.read.records import read_records
from paircore.labels import NONE_FITS
from paircore.metrics import CalibrationCurve
from paircore.progress import SILENT
from paircore.records import Preprocessing, Record
from paircore.settings.loading import Config, load_settings

DRAWS = {"fast": 20, "balanced": 3}
_TARGETS = (0.8, 0.9)
_TOLERANCE = 0.02
_ROUNDS = (50, 55)

Outcome = dict[str, float]


@dataclass(frozen=True)
class Simulation:
    """Trains and tests many times with one trainer, so that each text is encoded once."""

    trainer: CascadeTrainer
    sources: Sources
    """The label table and the pool, if there are any."""

    def data(self, tagged: Sequence[Record], dev: Sequence[Record] = ()) -> TrainingData:
        sources = replace(self.sources, data=list(tagged), dev=list(dev) or None)
        return load_training_data(sources, load_settings(preset=self.trainer.settings.preset), SILENT)[0]

    def outcome(
        self, tested: Sequence[Record], tagged: Sequence[Record], dev: Sequence[Record] = ()
    ) -> Outcome:
        with fold_model(self.trainer, self.data(tagged, dev)) as model:
            cascade = replace(load_cascade(model, "cpu", bulk=True), hierarchy=False)
            fitter = ThresholdFitter.read(model, cascade)
            aimed = [fitter.for_precision(cascade, target, "auto") for target in _TARGETS]
            full = fitter.with_review_flags(cascade).score(tested, "auto", every_stage=True)
        plain, *others = (
            list(each.predictions(tested, each.gated(full, "auto"))) for each in (cascade, *aimed)
        )
        truths, curve = [list(record.labels or ()) for record in tested], CalibrationCurve()
        for each, truth in zip(plain, truths, strict=True):
            if each.candidates:
                curve.add(each.candidates[0].score, each.labels == truth)
        accuracy = fmean(each.labels == truth for each, truth in zip(plain, truths, strict=True))
        outcome = {"accuracy": accuracy, "calibration_error": curve.error()}
        for target, predictions in zip(_TARGETS, others, strict=True):
            right = [
                each.labels == truth
                for each, truth in zip(predictions, truths, strict=True)
                if not each.review
            ]
            outcome[f"held_{target}"] = not right or fmean(right) >= target - _TOLERANCE
            outcome[f"answered_{target}"] = len(right) / len(tested)
            outcome[f"precision_{target}"] = fmean(right) if right else np.nan
        return outcome

    def suggested(self, open_rows: Sequence[Record], seed: int) -> list[Record]:
        """Two rounds of `suggest` among rows whose tags are known."""
        tagged: list[Record] = []
        extractor, settings = self.trainer.extractor, self.trainer.settings
        preprocessing = Preprocessing(assignee=False, condensed=bool(settings.encoder.titles_first))
        for count in _ROUNDS:
            records = preprocessing(_without(open_rows, tagged))
            both = [*preprocessing(tagged), *records]
            encoded = extractor.features(both, SILENT, 0) if extractor else None
            embeddings, known, learner = embed_texts(both, encoded, seed), len(tagged), None
            if tagged:
                data = self.data(tagged).preprocessed(preprocessing)
                stage = fit_recall_stage(data, np.zeros(known, bool), settings, extractor, SILENT)
                recall = checked_stage(stage, data, settings, extractor, SILENT).recall
                learner = Learner(recall, data.labels.targets(tagged), embeddings[:known])
            pool = EncodedPool(records, None if encoded is None else encoded[known:], embeddings[known:])
            batch = mixed_batch(pool, learner, count, "least-confidence", seed).records
            tagged += [record.with_assignee() for record in batch]
        return tagged


def aviation(data: Path, work: Path, preset: str) -> Figures:
    """Tags are drawn from dev.csv, the export is the pool, and random.csv is tested."""
    export = list(read_records(data / "exports/patsnap.XLSX", Columns(language="zh"), labels="ignore"))
    known, tested, picked = (
        tagged_rows(export, data / f"aviation/{name}.csv") for name in ("dev", "random", "picked")
    )
    sources = Sources(known, Columns(), data / "aviation/technologies-flat.csv", unlabeled=export)
    with simulating(sources, preset, work / "features-aviation") as simulation:

        def draw(seed: int) -> dict[str, Outcome]:
            suggested = simulation.suggested(known, seed)
            checking = random_batch(_without(known, suggested), 100, seed)
            order = np.random.default_rng(seed).permutation(len(known))
            return {
                "150 random tags": simulation.outcome(tested, [known[row] for row in order[:150]]),
                "two rounds of suggest": simulation.outcome(tested, suggested),
                "and 100 random rows": simulation.outcome(tested, suggested, checking),
            }

        return over_draws(draw, DRAWS[preset]) | {"picked.csv, unmarked": simulation.outcome(tested, picked)}


def copies(data: Path, work: Path, preset: str) -> Figures:
    """658 patents with and without 200 copies that end in one more full stop, tested on the other 300.

    There is no reranker, in which held-out rows see no gain on these labels.
    """
    patents = list(read_records(data / "patents/train.json"))
    with simulating(
        Sources(patents, Columns()), preset, work / "features-patents", NO_RERANKER
    ) as simulation:

        def draw(seed: int) -> dict[str, Outcome]:
            rows = [patents[row] for row in np.random.default_rng(seed).permutation(len(patents))]
            tagged, tested = rows[:658], rows[658:]
            twins = [
                replace(
                    each, id=f"{each.id}B", fields=each.fields | {"abstract": each.fields["abstract"] + "。"}
                )
                for each in tagged[:200]
            ]
            return {
                "with copies": simulation.outcome(tested, tagged + twins),
                "without": simulation.outcome(tested, tagged),
            }

        return over_draws(draw, DRAWS[preset])


def tagged_rows(export: Sequence[Record], tags: Path) -> list[Record]:
    by_id = {record.id: record for record in export}
    with tags.open(encoding="utf-8-sig") as file:
        return [
            replace(by_id[row["id"]], labels=() if row["technology"] == NONE_FITS else (row["technology"],))
            for row in csv.DictReader(file)
        ]


@contextmanager
def simulating(
    sources: Sources, preset: str, cache: Path, config: Config | None = None
) -> Iterator[Simulation]:
    if preset == "fast":
        settings = load_training_data(sources, load_settings(preset=preset), SILENT)[1]
        yield Simulation(CascadeTrainer(settings, None, SILENT), sources)
        return
    with cached_trainer(sources, preset, cache, config) as (trainer, _):
        yield Simulation(trainer, sources)


def over_draws(draw: Callable[[int], dict[str, Outcome]], count: int) -> Figures:
    """Each figure's mean. That of a precision is over the draws that answer something."""
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(count):
        for workflow, outcome in draw(seed).items():
            for name, value in outcome.items():
                values[workflow][name] += [] if np.isnan(value) else [value]
    return {
        workflow: {name: fmean(each) for name, each in own.items() if each}
        for workflow, own in values.items()
    }


def _without(records: Sequence[Record], others: Sequence[Record]) -> list[Record]:
    taken = {record.id for record in others}
    return [record for record in records if record.id not in taken]

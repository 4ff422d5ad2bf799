"""Views and fine-tuning methods on the patents, screened on recall alone and on cached lower layers."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy import Figures
from labelpair.workflows.intake import Sources, take_in
from paircore.atomic import atomic_file
from paircore.bootstrap import paired_intervals
from paircore.config import load_settings
from paircore.files.columns import Columns
from paircore.method_settings import ClassifierSettings
from paircore.metrics import Tally
from paircore.progress import SILENT
from paircore.settings import Settings
from recall.model import assemble_recall, fit_scorers
from rerank.material import Material
from rerank.training import cascade_trainer

VIEWS: dict[str, dict[str, Any]] = {
    "effect": {"template": "{effect} {body}"},
    "phrases": {"template": "{title}。{phrases}。{abstract}"},
    "windows": {"windows": 2},
    "title": {"template": "{title}"},
    "sentence-encoder": {"backbone": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"},
}
CLASSIFIERS: dict[str, dict[str, Any]] = {
    "linear": {},
    "class-weights": {"class_weights": True},
    **{head: {"head": head} for head in ("pet", "kpt", "cnn", "bilstm")},
    "focal": {"focal": 2},
    "ghm": {"ghm": True},
    "smoothing": {"smoothing": 0.1},
    "r-drop": {"r_drop": 1},
    "multi-sample-dropout": {"multi_sample_dropout": True},
    "fgm": {"fgm": 1},
    "mixup": {"mixup": 0.25},
    "memory-bank": {"memory_bank": 1},
    "lfme": {"lfme": True},
}
_STEPS = 120


class _Screen:
    """Every row is scored without itself: by ridge's exact leave-one-out, and by a classifier's folds."""

    def __init__(self, data: Path, work: Path) -> None:
        self._sources, self._folder = Sources(data / "patents/train.json", Columns()), work / "methods"
        self.material, self.settings = self.take_in({})
        self.lessons = self.material.lessons(self.settings)

    def take_in(self, config: dict[str, Any]) -> tuple[Material, Settings]:
        return take_in(self._sources, load_settings({"rerank": {"enabled": False}, **config}), SILENT)

    @contextmanager
    def bench(self, config: dict[str, Any]) -> Iterator[Any]:
        with cascade_trainer(*self.take_in(config), "auto", SILENT, portable=False) as trainer:
            yield trainer.bench

    def kept(self, name: str, make: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
        """What `make` gives, and its seconds."""
        if not (path := self._folder / f"{name}.npz").exists():
            started, values = time.process_time(), make()
            with atomic_file(path) as draft:
                np.savez(draft, values=values, seconds=time.process_time() - started)
        with np.load(path) as stored:
            return stored["values"], float(stored["seconds"])

    def features(self, name: str, view: dict[str, Any]) -> tuple[np.ndarray, float]:
        def read() -> np.ndarray:
            with self.bench({"views": [view]}) as bench:
                return np.asarray(bench.views[0].features(self.lessons.records, SILENT, name))

        return self.kept(f"view-{name}", read)

    def recalled(self, features: np.ndarray, *further: np.ndarray) -> np.ndarray:
        scorers, evidence = fit_scorers(self.lessons, features, self.settings)
        evidence = np.dstack([evidence, *further])
        return assemble_recall(scorers, evidence, self.lessons, self.settings).fusion.chances(evidence)

    def against(self, baseline: np.ndarray, scores: np.ndarray) -> Figures:
        truths, ids = [row.labels or () for row in self.material.records], self.material.labels.ids
        before, after = ([[ids[at]] for at in each.argmax(axis=1)] for each in (baseline, scores))
        tally = Tally()
        for truth, answer in zip(truths, after, strict=True):
            tally.add(truth, answer)
        intervals = paired_intervals(truths, before, after, self.lessons.groups[: len(truths)])
        return tally.summary() | {"macro_f1_difference": intervals["macro_f1"]}


def views(data: Path, work: Path) -> Figures:
    screen = _Screen(data, work)
    plain, _ = screen.features("plain", {})
    baseline = screen.recalled(plain)
    figures = {"none": screen.against(baseline, baseline)}
    for name, view in VIEWS.items():
        own, seconds = screen.features(name, view)
        recalled = screen.recalled(np.hstack([plain, own]))
        figures[name] = screen.against(baseline, recalled) | {"core_seconds": seconds}
    return figures


def classifiers(data: Path, work: Path) -> Figures:
    """`alone` is against the linear head, and `fused` against recall without a classifier."""
    from rerank.classifier_training import ClassifierTrainer

    screen, figures = _Screen(data, work), {}
    plain, _ = screen.features("plain", {})
    with screen.bench({}) as bench:
        stem, scores = None, {}
        for name, own in CLASSIFIERS.items():
            parsed = ClassifierSettings(max_steps=_STEPS, **own)
            trainer = ClassifierTrainer(bench, parsed, screen.material.records)
            trainer.stem = stem = stem or trainer.stem
            scores[name], seconds = screen.kept(
                f"classifier-{name}", partial(_held_out, trainer, screen.material)
            )
            figures[name] = {
                "alone": screen.against(scores["linear"], scores[name]),
                "fused": screen.against(screen.recalled(plain), screen.recalled(plain, scores[name])),
                "core_seconds": seconds,
            }
    return figures


def _held_out(trainer: Any, material: Material) -> np.ndarray:
    return np.asarray(trainer.fit(material, None, None, SILENT)[1])

"""Views and fine-tuning methods on the patents, screened on recall alone and on cached lower layers."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.screening import against, kept, read_rows
from labelpair.workflows.cv.cross_validation import make_folds, without_rows
from labelpair.workflows.loading.training_data import Sources, load_training_data
from labelpair_recall.model import assemble_recall, fit_scorers
from paircascade.training.data import TrainingData
from paircascade.training.trainer import cascade_trainer
from paircore.io.columns.options import Columns
from paircore.progress import SILENT
from paircore.settings.loading import load_settings
from paircore.settings.methods import ClassifierSettings
from paircore.settings.schema import Settings

_SENTENCE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
VIEWS: dict[str, dict[str, Any]] = {
    "effect": {"template": "{effect} {body}"},
    "phrases": {"template": "{title}。{phrases}。{abstract}"},
    "windows": {"windows": 2},
    "whole": {"max_tokens": 512},
    "title": {"template": "{title}"},
    "sentence-encoder": {"backbone": _SENTENCE_ENCODER},
}
_OUTER_FOLDS = 3
_BRIEF = {"max_steps": 120, "max_tokens": 64}
_TITLES: dict[str, Any] = {"max_steps": 120, "template": "{title}"}
CLASSIFIERS: list[tuple[dict[str, Any], dict[str, dict[str, Any]]]] = [
    (
        _BRIEF,
        {
            "linear": {},
            "class-weights": {"class_weights": True},
            **{head: {"head": head} for head in ("pet", "kpt")},
            "focal": {"focal": True},
            "ghm": {"ghm": True},
            "smoothing": {"smoothing": True},
            "r-drop": {"r_drop": True},
            "multi-sample-dropout": {"multi_sample_dropout": True},
            "fgm": {"fgm": True},
            "mixup": {"mixup": True},
            "memory-bank": {"memory_bank": True},
            "lfme": {"lfme": True},
            "another-backbone": {"backbone": _SENTENCE_ENCODER},
        },
    ),
    (
        _TITLES,
        {
            "titles": {},
            **{head: {"head": head} for head in ("prototype", "cnn", "bilstm")},
            **{way: {"augment": [way]} for way in ("eda", "swap", "cbert")},
            "p-tuning": {"p_tuning": True},
        },
    ),
    (_TITLES | {"max_steps": 40, "tuned_layers": 2}, {"two-layers": {}, "layer-decay": {"layer_decay": 0.5}}),
]
"""A budget, and the methods that have it. The first of them is the others' baseline."""


class _Screen:
    """Every row is scored without itself: by ridge's exact leave-one-out, and by a classifier's folds."""

    def __init__(self, data: Path, work: Path, file: str = "train.json") -> None:
        self._sources, self.folder = Sources(data / "patents" / file, Columns()), work / "methods"
        self.training_data, self.settings = self.load_training_data({})
        self.training_set = self.training_data.training_set(self.settings)

    def load_training_data(self, config: dict[str, Any]) -> tuple[TrainingData, Settings]:
        return load_training_data(
            self._sources, load_settings({"rerank": {"enabled": False}, **config}), SILENT
        )

    @contextmanager
    def extractor(self, config: dict[str, Any]) -> Iterator[Any]:
        with cascade_trainer(*self.load_training_data(config), "auto", SILENT, portable=False) as trainer:
            yield trainer.extractor

    def features(self, name: str, view: dict[str, Any]) -> tuple[np.ndarray, float]:
        def read() -> np.ndarray:
            with self.extractor({"views": [view]}) as extractor:
                return np.asarray(extractor.caches[1][1].features(self.training_set.records, SILENT, name))

        return kept(self.folder / f"view-{name}.npz", read)

    def recalled(self, features: np.ndarray, *further: np.ndarray) -> np.ndarray:
        scorers, scores = fit_scorers(self.training_set, features, self.settings)
        scores = np.dstack([scores, *further])
        return assemble_recall(scorers, scores, self.training_set, self.settings).fusion.probabilities(scores)

    def against(self, baseline: np.ndarray, scores: np.ndarray) -> Figures:
        return against(self.training_data.records, self.training_data.labels, baseline, scores)


def views(data: Path, work: Path) -> Figures:
    screen = _Screen(data, work)
    plain, _ = screen.features("plain", {})
    baseline = screen.recalled(plain)
    figures = {"none": screen.against(baseline, baseline)}
    found = {name: screen.features(name, view) for name, view in VIEWS.items()}
    found["translation"] = _Screen(data, work, "train_en.json").features("translation", {})
    for name, (own, seconds) in found.items():
        recalled = screen.recalled(np.hstack([plain, own]))
        figures[name] = screen.against(baseline, recalled) | {"core_seconds": seconds}
    return figures


def classifiers(data: Path, work: Path) -> Figures:
    """`alone` is against its budget's baseline, and `fused` against recall with the title view."""
    screen, figures = _Screen(data, work), {}
    tuned = dict(_tuned(screen))
    features = np.hstack([screen.features("plain", {})[0], screen.features("title", VIEWS["title"])[0]])
    without = screen.recalled(features)
    for _, methods in CLASSIFIERS:
        baseline, _ = tuned[next(iter(methods))]
        for name in methods:
            scores, seconds = tuned[name]
            figures[name] = {
                "alone": screen.against(baseline, scores),
                "fused": screen.against(without, screen.recalled(features, scores)),
                "core_seconds": seconds,
            }
    both = [tuned[name][0] for name in ("linear", "another-backbone")]
    figures["both-backbones"] = {
        "alone": screen.against(both[0], np.add(*both)),
        "fused": screen.against(without, screen.recalled(features, *both)),
    }
    return figures


def fold_ensemble(data: Path, work: Path) -> Figures:
    """All of a classifier's folds against one of them, on rows that none has seen."""
    from paircascade.training.classifiers import ClassifierTrainer

    screen = _Screen(data, work)
    fold_of_row = make_folds(screen.training_data, _OUTER_FOLDS, screen.settings.seed)
    one, every = np.zeros((2, len(fold_of_row), len(screen.training_data.labels)))
    with screen.extractor({}) as extractor:
        trainer = ClassifierTrainer(extractor, ClassifierSettings(**_TITLES), screen.training_data.records)
        for fold in range(_OUTER_FOLDS):
            part = without_rows(screen.training_data, tested := fold_of_row == fold)
            models, _ = trainer.fit(part, None, None, SILENT)
            one[tested], every[tested] = (
                trainer.scores(own, part.unseen, part) for own in (models[:1], models)
            )
    return {"one": screen.against(one, one), "all": screen.against(one, every)}


def _tuned(screen: _Screen) -> Iterator[tuple[str, tuple[np.ndarray, float]]]:
    """Each method's held-out scores, and its seconds once the lower layers have read the rows."""
    from paircascade.training.classifiers import ClassifierTrainer

    records = screen.training_data.records
    shared_layers: dict[object, Any] = {}

    def held_out(trainer: ClassifierTrainer) -> np.ndarray:
        return trainer.fit(screen.training_data, None, None, SILENT)[1]

    with screen.extractor({}) as extractor:
        for budget, methods in CLASSIFIERS:
            for name, own in methods.items():
                trainer = ClassifierTrainer(extractor, ClassifierSettings(**budget | own), records)
                trainer.frozen_layers = shared_layers.setdefault(
                    (trainer.config.backbone, trainer.frozen_layers.count), trainer.frozen_layers
                )
                path = screen.folder / f"classifier-{name}.npz"
                yield name, kept(path, partial(held_out, trainer), partial(read_rows, trainer, records))

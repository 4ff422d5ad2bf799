"""Training a classifier scorer: a top for each fold, scored on the rows that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from paircore.labels import LabelSet, tail_labels
from paircore.method_settings import ClassifierSettings
from paircore.progress import Progress
from paircore.records import Record
from paircore.splits import assign_folds
from pairgen.placeholders import fill
from pairgen.profiles import Profiles
from pairtrain.augmenting.augmenter import Augmenter, copied_rows
from pairtrain.checkpoint import Checkpoint
from pairtrain.classifier.fitting import Course, fit_top
from pairtrain.classifier.heads import FRESH_HEADS, Head
from pairtrain.classifier.stem import Stem
from pairtrain.classifier.top import Top
from pairtrain.classifier.verbalizer import VerbalizerHead, Vocabulary
from recall.classifier import as_evidence, chances_of
from recall.scorer import Lessons
from recall.views import mean_of_windows
from rerank.classifier_checks import check_reading, check_rows, check_words
from rerank.material import Material
from rerank.pool_training import Teacher
from rerank.view_cache import view_format
from rerank.workbench import Workbench


@dataclass(frozen=True)
class Copies:
    texts: list[str]
    sources: np.ndarray
    """The labelled row that each was made of, whose fold it shares."""


class ClassifierTrainer:
    """It can train many times, and its stem reads each text once for them all."""

    def __init__(self, bench: Workbench, own: ClassifierSettings, samples: Sequence[Record]) -> None:
        self.own, self._settings = own, bench.settings
        backbone = bench.backbone(own.backbone)
        self.format = view_format(own, backbone, bench.settings.encoder, samples)
        self._vocabulary = Vocabulary.of(backbone) if own.has_verbalizer else None
        check_reading(own, backbone, self.format, bench.precisions)
        frozen = 0 if own.p_tuning else max(backbone.encoder.shape.layers - own.tuned_layers, 0)
        self.stem = Stem(backbone.encoder, frozen, self.format.mask_positions or [0], bench.training_device)
        self._augmenter = Augmenter(own, backbone.name, bench.settings, bench.training_device)

    def check(self, material: Material, progress: Progress) -> None:
        check_rows(self.own, material, self._settings.task == "multi", progress)
        if self._vocabulary:
            self._vocabulary.check(self.own.verbalizer, material.labels)
            profiled = self._profiled(material.records, material.labels)
            words = self._vocabulary.words(self.own.verbalizer, profiled, many=self.own.head == "kpt")
            check_words(words, material.labels, progress)

    def fit(
        self,
        material: Material,
        teacher: Teacher | None,
        checkpoint: Checkpoint | None,
        progress: Progress,
        title: str = "Tuning the classifier",
    ) -> tuple[list[Top], np.ndarray]:
        """The tops, and the labelled rows' held-out evidence."""
        own, seed, lessons = self.own, self._settings.seed, material.lessons(self._settings)
        targets, groups = lessons.targets[: lessons.labelled], lessons.groups[: lessons.labelled]
        fold_of_row = assign_folds(targets, groups, own.folds, seed)
        copies = self._copies(material, fold_of_row, progress)
        tops, evidence = [], np.zeros(targets.shape)
        for fold in np.unique(fold_of_row).tolist():
            held = fold_of_row == fold
            seen = ~np.isin(lessons.groups, groups[held])
            course = self._course(lessons, seen, copies, teacher(held) if teacher else [], material.labels)
            new_top = self._top_maker(list(compress(material.records, ~held)), material.labels)
            part, name = checkpoint and checkpoint.part(str(fold)), f"{title}, fold {fold + 1} of {own.folds}"
            tops.append(fit_top(new_top, course, own, seed + fold, part, progress, name))
            evidence[held] = self.evidence(tops[-1:], list(compress(material.records, held)), material)
        return tops, evidence

    def evidence(self, tops: Sequence[Top], records: Sequence[Record], material: Material) -> np.ndarray:
        """What the exported scorer will give."""
        if not records:
            return np.zeros((0, len(tops[0].head.bias)))
        multi_label = self._settings.task == "multi"
        sequences, owners = self.format.windows(self.texts(records), self.own.windows)
        chances = [chances_of(top.logits(sequences).cpu().numpy(), multi_label) for top in tops]
        means = mean_of_windows(np.mean(chances, axis=0), owners)
        return as_evidence(means, multi_label, np.flatnonzero(material.bare).tolist())

    def texts(self, records: Sequence[Record]) -> list[str]:
        return [fill(self.own.template, record) for record in records]

    def _copies(self, material: Material, fold_of_row: np.ndarray, progress: Progress) -> Copies:
        own, records = self.own, material.records
        if not own.augment:
            return Copies([], np.zeros(0, dtype=int))
        sources = copied_rows(material.labels.targets(records), own.augment_rows, self._settings.seed)
        texts, said = self.texts(records), [""] * len(records)
        # A copy is learnt by all the other folds, so its label's keywords may come only from its own.
        for fold in np.unique(fold_of_row) if "cbert" in own.augment else ():
            labels = self._profiled(list(compress(records, fold_of_row == fold)), material.labels)
            words = {label.id: label.wording or " ".join(label.keywords[:3]) for label in labels}
            for row in np.flatnonzero(fold_of_row == fold).tolist():
                said[row] = " ".join(words[label] for label in records[row].labels or ())
        read = [self.format.tokens.head(texts[row], own.max_tokens * own.windows) for row in sources.tolist()]
        return Copies(
            self._augmenter.rewrite(read, [said[row] for row in sources.tolist()], progress), sources
        )

    def _profiled(self, records: Sequence[Record], labels: LabelSet) -> LabelSet:
        return Profiles(records, labels, self._settings.profiles, self._settings.seed).labels

    def _course(
        self, lessons: Lessons, seen: np.ndarray, copies: Copies, guessed: list[Record], labels: LabelSet
    ) -> Course:
        """Each window of a text is a row of its own."""
        rows, kept = lessons.records[: lessons.labelled], seen[copies.sources]
        # What the label table says has none of a template's fields, so it is read as it is.
        texts = [*self.texts(rows), *(record.text for record in lessons.records[lessons.labelled :])]
        texts = [*compress(texts, seen), *compress(copies.texts, kept), *self.texts(guessed)]
        targets = [lessons.targets[seen], lessons.targets[copies.sources[kept]], labels.targets(guessed)]
        weights = np.ones(len(texts))
        weights[len(texts) - len(guessed) :] /= self._settings.unlabeled.true_weight
        sequences, owners = self.format.windows(texts, self.own.windows)
        tail = tail_labels(lessons.targets[: lessons.labelled])
        return Course(sequences, np.concatenate(targets)[owners], weights[owners], lessons.multi_label, tail)

    def _top_maker(self, records: Sequence[Record], labels: LabelSet) -> Callable[[], Top]:
        """A verbalizer's keywords come from the fold's own rows."""
        own, places = self.own, len(self.stem.places)
        if vocabulary := self._vocabulary:
            words = vocabulary.words(own.verbalizer, self._profiled(records, labels), many=own.head == "kpt")

        def new_head() -> Head:
            if vocabulary:
                return VerbalizerHead(vocabulary, words, places, knowledgeable=own.head == "kpt")
            return FRESH_HEADS[own.head](len(labels), self.stem.encoder.shape.width, places)

        return lambda: Top(self.stem, own.tuned_layers, new_head(), len(self.format.lead) * own.p_tuning)

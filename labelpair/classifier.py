"""The scikit-learn estimator."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from labelpair.model import PathName, train
from labelpair.workflows.taxonomy.hierarchy import ids_by_name
from labelpair_recall.shortlist import answers
from paircascade.cascade import RerankMode
from paircascade.predict import score_in_chunks
from paircore.errors import DataError
from paircore.io.labels.cells import ExactLabel
from paircore.io.labels.spelling import usual_spellings
from paircore.io.read.label_table import read_label_table
from paircore.io.read.records import read_records
from paircore.io.rows import cell_text
from paircore.labels import Label
from paircore.onnx.runtime import DeviceChoice
from paircore.progress import SILENT
from paircore.records import Record
from paircore.settings.loading import Config
from paircore.settings.schema import Preset


class Classifier(ClassifierMixin, BaseEstimator):
    """X holds strings or dicts, or is a DataFrame. y holds a label a row, or is a 0/1 matrix."""

    def __init__(
        self,
        *,
        preset: Preset | None = None,
        backbone: PathName | None = None,
        labels: PathName | None = None,
        config: Config | None = None,
        rerank: RerankMode = "auto",
        seed: int | None = None,
        device: DeviceChoice = "auto",
    ) -> None:
        self.preset = preset
        self.backbone = backbone
        self.labels = labels
        self.config = config
        self.rerank = rerank
        self.seed = seed
        self.device = device

    def fit(self, X: Any, y: Any, groups: Iterable[Any] | None = None) -> Self:
        records, labels = list(_records(X)), self._learn_classes(y)
        row_groups = (
            [record.group for record in records] if groups is None else [str(group) for group in groups]
        )
        if not len(records) == len(labels) == len(row_groups):
            raise DataError(
                f"X has {len(records)} rows, y {len(labels)} and groups {len(row_groups)}. Make them agree."
            )
        ids = self._label_ids(read_label_table(self.labels) if self.labels else [])
        self.model_ = train(
            [
                replace(record, labels=tuple(ExactLabel(ids[each]) for each in own), group=group)
                for record, own, group in zip(records, labels, row_groups, strict=True)
            ],
            labels=self.labels,
            preset=self.preset,
            config=self.config,
            backbone=self.backbone,
            task="multi" if self._multi_label else "single",
            seed=self.seed,
            device=self.device,
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows × `classes_`. A row with no text gives all classes the same probability; 0 if multi-label."""
        check_is_fitted(self)
        cascade = self.model_._cascade
        chunks = score_in_chunks(cascade, _records(X), self.rerank, SILENT, None)
        final = np.concatenate(
            [np.zeros((0, len(cascade.labels))), *(cascade.probabilities(scores) for _, scores in chunks)]
        )
        # A class that no training row had gets the added column of zeros.
        ids = self._label_ids(list(cascade.labels))
        columns = [cascade.labels.column.get(ids[cell_text(each)], -1) for each in self.classes_.tolist()]
        probabilities = np.pad(final, [(0, 0), (0, 1)])[:, columns]
        if self._multi_label:
            return probabilities
        probabilities[~probabilities.any(axis=1)] = 1
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        answered = answers(self.predict_proba(X), self.model_._cascade.recall.threshold)
        return answered.astype(int) if self._multi_label else self.classes_[answered.argmax(axis=1)]

    def _learn_classes(self, y: Any) -> list[tuple[str, ...]]:
        from sklearn.utils.multiclass import is_multilabel
        from sklearn.utils.validation import column_or_1d

        self._multi_label = is_multilabel(y)
        if self._multi_label:
            matrix = y.toarray() if sparse.issparse(y) else np.asarray(y)
            self.classes_ = np.arange(matrix.shape[1])
            return [tuple(map(str, np.flatnonzero(row).tolist())) for row in matrix]
        values = column_or_1d(y)
        labels = [cell_text(value) for value in values.tolist()]
        if not all(labels):
            raise DataError(f"Row {labels.index('') + 1} of y has no label. Leave unlabelled rows out.")
        self.classes_ = np.unique(values)
        return [(label,) for label in labels]

    def _label_ids(self, labels: Sequence[Label]) -> dict[str, str]:
        """For each class: the id of the label that it names or spells, unless another class does so too."""
        classes, id_of = list(map(cell_text, self.classes_.tolist())), ids_by_name(labels)
        own = {label.id for label in labels}
        usual = usual_spellings(classes, own.union(id_of))
        ids = {each: id_of.get(usual[each], usual[each]) for each in classes}
        uses = Counter(ids.values())
        return {each: label if label in own and uses[label] == 1 else each for each, label in ids.items()}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = tags.classifier_tags.multi_label = True
        return tags


def _records(X: Any) -> Iterator[Record]:
    if getattr(X, "shape", ())[1:] == (1,):
        X = np.asarray(X)[:, 0]
    if isinstance(X, np.ndarray):
        X = X.tolist()
    return read_records(X, labels="ignore")

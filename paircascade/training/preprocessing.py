"""How a model reads its records, and above all whether it reads the assignee.

Names share syllables, above all in transliteration, so one tagged patent can draw a whole country's into its
label. That would be a false finding in a chart, and the field has to earn its place.
"""

import numpy as np

from labelpair_recall.features.lexical import LexicalFeatures, all_cosines
from labelpair_recall.model import calibrate, calibration_rows
from labelpair_recall.solvers import kernel_ridge
from labelpair_recall.training_set import TrainingSet
from paircascade.training.data import TrainingData
from paircore.records import Preprocessing
from paircore.settings.schema import Settings

_MOST_ROWS = 2000
_FEWEST_GROUPS = 20
_STANDARD_ERRORS = 2.5


def choose_preprocessing(training_data: TrainingData, settings: Settings) -> Preprocessing:
    if training_data.pairs:  # Their texts are whole, and are matched with the rows by that.
        return Preprocessing()
    return Preprocessing(_assignee_helps(training_data, settings), bool(settings.encoder.titles_first))


def _assignee_helps(training_data: TrainingData, settings: Settings) -> bool:
    """Whether it lowers the n-grams' held-out log loss beyond doubt."""
    order = np.random.default_rng(settings.seed).permutation(len(training_data.records))
    records = [training_data.records[row] for row in order[:_MOST_ROWS].tolist()]
    if not any(record.fields.get("assignee") for record in records):
        return False
    both = [
        TrainingSet.gather(own, training_data.labels, multi_label=settings.task == "multi")
        for own in (records, [record.without_assignee() for record in records])
    ]
    rows = calibration_rows(both[0])
    groups = np.unique(both[0].groups[rows], return_inverse=True)[1]
    if groups.max(initial=0) < _FEWEST_GROUPS:
        return False
    with_it, without = (_log_losses(each, rows, settings) for each in both)
    gains = np.bincount(groups, without - with_it) / np.bincount(groups)
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / len(gains) ** 0.5)


def _log_losses(training_set: TrainingSet, rows: np.ndarray, settings: Settings) -> np.ndarray:
    kernel = all_cosines(LexicalFeatures.fit(training_set.records, settings)(training_set.records))
    scores = kernel_ridge(kernel, training_set, settings.lexical.ridge)[1][rows, :, None]
    targets, multi_label = training_set.targets[rows], training_set.multi_label
    probabilities = calibrate(scores, targets, multi_label, settings)[0].probabilities(scores)
    right = np.where(targets, probabilities, 1 - probabilities if multi_label else 1)
    return -np.log(np.maximum(right, 1e-9)).sum(axis=1)

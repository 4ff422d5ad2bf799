"""Refusing a classifier that can't be trained, before any long step."""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from paircascade.training.data import TrainingData
from paircore.errors import DataError, SettingsError
from paircore.labels import LabelSet, tail_labels
from paircore.onnx.text_encoder import TextFormat
from paircore.progress import Progress, first_few
from paircore.settings.methods import ClassifierSettings
from paircore.settings.schema import NumberFormat
from paircore.splits import group_numbers
from pairtrain.backbones.loading import Backbone
from pairtrain.classifier.verbalizer import Words

_MOST_GRAPH_BYTES = 1.9e9
"""An ONNX file ends at 2 GB."""
_BYTES_A_WEIGHT = {"int8": 1, "int8-blocks": 1, "float16": 2, "float32": 4}
_LABELS_NAMED = 5


def check_format_and_size(
    config: ClassifierSettings,
    backbone: Backbone,
    text_format: TextFormat,
    precisions: Iterable[NumberFormat],
) -> None:
    if config.has_verbalizer and not text_format.mask_positions:
        raise SettingsError(
            f"The head {config.head} reads the [MASK]s of a `prompt`. Give it a prompt with one."
        )
    if config.p_tuning and not text_format.prompt:
        raise SettingsError(
            "`p_tuning` learns the vectors of a `prompt`. Give the classifier one to start from."
        )
    encoder = backbone.encoder
    layer = sum(weight.numel() for weight in encoder.stack[0].parameters())
    layers = encoder.shape.layers + (config.folds - 1) * min(config.tuned_layers, encoder.shape.layers)
    size = max(_BYTES_A_WEIGHT[each] for each in precisions)
    if (total := size * layers * layer + max(size, 2) * encoder.words.weight.numel()) > _MOST_GRAPH_BYTES:
        raise SettingsError(
            f"This classifier's graph would take {total / 1e9:.1f} GB, and {_MOST_GRAPH_BYTES / 1e9} GB is "
            "the most. Lower its `folds` or its `tuned_layers`."
        )


def check_rows(
    config: ClassifierSettings, training_data: TrainingData, multi_label: bool, progress: Progress
) -> None:
    targets = training_data.labels.targets(training_data.records)
    groups = group_numbers(training_data.records)
    if (count := len(np.unique(groups))) < config.folds:
        raise DataError(
            f"A classifier with {config.folds} folds needs as many groups of labelled rows, and there are "
            f"{count}. Label more rows, or take it out of the settings."
        )
    sizes, tail = np.array([len(np.unique(groups[carries])) for carries in targets.T]), tail_labels(targets)
    if config.lfme and multi_label:
        raise SettingsError("`lfme` needs one label to a text, and the task is multi. Use `class_weights`.")
    if config.lfme and min((sizes[tail] > 1).sum(), (sizes[~tail] > 1).sum()) < 2:
        raise DataError(
            "`lfme` needs two labels that are smaller than the mean and two that are not, each with two rows "
            "or more. Label more rows, or turn it off."
        )
    if small := list(compress(training_data.labels.ids, sizes < 2)):
        progress.warn(
            "A classifier needs two rows of a label to learn and test it. "
            f"These have fewer: {first_few(small, _LABELS_NAMED)}."
        )
    for_the_tail = {
        "mixup": config.mixup and config.mixup_rows,
        "r_drop": config.r_drop and config.r_drop_rows,
        "augment": config.augment and config.augment_rows,
    }
    for name, rows in for_the_tail.items():
        if rows == "tail" and not targets[:, tail].any():
            progress.warn(f'No label is rare, so `{name}` does nothing. Set `{name}_rows = "all"`.')


def check_words(words: Words, labels: LabelSet, progress: Progress) -> None:
    if alike := [label for label, own in zip(labels.ids, words, strict=True) if words.count(own) > 1]:
        progress.warn(
            "The classifier can't tell apart labels that have the same words, or none: "
            f"{first_few(alike, _LABELS_NAMED)}. Give them words of their own in `verbalizer`."
        )

"""Measuring a saved model on a file, without the rows that it learnt from."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from labelpair.workflows.evaluate.evaluation import Evaluation
from labelpair.workflows.loading.input_checks import trained_columns, watch_fields
from labelpair.workflows.loading.warm_start import WarmStart
from labelpair.workflows.taxonomy.label_set import list_labels
from paircascade.abstention.precision import ThresholdFitter, report_precision
from paircascade.cascade import Cascade
from paircascade.scores import Scores
from paircascade.storage.save import read_dev_rows, read_held_out, read_labels, read_training_rows
from paircore.errors import DataError
from paircore.io.columns.options import Columns
from paircore.io.read.records import read_records
from paircore.io.read.sources import Data
from paircore.progress import Progress
from paircore.records import Record
from paircore.splits import copy_numbers, shares_group, text_key
from paircore.store.model_folder import ModelFolder


def labelled_rows(data: Data, columns: Columns, folder: ModelFolder, progress: Progress) -> list[Record]:
    """The rows that can be measured against, checked before any is scored."""
    model, trained_on = WarmStart(folder), trained_columns(folder)
    records = list(read_records(data, columns, trained_on=trained_on, progress=progress))
    records = model.resolved(records, columns.label_sep, progress)
    labelled = [record for record in records if record.labels is not None]
    if not labelled:
        raise DataError(
            "No row has a label to measure against. Fill them in, or name their column with --label-col."
        )
    if len(labelled) < len(records):
        progress.warn(f"Left out {len(records) - len(labelled):,} of the rows, which have no label.")
    labelled, known = model.respelled(labelled, progress), model.labels
    found = {label for record in labelled for label in record.labels or ()}
    if unknown := sorted(found - set(known.ids)):
        if len(unknown) == len(found):
            raise DataError(
                f"The model knows none of the rows' {list_labels(unknown)}. "
                f"It has {list_labels(known.ids)}. Check --label-col."
            )
        progress.warn(f"The model does not know the {list_labels(unknown)}. Such rows count as wrong.")
    watch_fields(iter(labelled), folder, progress)
    return labelled


def for_precision(
    precision: float | None, cascade: Cascade, folder: ModelFolder, progress: Progress
) -> Cascade:
    if precision is None:
        return cascade
    return report_precision(
        ThresholdFitter.read(folder, cascade).for_precision(cascade, precision, "auto"), progress
    )


def evaluate_model(
    folder: ModelFolder, cascade: Cascade, records: Sequence[Record], progress: Progress
) -> Evaluation:
    """On the rows that are new to the model or, if none is, on the held-out scores of its training rows."""
    given, training = read_labels(folder), read_training_rows(folder)
    quoted = [Record(label.id, {"text": text}) for label in given for text in label.examples]
    evaluation = Evaluation(folder.manifest["label_counts"], given)
    if fresh := list(compress(records, ~shares_group(records, [*training, *quoted]))):
        evaluation.add(cascade, fresh, progress)
    else:
        copies, rows = _training_copies(records, training)
        evaluation.add_scored(cascade, copies, *_held_out_scores(folder, cascade, rows))
    evaluation.overlap = {"left_out": len(records) - len(evaluation.results), "held_out": not fresh}
    if notice := overlap_notice(evaluation.overlap):
        progress.warn(notice)
    if seen := int(shares_group(fresh, read_dev_rows(folder)).sum()):
        progress.warn(
            f"{seen:,} of the rows are among the model's dev rows. It did not learn from them, but its "
            "thresholds were fitted on them, so new rows may do a little worse."
        )
    return evaluation


def overlap_notice(overlap: Mapping[str, Any] | None) -> str:
    if not overlap:
        return ""
    left_out = overlap["left_out"]
    if not overlap["held_out"]:
        cause = "since the model learnt from them, or from their near copies, families or groups"
        return f"Left out {left_out:,} of the rows, {cause}." * bool(left_out)
    return (
        "The model learnt from all these rows, so this measures its stored held-out predictions, each made "
        "without that row. Its scores and thresholds were fitted on those, so new rows may do a little worse."
    ) + f" Left out {left_out:,} of the rows, which have no such prediction." * bool(left_out)


def _training_copies(
    records: Sequence[Record], training: Sequence[Record]
) -> tuple[list[Record], np.ndarray]:
    """The records that copy a training row, and that row for each. The very same text comes first."""
    numbers = copy_numbers([*training, *records]).tolist()
    by_copy = dict(zip(numbers, range(len(training)), strict=False))
    by_text = {text_key(record.text): row for row, record in enumerate(training)}
    rows = np.array(
        [
            by_text.get(text_key(record.text), by_copy.get(number, -1))
            for record, number in zip(records, numbers[len(training) :], strict=True)
        ]
    )
    if (rows < 0).all():
        raise DataError(
            "Every row is in the family or group of a training row, or is an example in the label table, so "
            "none can measure the model. Give other rows, such as a sample from `labelpair suggest --random`."
        )
    return list(compress(records, rows >= 0)), rows[rows >= 0]


def _held_out_scores(folder: ModelFolder, cascade: Cascade, rows: np.ndarray) -> tuple[Scores, np.ndarray]:
    """Every stage's, and the probabilities by n-grams alone. The reranker scored only some of the rows."""
    lexical = cascade.recall.lexical_fusion.probabilities(read_held_out(folder).lexical[rows])
    return ThresholdFitter.read(folder, cascade, rows=rows).full, lexical

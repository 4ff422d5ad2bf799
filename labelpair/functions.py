"""Active learning, auditing, cross-validation and pair sets, as Python functions."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from labelpair.arguments import check_choice, check_count, folder_of, progress_for, sources_from
from labelpair.frames import frame_maker
from labelpair.model import Model
from labelpair.options import PathName, TrainingOptions, split_options
from labelpair.workflows.audit import audit_labels
from labelpair.workflows.cv.comparison import compare
from labelpair.workflows.cv.cross_validation import run_folds
from labelpair.workflows.loading.input_checks import each_input
from labelpair.workflows.pairs import PairFormat, write_pairs
from labelpair.workflows.suggest.open_rows import SuggestRequest
from labelpair.workflows.suggest.suggestion import choose_batch
from labelpair_recall.active_learning.uncertainty import Strategy
from paircore.errors import SettingsError
from paircore.io.annotation.writers import sheet_rows
from paircore.io.read.label_table import LabelTable
from paircore.io.read.sources import Data
from paircore.onnx.runtime import DeviceChoice
from paircore.predictions import check_precision
from paircore.settings.loading import Config, load_settings
from paircore.store.temporary import temporary_folder
from pairgen.io.reader import read_pair_set

if TYPE_CHECKING:
    from pandas import DataFrame


def suggest(
    pool: Data,
    model: Model | PathName | None = None,
    *,
    count: int = 100,
    random: bool = False,
    strategy: Strategy = "least-confidence",
    ignore_labels: bool = False,
    labels: LabelTable | None = None,
    device: DeviceChoice = "auto",
    verbose: bool = False,
    **options: Unpack[TrainingOptions],
) -> "DataFrame":
    """Pick the texts that are most worth labelling next: one round of active learning.

    Args:
        pool: The texts to pick from: a path, a DataFrame, or a list of strings, dicts or `pathlib.Path`.
        model: A model or its folder. Without one, typical texts are picked from all over the pool.
        count: How many texts to give. A fifth of them are drawn at random.
        random: Draw all of them at random, as a sample to check a model on. `train` takes it as `dev`.
        strategy: How uncertainty is measured: `"least-confidence"`, `"entropy"` or `"committee"`.
        ignore_labels: Pick also from rows that carry a label.
        labels: Only without a model: a label table, by which each text gets a zero-shot prediction.
        device: `"cpu"`, `"cuda"`, or `"auto"` for a GPU if there is one.
        verbose: Show progress on stderr.
        **options: See `TrainingOptions`. Of the settings, only `seed` goes with a model.

    Returns:
        The sheet of `labelpair suggest`, best pick first. Fill in its column `label`, or `labels` for a
        multi-label task, and give it to `train`. The column `labelpair_sampling` marks the random rows.
    """
    columns, settings = split_options(options)
    check_count("count", count, 1)
    check_choice("strategy", strategy, Strategy)
    frame, folder = frame_maker(), None if model is None else folder_of(model, "model")
    inputs = each_input(pool)
    request = SuggestRequest(inputs, columns, ignore_labels, count, strategy, device, random)
    return frame(sheet_rows(choose_batch(request, folder, labels, settings, progress_for(verbose))))


def audit(
    data: Data,
    *,
    labels: LabelTable | None = None,
    device: DeviceChoice = "auto",
    verbose: bool = False,
    **options: Unpack[TrainingOptions],
) -> "DataFrame":
    """Find label issues: rank labelled rows by how likely their labels are to be wrong.

    Args:
        data: Labelled rows: a path, a DataFrame, or a list of dicts or `pathlib.Path`.
        labels: A label table: a path, a DataFrame or a list of dicts.
        device: `"cpu"`, `"cuda"`, or `"auto"` for a GPU if there is one.
        verbose: Show progress on stderr.
        **options: See `TrainingOptions`.

    Returns:
        The table of `labelpair audit`, worst row first. Its `attrs["look_alikes"]` lists the pairs
        of labels that are hard to tell apart.
    """
    frame, (columns, settings) = frame_maker(), split_options(options)
    sources = sources_from(data, columns, labels)
    result = audit_labels(sources, load_settings(**settings), device, progress_for(verbose))
    ranking = frame(result.rows())
    ranking.attrs["look_alikes"] = result.summary()["look_alikes"]
    return ranking


def cross_validate(
    data: Data,
    *,
    folds: int = 5,
    precision: float | None = None,
    return_predictions: bool = False,
    labels: LabelTable | None = None,
    dev: Data | None = None,
    unlabeled: Data | None = None,
    pool: bool = True,
    pairs: PathName | None = None,
    device: DeviceChoice = "auto",
    verbose: bool = False,
    **options: Unpack[TrainingOptions],
) -> dict[str, Any]:
    """Estimate how well a model would do, by training and testing one on each fold.

    Args:
        data: Labelled rows: a path, a DataFrame, or a list of dicts or `pathlib.Path`.
        folds: How many folds. They are stratified, and split no group.
        precision: Also measure the answers that `Model.predict` would give at this precision.
        return_predictions: Add the key `"predictions"`: a DataFrame with each row's out-of-fold
            prediction and its `truth`, in the rows' order.
        labels: A label table: a path, a DataFrame or a list of dicts.
        dev: Labelled rows to calibrate on, as in `train`.
        unlabeled: Texts for semi-supervised learning, as in `train`.
        pool: Use the rows of `data` that have no label as unlabelled texts too.
        pairs: The folder of a pair set to train the reranker on.
        device: `"cpu"`, `"cuda"`, or `"auto"` for a GPU if there is one.
        verbose: Show progress on stderr.
        **options: See `TrainingOptions`.

    Returns:
        What `labelpair cv --json` prints: metrics of the pooled predictions, such as `"macro_f1"`.
    """
    columns, settings = split_options(options)
    check_count("folds", folds, 2)
    check_precision(precision)
    frame = frame_maker() if return_predictions else None
    sources = sources_from(data, columns, labels, dev, pairs, unlabeled, pool=pool)
    evaluation, _ = run_folds(
        sources, load_settings(**settings), folds, device, progress_for(verbose), precision
    )
    report = {"folds": folds, **evaluation.report()}
    if frame:
        report["predictions"] = frame(each.to_dict() | {"truth": truth} for each, truth in evaluation.results)
    return report


def compare_settings(
    data: Data,
    configs: Mapping[str, Config],
    *,
    folds: int = 5,
    work: PathName | None = None,
    labels: LabelTable | None = None,
    dev: Data | None = None,
    unlabeled: Data | None = None,
    pool: bool = True,
    pairs: PathName | None = None,
    device: DeviceChoice = "auto",
    verbose: bool = False,
    **options: Unpack[TrainingOptions],
) -> dict[str, Any]:
    """Cross-validate several settings on the same folds, and put an interval on each difference.

    Args:
        data: Labelled rows: a path, a DataFrame, or a list of dicts or `pathlib.Path`.
        configs: By a name of your choice, each TOML file's path or dict of settings. The first is the
            baseline. A lone one is compared with the defaults.
        folds: How many folds.
        work: A folder to keep finished folds in, so that a stopped call can resume.
        labels: A label table: a path, a DataFrame or a list of dicts.
        dev: Labelled rows to calibrate on, as in `train`.
        unlabeled: Texts for semi-supervised learning, as in `train`.
        pool: Use the rows of `data` that have no label as unlabelled texts too.
        pairs: The folder of a pair set to train the reranker on.
        device: `"cpu"`, `"cuda"`, or `"auto"` for a GPU if there is one.
        verbose: Show progress on stderr.
        **options: See `TrainingOptions`, less `config`. They override each of `configs`.

    Returns:
        What `labelpair cv --compare --json` prints.
    """
    columns, settings = split_options(options)
    check_count("folds", folds, 2)
    if not (isinstance(configs, Mapping) and configs) or settings.get("config") is not None:
        raise SettingsError('Give all the settings in `configs`, by name: {"a": "a.toml", "b": {"seed": 1}}.')
    sources = sources_from(data, columns, labels, dev, pairs, unlabeled, pool=pool)
    with temporary_folder() as scratch:
        return compare(
            sources, configs, settings, folds, Path(work or scratch), device, progress_for(verbose)
        )


def make_pairs(
    data: Data,
    *,
    labels: LabelTable | None = None,
    output: PathName | None = None,
    file_format: PairFormat = "jsonl",
    verbose: bool = False,
    **options: Unpack[TrainingOptions],
) -> "DataFrame":
    """Pair labelled texts with labels' names, examples and keywords, to train a cross-encoder on.

    Args:
        data: Labelled rows: a path, a DataFrame, or a list of dicts or `pathlib.Path`.
        labels: A label table: a path, a DataFrame or a list of dicts.
        output: Also write the pair set to this folder, which `train` takes as `pairs`.
        file_format: That of the files in `output`: `"jsonl"`, `"tsv"` or `"parquet"`.
        verbose: Show progress on stderr.
        **options: See `TrainingOptions`.

    Returns:
        A row for each pair: `text_a`, `text_b`, `label` (1 for a match, or 0), `text_id`, `label_id`,
        `kind`, and `split` (`"train"` or `"dev"`).
    """
    frame, (columns, settings) = frame_maker(), split_options(options)
    check_choice("file_format", file_format, PairFormat)
    sources = sources_from(data, columns, labels)
    with temporary_folder() as scratch:
        folder = Path(output or scratch / "pairs")
        write_pairs(folder, sources, load_settings(**settings), file_format, progress_for(verbose))
        pair_set = read_pair_set(folder)
        splits = {"train": pair_set.train, "dev": pair_set.dev}
        return frame(pair._asdict() | {"split": name} for name, split in splits.items() for pair in split)

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from labelpair.cli import options
from labelpair.cli.comparison_view import show_comparison
from labelpair.cli.metrics_view import show_report, write_report
from labelpair.cli.options import Precision, Report
from labelpair.outputs.rule import page_output, table_output
from labelpair.terminal import TerminalProgress
from labelpair.workflows.cv.comparison import compare
from labelpair.workflows.cv.cross_validation import cross_validate
from labelpair.workflows.loading.training_data import Sources, load_training_data
from paircore.errors import SettingsError
from paircore.io.columns.options import Columns
from paircore.io.write.predictions import write_predictions
from paircore.settings.loading import load_settings


def cv(
    files: options.TrainFiles,
    folds: Annotated[int, Option(min=2, metavar="N", help="How many folds.")] = 5,
    comparing: Annotated[
        bool,
        Option("--compare", help="Run the settings files that follow, A.toml B.toml ..., on the same folds."),
    ] = False,
    work: Annotated[Path, Option(metavar="DIR", help="Where --compare keeps its finished folds.")] = Path(
        "labelpair-folds"
    ),
    as_json: options.Json = False,
    output: options.RowsFile = None,
    report: Report = None,
    precision: Precision = None,
    labels: options.Labels = None,
    dev: options.Dev = None,
    unlabeled: options.Unlabeled = None,
    pairs: options.Pairs = None,
    preset: options.Preset = None,
    config: options.Config = None,
    backbone: options.Backbone = None,
    task: options.Task = None,
    seed: options.Seed = None,
    device: options.Device = "auto",
    text_col: options.TextCol = None,
    label_col: options.LabelCol = None,
    label_sep: options.LabelSep = None,
    id_col: options.IdCol = None,
    group_col: options.GroupCol = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    label_level: options.LabelLevel = None,
) -> None:
    """Estimate how well a model would do, by cross-validation."""
    progress = TerminalProgress()
    configs = [file for file in files if file.suffix.lower() == ".toml"]
    files = [file for file in files if file not in configs]
    _check_comparison(
        comparing,
        files,
        configs,
        {"--config": config, "-o": output, "--report": report, "--precision": precision},
    )
    load = partial(load_settings, preset=preset, backbone=backbone, task=task, seed=seed)
    columns = Columns(
        tuple(text_col or ()), label_col, label_sep, id_col, group_col, encoding, sheet, label_level
    )
    sources = Sources(files, columns, labels, dev, pairs, unlabeled or None)
    if comparing:
        variants = {str(file): load(file) for file in configs}
        if len(variants) == 1:
            variants = {"the defaults": load(None), **variants}
        show_comparison(compare(sources, variants, folds, work, device, progress), as_json=as_json)
        return
    settings = load(config)
    with table_output(output, sources.files, columns) as table, page_output(report, sources.files) as page:
        training_data, settings = load_training_data(sources, settings, progress)
        evaluation, predictions = cross_validate(training_data, settings, folds, device, progress, precision)
        figures = {"folds": folds, **evaluation.report()}
        show_report(figures, training_data.labels, as_json=as_json)
        if table:
            with table.writing() as draft:
                write_predictions(
                    draft, predictions, truths=[record.labels or () for record in training_data.records]
                )
        if page:
            title = f"{folds} folds of {', '.join(file.name for file in files)}"
            write_report(page, title, figures, evaluation.scorecard)


def _check_comparison(
    comparing: bool, files: list[Path], configs: list[Path], for_one_run: dict[str, object]
) -> None:
    if configs and not comparing:
        raise SettingsError(f"{configs[0]} holds settings. Give it with --config, or several with --compare.")
    if comparing and not (files and configs):
        raise SettingsError(
            "Give labelled rows and then settings files, as in: cv rows.csv --compare a.toml b.toml"
        )
    if comparing and (idle := [option for option, value in for_one_run.items() if value is not None]):
        raise SettingsError(f"{idle[0]} is for a single run, and does not go with --compare. Leave one out.")

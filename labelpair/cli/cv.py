from typing import Annotated

from typer import Option

from labelpair.cli import options
from labelpair.cli.metrics_view import show_report, write_report
from labelpair.cli.precision_option import Precision
from labelpair.cli.report_option import Report
from labelpair.reports.page import check_page
from labelpair.terminal import TerminalProgress
from labelpair.workflows.cross_validation import cross_validate
from labelpair.workflows.intake import Sources, take_in
from paircore.config import load_settings
from paircore.files.columns import Columns
from paircore.files.prediction_writers import check_output, write_predictions


def cv(
    files: options.TrainFiles,
    folds: Annotated[int, Option(min=2, metavar="N", help="How many folds.")] = 5,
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
    settings = load_settings(config, preset=preset, backbone=backbone, task=task, seed=seed)
    inputs = [*files, *(unlabeled or ()), *filter(None, (labels, dev))]
    if output:
        check_output(output, inputs=inputs)
    if report:
        check_page(report, others=inputs)
    columns = Columns(
        tuple(text_col or ()), label_col, label_sep, id_col, group_col, encoding, sheet, label_level
    )
    material, settings = take_in(
        Sources(files, columns, labels, dev, pairs, unlabeled or None), settings, progress
    )
    evaluation, predictions = cross_validate(material, settings, folds, device, progress, precision)
    figures = {"folds": folds, **evaluation.report()}
    show_report(figures, material.labels, as_json=as_json)
    if output:
        write_predictions(output, predictions, truths=[record.labels or () for record in material.records])
    if report:
        title = f"{folds} folds of {', '.join(file.name for file in files)}"
        write_report(report, title, figures, evaluation.scorecard)

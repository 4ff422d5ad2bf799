from pathlib import Path
from typing import Annotated

from typer import Argument

from labelpair.cli import options
from labelpair.cli.metrics_view import show_report, write_report
from labelpair.cli.options import Precision, Report
from labelpair.outputs.rule import page_output, table_output
from labelpair.terminal import TerminalProgress
from labelpair.workflows.evaluate import evaluate_model, labelled_rows
from labelpair.workflows.loading.input_checks import watch_fields
from paircascade.storage.load import load_cascade
from paircore.io.columns.options import Columns
from paircore.io.write.predictions import write_predictions
from paircore.store.model_folder import ModelFolder


def evaluate(
    model: options.ModelPath,
    file: Annotated[Path, Argument(metavar="FILE", help="Labelled texts that the model has not seen.")],
    as_json: options.Json = False,
    output: options.RowsFile = None,
    report: Report = None,
    precision: Precision = None,
    max_loss: options.MaxLoss = None,
    device: options.Device = "auto",
    text_col: options.TextCol = None,
    label_col: options.LabelCol = None,
    label_sep: options.LabelSep = None,
    id_col: options.IdCol = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    label_level: options.LabelLevel = None,
) -> None:
    """Measure a model against true labels."""
    progress = TerminalProgress()
    columns = Columns(
        tuple(text_col or ()),
        label_col,
        label_sep,
        id_col,
        encoding=encoding,
        sheet=sheet,
        label_level=label_level,
    )
    with table_output(output, [file], columns) as table, page_output(report, [file]) as page:
        folder = ModelFolder(model)
        cascade = load_cascade(folder, device, bulk=True, max_loss=max_loss)
        records = labelled_rows(file, columns, folder, progress)
        watch_fields(iter(records), folder, progress)
        evaluation, predictions = evaluate_model(folder, cascade, records, progress, precision)
        figures = evaluation.report()
        show_report(figures, cascade.labels, as_json=as_json)
        if table:
            with table.writing() as draft:
                write_predictions(draft, predictions, truths=[record.labels or () for record in records])
        if page:
            write_report(page, f"{model.resolve().name} on {file.name}", figures, evaluation.scorecard)

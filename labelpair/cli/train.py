from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelpair.cli import options
from labelpair.outputs.models import model_output
from labelpair.terminal import TerminalProgress, say, show_table
from labelpair.workflows.loading.training_data import Sources
from labelpair.workflows.loading.warm_start import WarmStart
from labelpair.workflows.train import pseudo_label_output, train_into, write_pseudo_labels
from paircascade.training.pool import PoolReport
from paircore.errors import SettingsError


@options.with_groups
def train(
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The folder to write.")],
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="[TRAIN]...",
            help="CSV, TSV, Excel, JSON, JSON Lines or Parquet, tagged or not.",
        ),
    ] = None,
    labels: options.Labels = None,
    start_from: Annotated[
        Path | None,
        Option("--from", metavar="MODEL", help="Reuse this model's settings, labels, texts and features."),
    ] = None,
    replace_rows: Annotated[
        bool, Option("--replace-rows", help="With --from, leave out that model's labelled rows.")
    ] = False,
    dev: options.Dev = None,
    unlabeled: options.Unlabeled = None,
    pool: options.Pool = True,
    pseudo_labels: Annotated[
        Path | None, Option(metavar="FILE", help="Write the pseudo-labels of the unlabelled texts.")
    ] = None,
    pairs: options.Pairs = None,
    *,
    settings: options.AllSettings,
    device: options.Device = "auto",
    columns: options.AllColumns,
) -> None:
    """Train a model on labelled texts, or on the names in --labels alone."""
    if replace_rows and not (start_from and files):
        raise SettingsError("--replace-rows needs --from, and a training file with the rows to use instead.")
    if pseudo_labels and pseudo_labels.resolve().is_relative_to(output.resolve()):
        raise SettingsError(f"{pseudo_labels} lies in the model's folder. Put it elsewhere.")
    sources = Sources(files or None, columns, labels, dev, pairs, unlabeled or None, pool_untagged=pool)
    with pseudo_label_output(pseudo_labels, sources) as side_file:
        with model_output(output) as model:
            warm_start = WarmStart.open(start_from, keep_rows=not replace_rows) if start_from else None
            sources = replace(sources, warm_start=warm_start)
            training_data, report = train_into(
                model.draft, sources, settings, device, TerminalProgress(), model
            )
        if side_file:
            write_pseudo_labels(side_file, report)
    if report:
        _show_rounds(report)
    source = f"{len(training_data.records):,} texts" if training_data.records else "the label table"
    say(f"Wrote {output}: {len(training_data.labels.own):,} labels, learnt from {source}.")


def _show_rounds(report: PoolReport) -> None:
    rounds: list[list[str | int | float]] = [
        [number, each.method, each.pseudo_labels, each.added, each.macro_f1, "yes" if each.kept else "no"]
        for number, each in enumerate(report.rounds)
    ]
    if rounds:
        show_table(["round", "method", "pseudo-labels", "new", "held-out macro-F1", "kept"], rounds)
    corrected = f" {len(report.corrections):,} of your labels were overruled." if report.corrections else ""
    say(f"{len(report.pseudo_labels):,} of {report.rows:,} unlabelled texts got pseudo-labels.{corrected}")

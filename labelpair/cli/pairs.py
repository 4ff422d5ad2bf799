from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from labelpair.cli import options
from labelpair.terminal import TerminalProgress, say, show_table
from labelpair.workflows.loading.training_data import Sources
from labelpair.workflows.pairs import make_pairs
from paircore.io.columns.options import Columns
from paircore.settings.loading import load_settings


def pairs(
    files: options.TrainFiles,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    labels: options.Labels = None,
    file_format: Annotated[
        Literal["jsonl", "tsv", "parquet"], Option("--format", help="Of the pair files.")
    ] = "jsonl",
    config: options.Config = None,
    seed: options.Seed = None,
    text_col: options.TextCol = None,
    label_col: options.LabelCol = None,
    label_sep: options.LabelSep = None,
    id_col: options.IdCol = None,
    group_col: options.GroupCol = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    label_level: options.LabelLevel = None,
) -> None:
    """Pair labelled texts with labels' names, examples and keywords."""
    columns = Columns(
        tuple(text_col or ()), label_col, label_sep, id_col, group_col, encoding, sheet, label_level
    )
    summary = make_pairs(
        output,
        Sources(files, columns, labels),
        load_settings(config, seed=seed),
        file_format,
        TerminalProgress(),
    )
    show_table(
        ["split", "texts", "pairs", "share positive", *summary.train.kinds],
        [
            [name, split.texts, split.pairs, split.positive_share, *split.kinds.values()]
            for name, split in (("train", summary.train), ("dev", summary.dev))
        ],
    )
    say(f"Wrote {summary.train.pairs + summary.dev.pairs:,} pairs and the labels' profiles to {output}.")

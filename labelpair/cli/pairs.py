from pathlib import Path
from typing import Annotated

from typer import Option

from labelpair.cli import options
from labelpair.options import SettingsOptions
from labelpair.terminal import TerminalProgress, say, show_table
from labelpair.workflows.loading.training_data import Sources
from labelpair.workflows.pairs import PairFormat, write_pairs
from paircore.settings.loading import load_settings


@options.with_groups
def pairs(
    files: options.TrainFiles,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    labels: options.Labels = None,
    file_format: Annotated[PairFormat, Option("--format", help="Of the pair files.")] = "jsonl",
    *,
    settings: Annotated[SettingsOptions, options.SETTINGS.only("config", "seed")],
    columns: options.AllColumns,
) -> None:
    """Pair labelled texts with labels' names, examples and keywords."""
    sources = Sources(files, columns, labels)
    summary = write_pairs(output, sources, load_settings(**settings), file_format, TerminalProgress())
    show_table(
        ["split", "texts", "pairs", "share positive", *summary.train.kinds],
        [
            [name, split.texts, split.pairs, split.positive_share, *split.kinds.values()]
            for name, split in (("train", summary.train), ("dev", summary.dev))
        ],
    )
    say(f"Wrote {summary.train.pairs + summary.dev.pairs:,} pairs and the labels' profiles to {output}.")

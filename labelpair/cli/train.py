from pathlib import Path
from typing import Annotated

from typer import Option

from labelpair.cli import options
from labelpair.terminal import TerminalProgress, say
from labelpair.workflows.intake import Sources
from labelpair.workflows.train import train_into
from paircore.config import load_settings
from paircore.files.columns import Columns
from paircore.model_folder import atomic_model


def train(
    files: options.TrainFiles,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The folder to write.")],
    labels: options.Labels = None,
    dev: options.Dev = None,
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
) -> None:
    """Train a model on labelled texts."""
    settings = load_settings(config, preset=preset, backbone=backbone, task=task, seed=seed)
    columns = Columns(tuple(text_col or ()), label_col, label_sep, id_col, group_col, encoding)
    with atomic_model(output) as draft:
        material = train_into(
            draft, Sources(files, columns, labels, dev, pairs), settings, device, TerminalProgress()
        )
    say(f"Wrote {output}: {len(material.labels):,} labels, learnt from {len(material.records):,} texts.")

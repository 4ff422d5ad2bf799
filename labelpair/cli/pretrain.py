from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelpair.cli import options
from labelpair.terminal import TerminalProgress, print_json, say
from labelpair.workflows.pretrain import pretrain_into
from paircore.io.columns.options import Columns
from paircore.settings.loading import load_settings
from pairtrain.pretraining.plan import Plan


@options.with_groups
def pretrain(
    files: Annotated[
        list[Path], Argument(metavar="TEXTS...", help="Texts of your field. Labels are ignored.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="The backbone to write.")],
    steps: Annotated[
        int | None, Option(min=1, max=10**9, metavar="N", help="Stop after so many steps.")
    ] = None,
    minutes: Annotated[
        float | None,
        Option(metavar="N", help="Stop after so many minutes. [default: 20, or 5 passes over the texts]"),
    ] = None,
    simcse: Annotated[bool, Option("--simcse", help="Add SimCSE. A step takes twice as long.")] = False,
    backbone: options.Backbone = None,
    batch_size: Annotated[
        int, Option(min=2, max=1024, metavar="N", help="Passages a step.")
    ] = Plan.batch_size,
    learning_rate: Annotated[float, Option(metavar="RATE", help="At its peak.")] = Plan.learning_rate,
    seed: options.Seed = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
    *,
    columns: Annotated[Columns, options.COLUMNS.only("text_col", "group_col", "encoding", "sheet")],
) -> None:
    """Adapt a backbone to unlabelled texts. The same command resumes a stopped run."""
    plan = Plan(steps, minutes, simcse, batch_size, learning_rate, load_settings(seed=seed).seed)
    report = pretrain_into(output, files, columns, backbone, plan, device, TerminalProgress())
    if as_json:
        print_json(report, indent=None)
        return
    say(f"Held-out loss: {report['loss_before']:.4g} before, {report['loss_after']:.4g} after.")
    say(f"{report['steps']:,} steps in {report['minutes']:.1f} minutes; {report['passes']:.2f} passes.")
    say(f"The backbone is in {output}. Give that folder to --backbone.")

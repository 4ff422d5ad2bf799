from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelpair.cli import options
from labelpair.outputs.rule import file_output
from labelpair.terminal import TerminalProgress, say
from labelpair.workflows.suggest.open_rows import SuggestRequest
from labelpair.workflows.suggest.suggestion import choose_batch
from labelpair_recall.active_learning.uncertainty import Strategy
from paircore.errors import SettingsError
from paircore.io.annotation.writers import (
    AnnotationBatch,
    check_batch_format,
    companion,
    write_batch,
)
from paircore.io.columns.options import Columns
from paircore.io.write.tables import MAX_XLSX_CELL_CHARACTERS
from paircore.labels import NONE_FITS
from paircore.store.model_folder import ModelFolder


@options.with_groups
def suggest(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="[MODEL] POOL...", help="A folder that `train` wrote, if there is one, and the texts."
        ),
    ],
    output: Annotated[
        Path,
        Option(
            "--output", "-o", metavar="FILE", help=".xlsx, .csv, .json (Label Studio) or .jsonl (doccano)."
        ),
    ],
    count: Annotated[int, Option("--count", "-n", min=1, metavar="N", help="How many texts to pick.")] = 100,
    random: Annotated[
        bool, Option("--random", help="Draw all the texts at random, as a sample to check a model on.")
    ] = False,
    strategy: Annotated[Strategy, Option(help="How uncertainty is measured.")] = "least-confidence",
    ignore_labels: Annotated[
        bool, Option("--ignore-labels", help="Pick also from pool rows that carry a label.")
    ] = False,
    labels: options.Labels = None,
    *,
    settings: options.AllSettings,
    device: options.Device = "auto",
    columns: Annotated[Columns, options.COLUMNS.without("label_sep")],
) -> None:
    """Pick the texts that are most worth labelling next. A fifth are drawn at random, and marked so.

    Without a MODEL it picks typical texts, and takes --labels, --preset, --config, --backbone and --task.
    """
    model, pool = (paths[0], paths[1:]) if paths[0].is_dir() else (None, paths)
    if not pool:
        raise SettingsError(
            f"{model} is a folder, and no pool follows it. Name the file of texts to pick from."
        )
    check_batch_format(output)
    request = SuggestRequest(pool, columns, ignore_labels, count, strategy, device, random)
    progress = TerminalProgress()
    with ExitStack() as reservations:
        targets = filter(None, (output, companion(output)))
        files = [reservations.enter_context(file_output(each, [*pool, labels], columns)) for each in targets]
        batch = choose_batch(request, ModelFolder(model) if model else None, labels, settings, progress)
        write_batch(batch, *(reservations.enter_context(each.writing()) for each in files))
    longest = (max(map(len, pick.record.fields.values())) for pick in batch.picks)
    if output.suffix.lower() == ".xlsx" and (cut := sum(each > MAX_XLSX_CELL_CHARACTERS for each in longest)):
        progress.warn(
            f"Cut {cut:,} of the texts to a cell's {MAX_XLSX_CELL_CHARACTERS:,} characters. "
            "Other formats keep them whole."
        )
    if companion(output) and not len(batch.labels):
        progress.warn(f"{companion(output)} lists no labels. Add them in the tool, or give --labels.")
    drawn = sum(pick.record.sampling == "random" for pick in batch.picks)
    share = "all" if random else f"{drawn:,} of them"
    say(f"Wrote {len(batch.picks):,} texts to {output}, {share} drawn at random.")
    how = "with --dev, or as training rows" if random else "after the earlier ones"
    say(f"{_next_step(output, batch)} {how}.")


def _next_step(output: Path, batch: AnnotationBatch) -> str:
    match output.suffix.lower():
        case ".json":
            return f"Import it into Label Studio with {companion(output)}; give `train` the JSON export"
        case ".jsonl":
            return f"Import it into doccano with {companion(output)}; give `train` the JSONL export"
        case _:
            column, answer = ("labels", "a; b") if batch.multi_label else ("label", "a label")
            return f"Fill in the column `{column}` with {answer} or {NONE_FITS}, and give `train` the file"

import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from labelpair.cli import options
from labelpair.terminal import TerminalProgress, say
from labelpair.workflows.prediction import Inputs, predict_into
from paircore.files.columns import Columns
from rerank.cascade import RerankMode
from serve.bulk.parts import MALFORMED
from serve.bulk.scoring import Scoring

_STAGES = {
    "lexical": "by lexical recall",
    "recall": "by recall",
    "rerank": "reranked",
    "skipped": "skipped for lack of text",
    MALFORMED: "skipped as malformed",
}


def predict(
    model: options.ModelPath,
    files: Annotated[list[Path], Argument(metavar="INPUT...", help="The texts to label.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl, .xlsx or .parquet file.")
    ],
    rerank: Annotated[RerankMode, Option(help="auto takes a row only as far as it is in doubt.")] = "auto",
    max_loss: options.MaxLoss = None,
    submission: Annotated[
        bool, Option("--submission", help="Write just id,label, as competitions want.")
    ] = False,
    device: options.Device = "auto",
    text_col: options.TextCol = None,
    id_col: options.IdCol = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    on_error: Annotated[
        Literal["stop", "skip"], Option(help="skip writes a malformed row as skipped, with the reason.")
    ] = "stop",
    restart: Annotated[
        bool, Option("--restart", help="Drop what an unfinished job has done towards this output.")
    ] = False,
    ray: Annotated[
        str | None,
        Option(metavar="ADDRESS|local", help="Label on the Ray cluster at HOST:PORT, or a local one."),
    ] = None,
) -> None:
    """Label texts with a trained model. After a stop or a kill, the same command goes on."""
    started = time.monotonic()
    stages = predict_into(
        output,
        model,
        Inputs(
            files,
            Columns(tuple(text_col or ()), id=id_col, encoding=encoding, sheet=sheet),
            on_error == "skip",
        ),
        Scoring(rerank=rerank, device=device, max_loss=max_loss),
        TerminalProgress(),
        submission=submission,
        ray=ray,
        restart=restart,
    )
    written = stages.total()
    shares = ", ".join(
        f"{stages[stage]:,} ({stages[stage] / written:.1%}) {how}"
        for stage, how in _STAGES.items()
        if stages[stage]
    )
    say(f"Wrote {written:,} rows to {output} in {time.monotonic() - started:.1f} s: {shares}.")

import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from labelpair.cli import options
from labelpair.terminal import TerminalProgress, say
from labelpair.workflows.predict import Inputs, Outputs, predict_into
from labelpair_serve.batch.parts import MALFORMED, Scoring
from paircascade.cascade import RerankMode
from paircore.io.columns.options import Columns

_STAGES = {
    "lexical": "by lexical recall",
    "recall": "by recall",
    "rerank": "reranked",
    "skipped": "skipped for lack of text",
    MALFORMED: "skipped as malformed",
}
_DOUBTS = {
    "unsure": "unsure",
    "no_fit": "that fit no label",
    "no_text": "with no text",
    "unchecked": "unchecked for lack of held-out rows",
}


@options.with_groups
def predict(
    model: options.ModelPath,
    files: Annotated[list[Path], Argument(metavar="INPUT...", help="The texts to label.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl, .xlsx or .parquet file.")
    ],
    keep_columns: Annotated[
        bool,
        Option(
            "--keep-columns", help="Write the input's own columns, with results and room for corrections."
        ),
    ] = False,
    precision: options.Precision = None,
    report: options.Report = None,
    rerank: Annotated[RerankMode, Option(help="auto stops at the first confident stage.")] = "auto",
    max_loss: options.MaxLoss = None,
    submission: Annotated[
        bool, Option("--submission", help="Write just id,label, as competitions want.")
    ] = False,
    device: options.Device = "auto",
    *,
    columns: Annotated[
        Columns, options.COLUMNS.only("prefix", "text_col", "label_col", "id_col", "encoding", "sheet")
    ],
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
    """Label texts with a trained model. After a stop or a kill, the same command resumes."""
    started = time.monotonic()
    totals = predict_into(
        Outputs(output, submission, keep_columns, report),
        model,
        Inputs(files, columns, on_error == "skip"),
        Scoring(rerank=rerank, device=device, max_loss=max_loss, precision=precision),
        TerminalProgress(),
        ray=ray,
        restart=restart,
    )
    stages, doubts, written = totals.stages, totals.doubts, totals.stages.total()
    shares = ", ".join(
        f"{stages[stage]:,} ({stages[stage] / written:.1%}) {how}"
        for stage, how in _STAGES.items()
        if stages[stage]
    )
    say(f"Wrote {written:,} rows to {output} in {time.monotonic() - started:.1f} s: {shares}.")
    if keep_columns or precision is not None:
        causes = ", ".join(f"{doubts[doubt]:,} {cause}" for doubt, cause in _DOUBTS.items() if doubts[doubt])
        causes += f", less {totals.settled:,} with your tag or correction" * bool(totals.settled)
        marked = doubts.total() - totals.settled
        say(
            f"Marked {marked:,} ({marked / written:.1%}) for review: {causes}."
            if marked
            else "No row needs review."
        )
    if report:
        say(f"Wrote the report to {report}.")

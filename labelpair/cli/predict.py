import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelpair.cli import options
from labelpair.terminal import TerminalProgress, say
from labelpair.workflows.recollection import trained_columns, watch_fields
from paircore.files.columns import Columns
from paircore.files.prediction_writers import check_output, write_predictions
from paircore.files.reading import count_records, read_records
from paircore.model_folder import ModelFolder
from paircore.predictions import Prediction
from rerank.cascade import RerankMode
from rerank.storage import load_cascade
from serve.batch import predict_stream

_STAGES = {
    "lexical": "by lexical recall",
    "recall": "by recall",
    "rerank": "reranked",
    "skipped": "skipped for lack of text",
}


def predict(
    model: options.ModelPath,
    files: Annotated[list[Path], Argument(metavar="INPUT...", help="The texts to label.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl, .xlsx or .parquet file.")
    ],
    rerank: Annotated[RerankMode, Option(help="auto reranks only where recall is in doubt.")] = "auto",
    submission: Annotated[
        bool, Option("--submission", help="Write just id,label, as competitions want.")
    ] = False,
    device: options.Device = "auto",
    text_col: options.TextCol = None,
    id_col: options.IdCol = None,
    encoding: options.Encoding = None,
) -> None:
    """Label texts with a trained model."""
    started = time.monotonic()
    check_output(output, submission=submission, inputs=files)
    folder = ModelFolder(model)
    columns, trained_on = (
        Columns(tuple(text_col or ()), id=id_col, encoding=encoding),
        trained_columns(folder),
    )
    total = count_records(files, columns, trained_on=trained_on)
    records = read_records(files, columns, labels="ignore", trained_on=trained_on)
    progress = TerminalProgress()
    predictions = predict_stream(
        load_cascade(folder, device, bulk=True),
        watch_fields(records, folder, progress),
        rerank,
        progress,
        total,
    )
    stages: Counter[str] = Counter()
    written = write_predictions(output, _counted(predictions, stages), submission=submission)
    shares = ", ".join(
        f"{stages[stage]:,} ({stages[stage] / written:.1%}) {how}"
        for stage, how in _STAGES.items()
        if stages[stage]
    )
    say(f"Wrote {written:,} rows to {output} in {time.monotonic() - started:.1f} s: {shares}.")


def _counted(predictions: Iterable[Prediction], stages: Counter[str]) -> Iterator[Prediction]:
    for prediction in predictions:
        stages[prediction.stage] += 1
        yield prediction

"""An analyst's whole job from the command line, at its usual size and at ten times that."""

import gzip
import json
import shutil
from itertools import cycle, islice
from pathlib import Path

from benchmarks.accuracy import Figures
from benchmarks.commands import Run, labelpair
from paircore.io.write.tables import write_xlsx

_BATCH = "patents/batch.jsonl.gz"
_USUAL_ROWS, _ROWS_A_TAG = 10_000, 100
_FIELDS = ("title", "assignee", "abstract")


def ten_times_sheet(data: Path, work: Path) -> Figures:
    once, tenfold = (_loop(data, work / f"sheet-{rows}", rows) for rows in (_USUAL_ROWS, 10 * _USUAL_ROWS))
    return {
        step: {
            "once": once[step].cost,
            "ten_times": tenfold[step].cost,
            "time_ratio": tenfold[step].seconds / once[step].seconds,
            "memory_ratio": tenfold[step].peak_gb / once[step].peak_gb,
        }
        for step in once
    }


def _loop(data: Path, folder: Path, rows: int) -> dict[str, Run]:
    """Train on a workbook's tags, tag the rest, train on that sheet, and tag it again."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    export, tagged, model = folder / "export.xlsx", folder / "tagged.xlsx", folder / "model"
    labelled = map(json.loads, (data / "patents/train.json").read_bytes().splitlines())
    with gzip.open(data / _BATCH) as file:
        others = list(map(json.loads, file))
    tags = cycle(list(labelled))
    patents = (row if at % _ROWS_A_TAG else next(tags) for at, row in enumerate(islice(cycle(others), rows)))
    write_xlsx(
        export,
        dict.fromkeys(("publication number", *_FIELDS, "label"), str),
        (
            [f"CN{10**8 + at}A", *(row.get(name) or "" for name in _FIELDS), str(row.get("label_id", ""))]
            for at, row in enumerate(patents)
        ),
    )
    runs = {"train": labelpair("train", export, "-o", model, "--preset", "fast")}
    runs["predict"] = labelpair("predict", model, export, "-o", tagged, "--keep-columns")
    runs["train_from"] = labelpair("train", tagged, "--from", model, "-o", model)
    # Under another name, the sheet has no known checksum and is compared with the input cell by cell.
    shutil.copyfile(tagged, copy := folder / "copy.xlsx")
    runs["predict_over_a_sheet"] = labelpair("predict", model, tagged, "-o", copy, "--keep-columns")
    return runs

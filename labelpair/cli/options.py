"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from paircore.io.columns import options as columns
from paircore.onnx.runtime import DeviceChoice
from paircore.predictions import check_precision
from paircore.settings import schema as settings

TrainFiles = Annotated[
    list[Path], Argument(metavar="TRAIN...", help="Labelled CSV, TSV, Excel, JSON, JSON Lines or Parquet.")
]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A folder that `train` wrote.")]
Labels = Annotated[
    Path | None, Option(metavar="FILE", help="A table of labels: id, name, description, keywords, examples.")
]
Dev = Annotated[
    Path | None,
    Option(metavar="FILE", help="Labelled rows to weigh the reranker on, so that none need be held out."),
]
Unlabeled = Annotated[
    list[Path] | None, Option(metavar="FILE", help="Texts of the same kind, with no labels; repeatable.")
]
Pairs = Annotated[Path | None, Option(metavar="DIR", help="Train the reranker on this pair set.")]
Preset = Annotated[
    settings.Preset | None,
    Option(help="fast is lexical recall alone; best reads more, slowly. [default: balanced]"),
]
Config = Annotated[Path | None, Option(metavar="FILE.toml", help="Settings. Options override them.")]
Backbone = Annotated[
    str | None, Option(metavar="NAME_OR_FOLDER", help="A Hugging Face model. [default: by language]")
]
Task = Annotated[
    settings.Task | None, Option(help="One label to a text, or any number. [default: as the rows have]")
]
Seed = Annotated[int | None, Option(metavar="N", help="For every random choice. [default: 0]")]
Device = Annotated[DeviceChoice, Option(help="auto takes a GPU if there is one.")]
MaxLoss = Annotated[
    float | None,
    Option(
        min=0,
        max=1,
        metavar="X",
        help="The most accuracy to trade for speed. [default: 0.005 if trained with --unlabeled]",
    ),
]
Json = Annotated[bool, Option("--json", help="Print the metrics as JSON.")]
RowsFile = Annotated[
    Path | None, Option("--output", "-o", metavar="ROWS_FILE", help="Write each row's prediction and truth.")
]
TextCol = Annotated[
    list[str] | None,
    Option(
        metavar="[ROLE=]NAME",
        help="A text column, by name or number; repeatable. Roles: title, assignee, abstract, text.",
    ),
]
LabelCol = Annotated[
    str | None,
    Option(
        metavar="NAME", help="The column of labels, by name or number, or several as A,B,C or FIRST..LAST."
    ),
]
LabelSep = Annotated[str | None, Option(metavar="TEXT", help="What joins several labels in one cell.")]
IdCol = Annotated[
    str | None,
    Option(
        metavar="NAME", help="The column of ids, by name or number. [default: detected, or the row's number]"
    ),
]
GroupCol = Annotated[
    str | None,
    Option(metavar="NAME", help="Rows that are equal in this column, named or numbered, are never split up."),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text files, such as big5. [default: detected]")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number. [default: detected]")
]
LabelLevel = Annotated[columns.LabelLevel | None, Option(help="Cut IPC and CPC codes down to this level.")]
Report = Annotated[
    Path | None, Option("--report", metavar="FILE.html", help="Also write a page with plots, for a browser.")
]


def _checked(precision: float | None) -> float | None:
    check_precision(precision)
    return precision


Precision = Annotated[
    float | None,
    Option(
        metavar="X",
        callback=_checked,
        help="Answer only where this share of answers is right, such as 0.9. Mark the other rows for review.",
    ),
]

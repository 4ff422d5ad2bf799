from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from labelpair.cli import options
from labelpair.terminal import TerminalProgress, print_json, say
from labelpair.workflows.landscape.counts import Language
from labelpair.workflows.landscape.families import Status
from labelpair.workflows.landscape.making import MAX_TOP, LandscapeRequest, make_landscape
from paircore.io.columns.options import Columns

_UNSETTLED: dict[Status, str] = {
    "review": "Counted, but awaiting review",
    "unchecked": "Counted, but unchecked",
    "unanswered": "Left out, awaiting review with no label",
    "untagged": "Left out, not tagged",
    "none_fits": "Left out, since no label fits",
}


def _column(description: str) -> Any:
    return Option(metavar="NAME", help=f"{description} [default: detected]")


@options.with_groups
def landscape(
    file: Annotated[
        Path,
        Argument(
            metavar="TAGGED", help="A sheet from `predict --keep-columns`, or one with your own labels."
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The landscape: .html or .xlsx.")],
    title: Annotated[str | None, Option(metavar="TEXT", help="The title at the top.")] = None,
    language: Annotated[Language | None, Option(help="Chinese or English. [default: as the labels]")] = None,
    top: Annotated[
        int, Option(min=1, max=MAX_TOP, metavar="N", help="How many applicants and countries.")
    ] = 10,
    prefix: Annotated[
        str | None, _column("The prefix of the model's columns that hold the technologies.")
    ] = None,
    label_col: Annotated[str | None, _column("Your own column of technologies, or several as A,B.")] = None,
    effect_col: Annotated[str | None, _column("The effects: a prefix, a column, or several as A,B.")] = None,
    year_col: Annotated[str | None, _column("The column of dates or years.")] = None,
    applicant_col: Annotated[str | None, _column("The column of applicants.")] = None,
    country_col: Annotated[str | None, _column("The column of countries or offices.")] = None,
    group_col: Annotated[str | None, _column("The column that is equal within a patent family.")] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="A table of labels, for headings that the sheet lacks.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the counts as JSON.")] = False,
    *,
    columns: Annotated[Columns, options.COLUMNS.only("text_col", "label_sep", "id_col", "encoding", "sheet")],
) -> None:
    """Chart a tagged sheet's patent families by technology, year, applicant, country and effect."""
    request = LandscapeRequest(
        columns=replace(columns, prefix=prefix, label=label_col, group=group_col),
        effect_col=effect_col,
        year_col=year_col,
        applicant_col=applicant_col,
        country_col=country_col,
        labels=labels,
        language=language,
        title=title,
        top=top,
    )
    result = make_landscape(file, output, request, TerminalProgress())
    if as_json:
        print_json(result.summary())
        return
    rows = result.rows_by_status
    say(f"Wrote {output}. Families drawn: {result.total:,}. Rows read: {rows.total():,}.")
    for status, words in _UNSETTLED.items():
        if rows[status]:
            say(f"{words}: {rows[status]:,} of the rows.")

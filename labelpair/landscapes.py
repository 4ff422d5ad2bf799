"""A patent landscape, as a Python function."""

from typing import Any, Unpack

from labelpair.arguments import check_choice, check_count, path_of, progress_for
from labelpair.options import Column, ColumnOptions, PathName, columns_from
from labelpair.workflows.landscape.counts import Language
from labelpair.workflows.landscape.making import LandscapeRequest, make_landscape
from paircore.io.read.label_table import LabelTable
from paircore.io.read.sources import Data


def landscape(
    data: Data,
    output: PathName | None = None,
    *,
    title: str | None = None,
    language: Language | None = None,
    top: int = 10,
    effect_col: Column | None = None,
    year_col: Column | None = None,
    applicant_col: Column | None = None,
    country_col: Column | None = None,
    labels: LabelTable | None = None,
    verbose: bool = False,
    **options: Unpack[ColumnOptions],
) -> dict[str, Any]:
    """Chart patent families by technology, year, applicant, country and effect.

    Args:
        data: A sheet from `predict --keep-columns`, or rows with your own labels: a path, a DataFrame or a
            list of dicts.
        output: The page (`.html`) or the workbook (`.xlsx`) to write. Without one, nothing is written.
        title: The title at the top.
        language: `"zh"` or `"en"`. By default, that of the labels.
        top: How many applicants and countries to draw, up to 30.
        effect_col: The effects: a model's prefix, a column, or several as `"A,B"`.
        year_col: The column of dates or years.
        applicant_col: The column of applicants.
        country_col: The column of countries or offices.
        labels: A label table, for headings that the rows lack.
        verbose: Show on stderr which columns are read.
        **options: See `ColumnOptions`. `prefix` or `label_col` names the technologies, and
            `group_col` the families.

    Returns:
        The counts that `labelpair landscape --json` prints.
    """
    check_count("top", top, 1)
    if language is not None:
        check_choice("language", language, Language)
    effect, year, applicant, country = (
        None if each is None else str(each) for each in (effect_col, year_col, applicant_col, country_col)
    )
    request = LandscapeRequest(
        columns=columns_from(options),
        effect_col=effect,
        year_col=year,
        applicant_col=applicant,
        country_col=country,
        labels=labels,
        language=language,
        title=title,
        top=top,
    )
    return make_landscape(data, path_of(output, "output"), request, progress_for(verbose)).summary()

"""Reading a tagged sheet into a landscape, and writing that as a page or a workbook."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from labelpair.outputs.rule import file_output
from labelpair.reports.landscape.page import write_landscape_page
from labelpair.reports.landscape.text import LandscapeText
from labelpair.reports.landscape.workbook import write_landscape_workbook
from labelpair.workflows.landscape.bibliography import Bibliography
from labelpair.workflows.landscape.counts import Dimension, Landscape, Language
from labelpair.workflows.landscape.facets import EFFECT_HINT, choose_facets, facet_name
from labelpair.workflows.landscape.families import Publication, Tags, as_families
from labelpair.workflows.landscape.tags import read_tags
from labelpair.workflows.loading.input_checks import each_input, paths_in
from labelpair.workflows.taxonomy.label_set import name_from_id
from paircore.errors import DataError, SettingsError
from paircore.io.columns.header import Header, MissingColumnError
from paircore.io.columns.options import Columns
from paircore.io.read.label_table import LabelTable, read_label_table
from paircore.io.read.layouts import header_of
from paircore.io.read.records import Reading, readings
from paircore.io.read.sources import Data
from paircore.languages import language_shares
from paircore.progress import Progress
from paircore.records import Record
from paircore.splits import group_numbers

MAX_ROWS = 100_000
MAX_TECHNOLOGIES = 500
MAX_TOP = 30

_WRITERS = {".html": write_landscape_page, ".htm": write_landscape_page, ".xlsx": write_landscape_workbook}
_TITLE_CHARACTERS = 200


@dataclass(frozen=True, kw_only=True)
class LandscapeRequest:
    """What the user said about a landscape. Whatever is unset is detected."""

    columns: Columns
    effect_col: str | None = None
    year_col: str | None = None
    applicant_col: str | None = None
    country_col: str | None = None
    labels: LabelTable | None = None
    language: Language | None = None
    title: str | None = None
    top: int = 10


def make_landscape(
    data: Data, output: Path | None, request: LandscapeRequest, progress: Progress
) -> Landscape:
    if not 0 < request.top <= MAX_TOP:
        raise SettingsError(f"--top can't be {request.top}. Give a number from 1 to {MAX_TOP}.")
    if output is None:
        return read_landscape(data, request, progress)
    if not (write := _WRITERS.get(output.suffix.lower())):
        raise SettingsError(
            f"A landscape is a page or a workbook, but its name is {output}. End it in .html or .xlsx."
        )
    with file_output(output, paths_in(data, request.labels)) as file:
        landscape = read_landscape(data, request, progress)
        with file.writing() as draft:
            write(draft, landscape, LandscapeText(landscape, request.title))
    return landscape


def read_landscape(data: Data, request: LandscapeRequest, progress: Progress) -> Landscape:
    columns = request.columns
    table = [] if request.labels is None else read_label_table(request.labels)
    header, rows = _read_sheet(data, columns)
    technology, effect = choose_facets(header, columns, request.effect_col)
    technologies = read_tags(header, technology, columns, table, progress)
    _check_technologies(technologies, header.source, facet_name(technology))
    effects = (
        read_tags(header, effect, columns, (), progress) if effect else [Tags((), "untagged")] * len(rows)
    )

    layout, facts = rows[0].layout, Bibliography(header, progress)
    assert layout is not None
    numbers = [
        *header.known_as("publication", ()),
        *filter(None, [layout.id]),
        *header.known_as("application", ()),
    ]
    number = layout.id if columns.id or not numbers else numbers[0]
    publications = map(
        Publication,
        [
            header.text(row, number or "") or each.record.id
            for row, each in zip(header.rows, rows, strict=True)
        ],
        [each.record.title[:_TITLE_CHARACTERS] if _has_text(each.record) else "" for each in rows],
        facts.links(),
        facts.years(request.year_col),
        facts.applicants(request.applicant_col),
        facts.offices(request.country_col, numbers),
        technologies,
        effects,
    )
    families = as_families(list(publications), _family_numbers(header, rows))

    effect_name = facet_name(effect) if effect else ""
    chosen = facts.columns | ({"family": layout.group} if layout.group else {})
    sources = {"technology": facet_name(technology), "effect": effect_name} | chosen
    progress.note(
        f"{header.source}: {', '.join(f'{part} from {name!r}' for part, name in sources.items() if name)}."
    )
    dimensions: list[Dimension] = ["year", "applicant", "office", "effect"]
    last_published = facts.last_published()
    return Landscape(
        families,
        request.language or _language(technologies, rows),
        request.top,
        [each for each in dimensions if sources.get(each)],
        chosen,
        facts.date_kind,
        last_published,
        facts.incomplete_from(last_published),
        "" if request.effect_col or EFFECT_HINT.search(effect_name) else effect_name,
    )


def _read_sheet(data: Data, columns: Columns) -> tuple[Header, list[Reading]]:
    inputs, columns = each_input(data), replace(columns, label=None, prefix=None)
    if len(inputs) != 1:
        raise DataError("A landscape is of one sheet. `predict --keep-columns` joins several exports.")
    try:
        rows = list(islice(readings(inputs[0], columns, labels="ignore"), MAX_ROWS + 1))
    except MissingColumnError:
        if columns.text:
            raise
        # Counting needs no text, but the reader does.
        columns = replace(columns, text=("assignee=1",))
        rows = list(islice(readings(inputs[0], columns, labels="ignore"), MAX_ROWS + 1))
    source = str(paths[0]) if (paths := paths_in(inputs[0])) else "The data"
    cells = [each.row for each in rows if each.row]
    if not rows or len(cells) < len(rows):
        raise DataError("A landscape needs rows with columns. Pass a path, a DataFrame or a list of dicts.")
    if len(rows) > MAX_ROWS:
        raise DataError(f"{source} has over {MAX_ROWS:,} rows, a landscape's limit. Narrow the search.")
    return header_of(source, cells), rows


def _check_technologies(tags: Sequence[Tags], source: str, name: str) -> None:
    count = len({path for each in tags for path in each.paths})
    if not count:
        raise DataError(
            f"{source}: no row has a label under {name!r}, so there is nothing to draw. Tag the rows, "
            "predict at a lower --precision, or name another column with --label-col."
        )
    if count > MAX_TECHNOLOGIES:
        raise DataError(
            f"{source} has {count:,} labels under {name!r}, past a landscape's limit of {MAX_TECHNOLOGIES}. "
            "Name a column of broader labels with --label-col."
        )


def _has_text(record: Record) -> bool:
    return any(text for field, text in record.fields.items() if field != "assignee")


def _family_numbers(header: Header, rows: Sequence[Reading]) -> list[int]:
    """An export's own families stand as they are, so that the counts agree with the database's."""
    numbers = [*header.known_as("application", ()), *header.known_as("publication", ())]

    def compared(reading: Reading) -> Record:
        record, row, layout = reading.record, reading.row, reading.layout
        assert row and layout
        # A column that was only taken for the text may hold anything, even the labels.
        is_guessed = all(
            set(names) <= {*layout.by_content} for role, names in layout.fields.items() if role != "assignee"
        )
        fields = record.fields if _has_text(record) and not (record.group or is_guessed) else {}
        number = next((f"{name} {text}" for name in numbers if (text := header.text(row, name))), None)
        return replace(record, fields=fields, group=record.group or number)

    return list(group_numbers(list(map(compared, rows))).tolist())


def _language(tags: Sequence[Tags], rows: Sequence[Reading]) -> Language:
    """That of the labels or, where they are only codes, of the texts."""
    names = sorted({name for each in tags for path in each.paths for name in path})
    words = [name for name in names if name_from_id(name)] or [each.record.title for each in rows[:200]]
    return "zh" if language_shares(words).get("zh", 0) > 1 / 3 else "en"

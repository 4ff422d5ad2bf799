"""The sheets of a landscape's workbook that list its patents."""

from collections.abc import Mapping, Sequence
from typing import Any

from labelpair.reports.landscape.text import LandscapeText
from labelpair.workflows.landscape.counts import Landscape
from labelpair.workflows.taxonomy.paths import LabelPath
from paircore.io.write.tables import MAX_XLSX_ROWS

_MAX_LINKS = 65_530
"""Excel's limit for one sheet."""
_MAX_LINK_CHARACTERS = 2_000


def fill_patents(sheet: Any, landscape: Landscape, text: LandscapeText, styles: Mapping[str, Any]) -> None:
    """Every row of the input, with a filter. All that is counted is its family's."""
    matrices = landscape.matrices
    shown = [each for each in matrices if each != "year"]
    keys = ("family", "number", "name", "row_status", "technology", "dimension.year")
    names = [*map(text, keys), *map(text.dimension, shown)]
    _start(sheet, names, [12, 20, 60, 34, 40, 8, 40, 22, 26], styles)
    line = links = 0
    for number, family in enumerate(landscape.families):
        shared = [list(map(text.whole_name, family.technology.paths)), family.year]
        shared += [list(matrices[each].values[number]) for each in shown]
        for row in family.members:
            line += 1
            is_link = 0 < len(row.link) < _MAX_LINK_CHARACTERS and (links := links + 1) <= _MAX_LINKS
            if is_link:
                sheet.write_url(line, 1, row.link)
            cells = [number + 1, row.id, row.title, text(f"state.{row.technology.status}"), *shared]
            _write_row(sheet, line, cells, styles["link"] if is_link else None)
    sheet.autofilter(0, 0, line, len(names) - 1)


class FamilyLists:
    """A sheet on which the families behind each number are one range of rows, for a link to select."""

    def __init__(
        self, sheet: Any, landscape: Landscape, text: LandscapeText, styles: Mapping[str, Any]
    ) -> None:
        self._sheet, self._landscape, self._text, self._line = sheet, landscape, text, 1
        names = [text(key) for key in ("cell", "technology", "number", "name", "dimension.year")]
        _start(
            sheet, [*names, text.dimension("applicant"), text("family")], [26, 40, 20, 60, 8, 40, 12], styles
        )

    def add(self, column: str, families: Mapping[LabelPath, Sequence[int]]) -> dict[LabelPath, str]:
        """List one column of a table, whose rows go down the hierarchy. Return the link for each row."""
        spans: dict[LabelPath, range] = {}
        for path, numbers in families.items():
            if numbers and path not in self._landscape.headings:
                own = self._write(column, path, numbers)
                for above in (path[:end] for end in range(len(path) + 1)):
                    spans[above] = range(spans.get(above, own).start, own.stop)
        # A family with two labels under one heading would be twice in that heading's range.
        for path, span in spans.items():
            if len(span) != len(families[path]):
                spans[path] = self._write(column, path, families[path])
        return {
            path: f"internal:'{self._sheet.name}'!A{span.start + 1}:G{span.stop}"
            for path, span in spans.items()
            if span.stop <= MAX_XLSX_ROWS
        }

    def _write(self, column: str, path: LabelPath, numbers: Sequence[int]) -> range:
        lines, name = range(self._line, self._line + len(numbers)), self._text.whole_name(path)
        for line, number in zip(lines if lines.stop <= MAX_XLSX_ROWS else (), numbers, strict=False):
            family = self._landscape.families[number]
            own = [
                [row.id for row in family.members],
                family.members[0].title,
                family.year,
                family.applicants,
            ]
            _write_row(self._sheet, line, [column, name, *own, number + 1])
        self._line = lines.stop
        return lines


def _start(sheet: Any, names: Sequence[str], widths: Sequence[int], styles: Mapping[str, Any]) -> None:
    for column, (name, width) in enumerate(zip(names, widths, strict=False)):
        sheet.set_column(column, column, width, styles["listed"])
        sheet.write_string(0, column, name, styles["first header"])
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.set_landscape()


def _write_row(sheet: Any, line: int, cells: Sequence[Any], second_style: Any = None) -> None:
    # Plain `write` would make formulas and links of text that looks like them.
    for column, cell in enumerate(cells):
        if isinstance(cell, int):
            sheet.write_number(line, column, cell)
        elif cell:
            joined = cell if isinstance(cell, str) else "; ".join(cell)
            sheet.write_string(line, column, joined, second_style if column == 1 else None)

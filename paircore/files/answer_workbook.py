"""A workbook to fill in: the texts, an answer column with a list to choose from, and the labels."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paircore.files.answer_rows import ONE_ANSWER, SEVERAL_ANSWERS, field_columns

MAX_CELL_CHARACTERS = 32_767

_CHOICES_SHEET = "Choices"
_CHOICES_HEADER = ("Answer", "Meaning", "Typical words")


def write_answer_workbook(
    path: Path, rows: Sequence[Mapping[str, Any]], choices: Sequence[Sequence[str]]
) -> None:
    import xlsxwriter

    header, content = list(rows[0]), io.BytesIO()
    texts = {name for (name,) in field_columns(header).values()}
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        wrapped = workbook.add_format({"text_wrap": True, "valign": "top"})
        # As text, or a typed 00 would become 0, and 1-2 a date.
        typed = workbook.add_format({"num_format": "@", "valign": "top", "bg_color": "#FFF8DC"})
        sheet = workbook.add_worksheet("Texts")
        for column, name in enumerate(header):
            if name in (ONE_ANSWER, SEVERAL_ANSWERS):
                sheet.set_column(column, column, 28, typed)
                if choices:
                    source = f"={_CHOICES_SHEET}!$A$2:$A${len(choices) + 1}"
                    # The list is an offer: several labels or a new one can be typed.
                    offer = {"validate": "list", "source": source, "show_error": False}
                    sheet.data_validation(1, column, len(rows), column, offer)
            else:
                is_long = name in texts and any(len(row[name]) > 40 for row in rows)
                sheet.set_column(column, column, 60 if is_long else 22, wrapped)
        _fill(sheet, header, [list(row.values()) for row in rows], bold)
        if choices:
            sheet = workbook.add_worksheet(_CHOICES_SHEET)
            sheet.set_column(0, len(_CHOICES_HEADER) - 1, 40)
            _fill(sheet, _CHOICES_HEADER, choices, bold)
    path.write_bytes(content.getvalue())


def _fill(sheet: Any, header: Sequence[str], rows: Sequence[Sequence[Any]], header_format: Any) -> None:
    sheet.freeze_panes(1, 0)
    sheet.write_row(0, 0, header, header_format)
    for number, cells in enumerate(rows, 1):
        for column, cell in enumerate(cells):
            if cell not in (None, ""):
                # Plain `write` would make formulas and links of text that looks like them.
                (sheet.write_string if isinstance(cell, str) else sheet.write_number)(number, column, cell)

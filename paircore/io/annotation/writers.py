"""Texts to label, as a spreadsheet, as Label Studio's tasks or as doccano's lines."""

import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from paircore.errors import SettingsError
from paircore.io.annotation import answers as names
from paircore.io.annotation.answers import ONE_ANSWER, SEVERAL_ANSWERS, field_columns
from paircore.io.write.tables import write_csv
from paircore.labels import Label, LabelSet
from paircore.predictions import Candidate
from paircore.records import Record

MAX_CELL_CHARACTERS = 32_767
_CHOICES_SHEET = "Choices"
_CHOICES_HEADER = ("Answer", "Meaning", "Typical words")
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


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


@dataclass(frozen=True, slots=True)
class Pick:
    record: Record
    guess: tuple[str, ...] | None = None
    """`None` where there is no model to guess; `()` is "none fits"."""
    candidates: Sequence[Candidate] = ()
    """Best first: the guess, then the label that just missed."""


@dataclass(frozen=True, slots=True)
class Batch:
    picks: list[Pick]
    labels: LabelSet
    multi_label: bool

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(field for pick in self.picks for field in pick.record.fields))

    @property
    def choices(self) -> list[Label]:
        return [*self.labels, *[Label(names.NONE_FITS)] * self.multi_label]


def companion(path: Path) -> Path | None:
    """The second file that a labelling tool needs, which lists the labels."""
    ending = {".json": ".config.xml", ".jsonl": ".labels.json"}.get(path.suffix.lower())
    return path.with_suffix(ending) if ending else None


def check_batch_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise SettingsError(
            f"The name {path} does not tell the format. End it in .xlsx or .csv for a spreadsheet, "
            "in .json for Label Studio, or in .jsonl for doccano."
        )


def write_batch(batch: Batch, path: Path, *companions: Path) -> None:
    _WRITERS[path.suffix.lower()](batch, path, *companions)


def _write_csv(batch: Batch, path: Path) -> None:
    rows = _sheet_rows(batch)
    write_csv(path, dict.fromkeys(rows[0], str), (list(row.values()) for row in rows))


def _write_workbook(batch: Batch, path: Path) -> None:
    choices = [
        (names.answer_cell([label.id], several=batch.multi_label), label.wording, ", ".join(label.keywords))
        for label in batch.choices
    ]
    write_answer_workbook(path, _sheet_rows(batch), choices)


def _write_label_studio(batch: Batch, path: Path, config: Path) -> None:
    tasks: list[dict[str, Any]] = [{"data": row} for row in _tool_rows(batch)]
    for task, pick in zip(tasks, batch.picks, strict=True):
        if pick.guess is not None:
            value = {"choices": list(pick.guess or [names.NONE_FITS])}
            result = {"from_name": names.ONE_ANSWER, "to_name": "text", "type": "choices", "value": value}
            score = pick.candidates[0].score
            task["predictions"] = [{"model_version": "labelpair", "score": score, "result": [result]}]
    _write_json(path, tasks)

    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Text", name="text", value="$text")
    kind = "multiple" if batch.multi_label else "single"
    question = ElementTree.SubElement(view, "Choices", name=names.ONE_ANSWER, toName="text", choice=kind)
    for label in batch.choices:
        # In a value, `$` would name a key of the task. An alias is what gets exported.
        shown = _NOT_IN_XML.sub(" ", f"{label.id} {_added_name(label)}".strip()).replace("$", "＄")
        alias = {} if shown == label.id else {"alias": label.id}
        ElementTree.SubElement(question, "Choice", {"value": shown} | alias)
    ElementTree.indent(view)
    config.write_text(ElementTree.tostring(view, encoding="unicode") + "\n", encoding="utf-8")


def _write_doccano(batch: Batch, path: Path, labels: Path) -> None:
    # A guess under `label` would be exported as if someone had chosen it.
    lines = [json.dumps(row | {names.ONE_ANSWER: []}, ensure_ascii=False) + "\n" for row in _tool_rows(batch)]
    path.write_text("".join(lines), encoding="utf-8")
    _write_json(labels, [{"text": label.id} for label in batch.choices])


def _write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def _sheet_rows(batch: Batch) -> list[dict[str, Any]]:
    answer, fields = names.SEVERAL_ANSWERS if batch.multi_label else names.ONE_ANSWER, batch.fields
    return [
        {"id": pick.record.id}
        | {names.field_column(field): pick.record.fields.get(field, "") for field in fields}
        | {answer: None}
        | notes
        for pick, notes in zip(batch.picks, _notes(batch), strict=True)
    ]


def _tool_rows(batch: Batch) -> list[dict[str, Any]]:
    """The tools show one text, so the fields travel beside it."""
    fields = [] if batch.fields == ["text"] else batch.fields
    columns = {
        names.spelled_out(field) if field == "text" else names.field_column(field): field for field in fields
    }
    return [
        {"id": pick.record.id, "text": "\n".join(filter(None, pick.record.fields.values()))}
        | {column: pick.record.fields.get(field, "") for column, field in columns.items()}
        | notes
        | {names.OWN_ID: pick.record.id}
        for pick, notes in zip(batch.picks, _notes(batch), strict=True)
    ]


def _notes(batch: Batch) -> list[dict[str, Any]]:
    """What stands beside each text, less the columns that would be empty throughout."""
    added_names = {label.id: _added_name(label) for label in batch.labels}
    rows = []
    for place, pick in enumerate(batch.picks, 1):
        row: dict[str, Any] = {}
        if pick.guess is not None:
            missed = [each.label for each in pick.candidates if each.label not in pick.guess][:1]
            cells = (
                names.answer_cell(pick.guess, several=batch.multi_label),
                "; ".join(filter(None, (added_names[label] for label in pick.guess))),
                pick.candidates[0].score,
                names.answer_cell(missed, several=batch.multi_label) if missed else "",
            )
            row = dict(zip(names.GUESS_COLUMNS, cells, strict=True))
        rows.append(row | {names.GROUP: pick.record.group or "", names.MARK: place})
    used = {name for row in rows for name, cell in row.items() if cell != ""}
    return [{name: cell for name, cell in row.items() if name in used} for row in rows]


def _added_name(label: Label) -> str:
    """Nothing if the id says it already."""
    return "" if label.name.split() == label.id.replace("_", " ").split() else label.name


_WRITERS: dict[str, Callable[..., None]] = {
    ".xlsx": _write_workbook,
    ".csv": _write_csv,
    ".json": _write_label_studio,
    ".jsonl": _write_doccano,
}

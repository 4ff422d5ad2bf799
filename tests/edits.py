"""Editing a table as a user would, and looking at what a model has stored."""

import csv
from pathlib import Path

import openpyxl

from paircascade.storage.save import read_training_rows
from paircore.store.model_folder import ModelFolder


def type_into(path, row_id, column, value, save_as=None):
    """In the row that has `row_id` in any cell. A column that is not there is added."""
    if str(path).endswith(".xlsx"):
        workbook = openpyxl.load_workbook(path)
        sheet = workbook.worksheets[0]
        names = [cell.value for cell in sheet[1]]
        place = names.index(column) + 1 if column in names else len(names) + 1
        number = next(at for at, row in enumerate(sheet.values, 1) if row_id in row)
        sheet.cell(1, place).value, sheet.cell(number, place).value = column, value
        workbook.save(save_as or path)
        return
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    next(row for row in rows if row_id in row.values())[column] = value
    write_table(save_as or path, rows)


def write_table(path, rows):
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row))
        writer.writeheader()
        writer.writerows(rows)


def stored_rows(model):
    return read_training_rows(ModelFolder(Path(model)))


def stored_labels(model):
    return {row.id: "; ".join(sorted(row.labels)) for row in stored_rows(model)}


def snapshot(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}

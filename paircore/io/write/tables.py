"""One streaming writer for each format of table."""

import csv
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from paircore.errors import DataError
from paircore.io.formula_guard import guard
from paircore.io.rows import clean_text
from paircore.io.write.zip_files import ZipTarget, scratch_folder

Cell: TypeAlias = str | float | date | time | None
Cells: TypeAlias = Sequence[Cell]
ColumnTypes: TypeAlias = Mapping[str, type]
MAX_XLSX_ROWS = 1_048_575
MAX_XLSX_COLUMNS = 16_384
MAX_XLSX_CELL_CHARACTERS = 32_767
DEFAULT_WIDTH = 20
_XLSX_TIMES = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
_PARQUET_GROUP_ROWS = 20_000
# A workbook must have a date. With the day's own, the same rows would never give the same file.
_XLSX_DATE = datetime(2000, 1, 1)


def write_csv(path: Path, columns: ColumnTypes, rows: Iterable[Cells], separator: str = ",") -> None:
    # Without the byte-order mark, Excel garbles Chinese.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(guard, columns))
        writer.writerows([guard(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def write_tsv(path: Path, columns: ColumnTypes, rows: Iterable[Cells]) -> None:
    write_csv(path, columns, rows, "\t")


def check_sheet_rows(count: int) -> None:
    if count > MAX_XLSX_ROWS:
        raise DataError(f"A sheet holds {MAX_XLSX_ROWS:,} rows at most. Write .csv or .parquet.")


def write_xlsx(
    path: Path, columns: ColumnTypes, rows: Iterable[Cells], dress: Callable[[Any, Any], None] | None = None
) -> None:
    """`dress` is handed the workbook and its sheet before any cell is written."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    # ZIP64 is then used only for a part that needs it, past 2 GB.
    options = {"constant_memory": True, "nan_inf_to_errors": True, "use_zip64": True}
    try:
        with (
            scratch_folder(path) as scratch,
            closing(ZipTarget(path)) as file,
            xlsxwriter.Workbook(file, options | {"tmpdir": scratch}) as workbook,
        ):
            workbook.set_properties({"created": _XLSX_DATE})
            sheet = workbook.add_worksheet()
            sheet.set_column(0, len(columns) - 1, DEFAULT_WIDTH)
            sheet.freeze_panes(1, 0)
            if dress:
                dress(workbook, sheet)
            bold = workbook.add_format({"bold": True})
            times = {kind: workbook.add_format({"num_format": shown}) for kind, shown in _XLSX_TIMES.items()}
            # Plain `write` would make formulas and links of text that looks like them.
            for column, name in enumerate(columns):
                sheet.write_string(0, column, name, bold)
            for number, row in enumerate(rows, 1):
                check_sheet_rows(number)
                for column, cell in enumerate(row):
                    write = sheet.write_string if isinstance(cell, str) else sheet.write
                    write(number, column, cell, times.get(type(cell)))
    except FileCreateError as error:
        raise OSError(str(error)) from error


def write_parquet(path: Path, columns: ColumnTypes, rows: Iterable[Cells]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {
        float: pa.float64(),
        int: pa.int64(),
        bool: pa.bool_(),
        date: pa.date32(),
        datetime: pa.timestamp("us"),
    }
    schema = pa.schema({name: types.get(kind, pa.string()) for name, kind in columns.items()})
    remaining = iter(rows)
    with pq.ParquetWriter(path, schema) as writer:
        while group := list(islice(remaining, _PARQUET_GROUP_ROWS)):
            writer.write_table(pa.table(list(zip(*group, strict=True)), schema=schema))


TABLE_WRITERS: dict[str, Callable[[Path, ColumnTypes, Iterable[Cells]], None]] = {
    ".csv": write_csv,
    ".tsv": write_tsv,
    ".xlsx": write_xlsx,
    ".parquet": write_parquet,
}


def write_named_rows(path: Path, columns: ColumnTypes, rows: Iterable[Mapping[str, Any]]) -> None:
    """In a table, a list is joined. A `tuple` is labels, which are never left blank."""
    if write_table := TABLE_WRITERS.get(path.suffix.lower()):
        write_table(path, columns, ([_cell(row.get(name)) for name in columns] for row in rows))
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(clean_text(json.dumps(row, ensure_ascii=False)) + "\n" for row in rows)


def label_cell(labels: Iterable[str]) -> str:
    """A blank would mean unlabelled, so "none fits" is written as in the input."""
    return "; ".join(labels) or "[]"


def _cell(value: Any) -> str | float | None:
    if isinstance(value, tuple | list):
        value = label_cell(value) if isinstance(value, tuple) else "; ".join(value)
    return clean_text(value) if isinstance(value, str) else value

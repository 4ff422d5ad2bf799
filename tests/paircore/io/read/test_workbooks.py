import struct
from pathlib import Path

import pytest

from paircore.errors import DataError
from paircore.io.columns.options import Columns
from paircore.io.read.records import read_records, readings
from paircore.io.read.survey import survey
from paircore.io.read.workbook import size as workbook_size
from tests.paircore.sheets import save

TABLE = [["id", "标题", "label"], ["007", "伞", 3], [8, "=扇", "00"]]
EXPECTED = [("007", {"title": "伞"}, ("3",)), ("8", {"title": "=扇"}, ("00",))]


def read(path, sheet=None):
    return [(record.id, record.fields, record.labels) for record in read_records(path, Columns(sheet=sheet))]


@pytest.mark.parametrize("name", ["a.xlsx", "a.XLSX", "misnamed.xls"])
@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        [["Patents of May"], ["exported", "today"], [], *TABLE],
        [[], *([None, *row] for row in TABLE)],
        [*TABLE[:2], [], [" "], TABLE[0], TABLE[2]],
    ],
)
def test_a_sheet_reads_the_same_however_it_is_laid_out(tmp_path, name, rows):
    assert read(save(tmp_path / name, data=rows)) == EXPECTED


def test_notes_a_list_of_labels_and_empty_sheets_are_passed_over(tmp_path):
    legend = [["label", "meaning"], [3, "umbrellas"]]
    assert (
        read(save(tmp_path / "a.xlsx", notes=[["Read me"]], legend=legend, data=TABLE, empty=[])) == EXPECTED
    )


def test_rival_sheets_are_named_and_hiding_one_settles_it(tmp_path):
    with pytest.raises(DataError, match=r"sheets 'may' and 'june' could each.*--sheet"):
        read(save(tmp_path / "a.xlsx", may=TABLE, june=TABLE[:2]))
    path = save(tmp_path / "a.xlsx", lambda book: book.worksheets()[1].hide(), may=TABLE, june=TABLE[:2])
    assert read(path) == EXPECTED


@pytest.mark.parametrize("sheet", ["June 24", "june24", "3", 3, "1", "secret"])
def test_a_sheet_is_chosen_by_name_or_else_by_number(tmp_path, sheet):
    sheets = {"may": TABLE[:2], "secret": TABLE, "1": TABLE, "June 24": TABLE}
    path = save(tmp_path / "a.xlsx", lambda book: book.worksheets()[1].hide(), **sheets)
    assert read(path, sheet) == EXPECTED
    assert read(path, "may") == EXPECTED[:1]


def test_a_missing_or_empty_sheet_is_refused_with_the_others(tmp_path):
    path = save(tmp_path / "a.xlsx", may=TABLE, june=[])
    with pytest.raises(DataError, match=r"no sheet 'july'.*--sheet.*'may', 'june'"):
        read(path, "july")
    with pytest.raises(DataError, match=r"'june' has no rows.*--sheet.*'may'"):
        read(path, "june")


def test_a_sheet_with_corrections_is_found_whichever_was_named_for_other_files(tmp_path):
    path = save(tmp_path / "a.xlsx", old=TABLE, new=[["text", "labelpair_correction"], ["伞", "a"]])
    assert read(path) == read(path, "may") == [("1", {"text": "伞"}, ("a",))]


def test_the_list_of_labels_is_no_sheet_that_was_passed_over(tmp_path):
    path = save(tmp_path / "a.xlsx", Texts=TABLE, Choices=[["label"], ["a"]], effect_choices=[["b"]])
    assert survey(path).notes == []


def test_the_format_of_excel_97():
    path = Path(__file__).with_name("excel97.xls")
    assert read(path) == read(path, "2") == EXPECTED
    assert survey(path).notes == [f"{path}: reading the sheet 'data', not 'notes'."]


def test_a_merged_label_belongs_to_each_of_its_rows(tmp_path):
    path = save(tmp_path / "a.xlsx", lambda book: book.worksheets()[0].merge_range("C2:C3", "x"), data=TABLE)
    assert [labels for *_, labels in read(path)] == [("x",), ("x",)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "has no rows"),
        (TABLE[:1], "has no rows"),
        ([["text", "text"], ["a", "b"]], "row 1: two columns"),
        ([["A title"], ["text", "label"], ["a", '["x']], "row 3: .* not a well-formed list"),
    ],
)
def test_a_bad_sheet_is_named_with_the_cause(tmp_path, rows, cause):
    with pytest.raises(DataError, match=cause):
        read(save(tmp_path / "a.xlsx", data=rows))


def test_a_cut_off_workbook_and_a_locked_one(tmp_path):
    path = save(tmp_path / "a.xlsx", data=TABLE)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(DataError, match="damaged, cut off"):
        read(path)
    path.write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + "EncryptedPackage".encode("utf-16-le"))
    with pytest.raises(DataError, match="password"):
        read(path)


def test_a_locked_workbook_of_excel_97(tmp_path):
    # The record that names the last user becomes the one that asks for a password.
    content = Path(__file__).with_name("excel97.xls").read_bytes()
    place = content.index(bytes.fromhex("5c007000"))
    (tmp_path / "a.XLS").write_bytes(content[:place] + bytes.fromhex("2f0070000100") + content[place + 6 :])
    with pytest.raises(DataError, match="password"):
        read(tmp_path / "a.XLS")


def test_size_limits(tmp_path, monkeypatch):
    def far_away(value):
        return lambda book: book.worksheets()[0].write("ZZ40000", value, book.add_format({"bold": True}))

    def diagonal(book):
        for place in range(5, 2000):
            book.worksheets()[0].write(place, place, 1)

    with pytest.raises(DataError, match="1,998 columns and 1,998 rows, over the limit of 3,000,000"):
        read(save(tmp_path / "a.xlsx", diagonal, data=TABLE))
    assert read(save(tmp_path / "a.xlsx", far_away(None), data=TABLE)) == EXPECTED
    monkeypatch.setattr(workbook_size, "MAX_WORKBOOK_BYTES", 30_000)
    with pytest.raises(DataError, match="limit of 30,000"):
        read(save(tmp_path / "a.xlsx", data=[["text"], ["a" * 30_000]]))


@pytest.mark.slow
@pytest.mark.parametrize("sheet", [0, 1])
@pytest.mark.parametrize("cell", ["S1048576", "XFD1048576", "XFD3", "XFD900"])
def test_a_stray_cell_changes_no_other_row(tmp_path, sheet, cell):
    def change(book):
        book.worksheets()[0].merge_range("D4:D6", "x")
        book.worksheets()[sheet].write(cell, "stray")

    rows = [[], [], [None, *TABLE[0]], [None, *TABLE[1]], [], [None, *TABLE[2]]]
    first, second, *_ = readings(save(tmp_path / "a.xlsx", change, data=rows, notes=[["Read me"]]))
    assert [(each.record.id, each.record.labels) for each in (first, second)] == [
        ("007", ("x",)),
        ("8", ("x",)),
    ]
    assert (first.row.header_line, first.row.line, second.row.line, first.row.numbers["id"]) == (3, 4, 6, 2)


def test_a_stray_cell_keeps_its_place():
    rows = [
        each.row for each in readings(Path(__file__).parents[3] / "inputs/stray-cell.xlsx", labels="ignore")
    ]
    assert [(row.line, row.cells) for row in rows] == [
        (2, {"text": "电池", "Column 19": ""}),
        (1_048_576, {"text": "", "Column 19": "x"}),
    ]


def test_a_nearly_empty_sheet_of_excel_97_that_reaches_far_is_refused(tmp_path):
    content = Path(__file__).with_name("excel97.xls").read_bytes()
    place = content.rindex(bytes.fromhex("00020e00")) + 4
    far = struct.pack("<IIHH", 0, 65536, 0, 256)
    (tmp_path / "a.xls").write_bytes(content[:place] + far + content[place + 12 :])
    with pytest.raises(DataError, match="column IV and row 65,536"):
        read(tmp_path / "a.xls")

"""`predict --keep-columns` from a workbook to a workbook gives that workbook back, with the results added."""

import base64
import io
import random
import re
import shutil
import zipfile
from pathlib import Path

import openpyxl
import pytest
from lxml import etree

from labelpair_serve.batch import job
from paircascade.cascade import Cascade
from paircore.io.read.records import read_records
from paircore.io.read.tables import read_rows
from paircore.io.write.workbook_copy import copying
from paircore.io.write.workbook_copy.cells import set_value
from tests.paircore.sheets import save
from tests.serve.batch.test_kept_columns import ADDED
from tests.serve.workbooks import MAIN, SHEET, column, opened, parts_of, rewrite, values
from tests.tiny import TOPICS

LABELS = list(TOPICS)
HEADER = ["id", "text", "note"]
ROWS = [[f"p{number}", text, number] for number, text in enumerate(TOPICS.values(), 1)]
GUESS, CORRECTION = "labelpair_labels", "labelpair_correction"
VALUES_ONLY = "The output has values only"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
LINKS = "xl/_rels/workbook.xml.rels"
RELATIONSHIP = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


@pytest.fixture
def predict(cli, fast_folder, tmp_path):
    def run(*arguments, name="out.xlsx"):
        return cli("predict", fast_folder, *arguments, "-o", tmp_path / name, "--keep-columns")

    return run


@pytest.fixture
def copy(predict, tmp_path):
    def run(source, *options, name="out.xlsx"):
        outcome = predict(source, *options, name=name)
        assert (outcome.status, VALUES_ONLY in outcome.err) == (0, False), outcome.err
        return tmp_path / name

    return run


@pytest.fixture
def export(tmp_path):
    def write(change=lambda sheet, book: None, rows=(HEADER, *ROWS), **others):
        path = tmp_path / "in.xlsx"
        return save(path, lambda book: change(book.worksheets()[0], book), Patents=rows, **others)

    return write


def edited(path, change):
    """As after a user has changed it and saved it in another program."""
    book = openpyxl.load_workbook(path)
    change(book.worksheets[0])
    book.save(path)
    return path


def described(cell):
    link, comment = cell.hyperlink and cell.hyperlink.target, cell.comment and cell.comment.text
    return cell.value, cell.data_type, cell.number_format, repr(cell.font), repr(cell.fill), link, comment


def test_every_cell_of_the_users_stays_as_it_is(copy):
    source = Path(__file__).parents[2] / "inputs" / "rich.xlsx"
    before, after = openpyxl.load_workbook(source), opened(copy(source))
    for sheet in before:
        for cell in (cell for row in sheet.iter_rows() for cell in row):
            assert described(after[sheet.title][cell.coordinate]) == described(cell)
    sheet = after.worksheets[0]
    assert [cell.value for cell in sheet[1]][18:] == ADDED
    assert (sheet.column_dimensions["O"].hidden, sheet.row_dimensions[3].hidden) == (True, True)
    assert (str(sheet.merged_cells), sheet["I2"].hyperlink.target is None) == ("N2:N4", False)


@pytest.mark.filterwarnings("ignore:.*extension is not supported")
def test_pictures_charts_names_rules_and_cached_values_stay(copy, export):
    def furnish(sheet, book):
        sheet.write_formula("C2", "=6*7", None, 42)
        sheet.insert_image("A9", "a.png", {"image_data": io.BytesIO(base64.b64decode(PIXEL))})
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Patents!$C$2:$C$5"})
        sheet.insert_chart("A12", chart)
        sheet.write_comment("A2", "Ask Li")
        sheet.data_validation("C2:C5", {"validate": "integer", "criteria": ">", "value": 0})
        sheet.conditional_format("C2:C5", {"type": "data_bar", "data_bar_2010": True})
        sheet.conditional_format("A2:A5", {"type": "duplicate", "format": book.add_format({"bold": True})})
        book.define_name("Notes", "=Patents!$C$2:$C$5")

    before = parts_of(source := export(furnish, Totals=[["sum", 4]]))
    after = parts_of(out := copy(source))
    changed = {name for name in before if after[name] != before[name]}
    assert changed == {SHEET, LINKS, "xl/workbook.xml", "xl/styles.xml", "[Content_Types].xml"}
    assert b"<f>6*7</f><v>42</v>" in after[SHEET]
    old, new = (etree.fromstring(parts[SHEET]) for parts in (before, after))
    assert new.nsmap == old.nsmap and new.attrib == old.attrib
    assert after[SHEET].count(b"xmlns") == before[SHEET].count(b"xmlns")
    for name in ("drawing", "legacyDrawing", "extLst", "dataValidation", "conditionalFormatting"):
        assert etree.tostring(new.find(f".//{{*}}{name}")) == etree.tostring(old.find(f".//{{*}}{name}"))
    assert [rule.get("priority") for rule in new.iterfind("*/{*}cfRule")] == ["1", "2", "3"]
    assert opened(out).defined_names["Notes"].value == "Patents!$C$2:$C$5"


def test_the_results_are_ready_for_review(copy, export):
    def dress(sheet, book):
        sheet.write("C1", "note", book.add_format({"bold": True}))
        sheet.set_column("C:XFD", 9, None, {"hidden": True})
        sheet.protect()

    book = opened(copy(export(dress)))
    sheet, listing = book.worksheets
    assert (values(sheet, GUESS), sheet["D1"].font.b, sheet.auto_filter.ref) == (LABELS, True, "A1:M5")
    hidden = [(each.min, each.max) for each in sheet.column_dimensions.values() if each.hidden]
    assert hidden == [(3, 3), (14, 16384)]
    assert {(cell.number_format, cell.protection.locked) for cell in column(sheet, CORRECTION)} == {
        ("@", False)
    }
    assert {(cell.number_format, cell.data_type) for cell in column(sheet, "labelpair_score")} == {
        ("0.00", "n")
    }
    (offer,), (marked,) = sheet.data_validations.dataValidation, sheet.conditional_formatting
    assert (str(offer.sqref), offer.formula1) == ("K2:K1048576", f"{listing.title}!$A$1:$A$6")
    assert (listing.sheet_state, offer.showErrorMessage) == ("hidden", False)
    assert sorted(cell.value for cell in listing["A"]) == sorted(["(ok)", *LABELS, "(none fits)"])
    assert (str(marked.sqref), marked.rules[0].dxf.fill.bgColor.rgb) == ("J2:J1048576", "FFFFC7CE")


@pytest.mark.parametrize("seed", range(6))
def test_each_result_is_beside_its_row_wherever_the_table_stands(copy, export, seed):
    rng = random.Random(seed)
    top, margin = rng.randint(2, 5), [None] * rng.randint(0, 3)
    body = rng.choices([*ROWS, [], HEADER], k=25) + ROWS
    rows = [["Search of May"], *[[]] * (top - 2), *(margin + row for row in (HEADER, *body))]
    out = copy(export(rows=rows))
    sheet, label_of = opened(out).active, dict(zip(TOPICS.values(), LABELS, strict=True)) | {"text": GUESS}
    assert values(sheet, GUESS, top) == [label_of[row[1]] if row else None for row in body]
    assert sheet["A1"].value == "Search of May"
    assert [each.id for each in read_records(out, labels="ignore")] == [row[0] for row in body if row in ROWS]


def test_the_sheet_that_is_asked_for_gets_the_results(copy, export):
    book = opened(out := copy(export(**{"Li's": [HEADER, *ROWS[::-1]]}), "--sheet", "Li's"))
    assert (book["Patents"].max_column, values(book["Li's"], GUESS)) == (3, LABELS[::-1])
    assert b"""localSheetId="1" hidden="1">'Li''s'!$A$1:$M$5<""" in parts_of(out)["xl/workbook.xml"]


@pytest.mark.parametrize(("cell", "first"), [("F3", "G"), ("N3", "D"), ("BZ9", "D")])
def test_a_note_beside_the_table_is_not_written_over(copy, export, cell, first):
    sheet = opened(copy(export(lambda sheet, _: sheet.write(cell, "mine")))).active
    assert (sheet[cell].value, sheet[f"{first}1"].value) == ("mine", GUESS)


def test_a_merged_cell_takes_room_and_a_colour_does_not(copy, export):
    def spread(sheet, book):
        sheet.merge_range("C2:E2", "wide", book.add_format())
        sheet.write_row("F3", [None] * 20, book.add_format({"bg_color": "yellow"}))

    sheet = opened(copy(export(spread))).active
    assert (sheet["F1"].value, values(sheet, GUESS), sheet["Y3"].fill.patternType) == (GUESS, LABELS, "solid")


def test_the_users_filter_takes_in_the_results(copy, export):
    def filtered(sheet, _):
        sheet.autofilter("A1:C5")
        sheet.filter_column(2, "x > 1")

    out = copy(export(filtered))
    own = opened(out).active.auto_filter
    assert (own.ref, [each.colId for each in own.filterColumn]) == ("A1:M5", [2])
    assert re.findall(rb"\$A\$1:\$\w\$5", parts_of(out)["xl/workbook.xml"]) == [b"$A$1:$M$5"]


def test_the_users_table_takes_in_the_results(copy, export):
    columns = [{"header": "id", "total_string": "Total"}, {"header": "text"}, {"header": "note"}]
    source = export(lambda sheet, _: sheet.add_table("A1:C6", {"columns": columns, "total_row": True}))
    for out in (first := copy(source), copy(first, name="again.xlsx")):
        sheet = opened(out).active
        (table,) = sheet.tables.values()
        assert (table.ref, table.autoFilter.ref, sheet.auto_filter.ref) == ("A1:M6", "A1:M5", None)
        assert [(each.id, each.name) for each in table.tableColumns] == list(enumerate(HEADER + ADDED, 1))
        assert values(sheet, GUESS) == [*LABELS, None]


def test_no_filter_overlaps_a_table_that_stops_short_of_the_results(copy, export):
    columns = [{"header": "id"}, {"header": "text"}]
    sheet = opened(copy(export(lambda sheet, _: sheet.add_table("A1:B5", {"columns": columns})))).active
    assert ([table.ref for table in sheet.tables.values()], sheet.auto_filter.ref) == (["A1:B5"], None)


def test_sheets_of_the_users_with_our_names_stay(copy, export):
    own = {"Choices": [["(ok)", "mine"]], "LABELPAIR_choices": [["mine"]]}
    book = opened(copy(copy(export(**own)), name="again.xlsx"))
    assert book.sheetnames == ["Patents", *own, "labelpair_choices2"]
    assert [list(map(list, book[name].values)) for name in own] == list(own.values())


def test_labelling_the_output_again_adds_nothing(copy, export):
    first = copy(export())
    second = copy(first, name="second.xlsx")
    before, after = parts_of(first), parts_of(second)
    assert (list(after), after[SHEET], after["xl/styles.xml"]) == (
        list(before),
        before[SHEET],
        before["xl/styles.xml"],
    )
    assert copy(second, name="third.xlsx").read_bytes() == second.read_bytes()


@pytest.mark.parametrize("kind", ["workbook", "jsonl"])
def test_results_are_renewed_where_they_stand_and_corrections_stay(copy, export, write_rows, kind):
    def work_on(sheet):
        sheet["D2"], sheet["D3"] = "stale", "农机"
        sheet["K2"], sheet["K3"], sheet["K4"] = "医疗", "(ok)", '=IF(1,"","")'
        sheet.move_range("D1:D5", cols=11)
        sheet["D1"], sheet["D2"], sheet["N1"], sheet["N2"] = "seen", "May", "owner", "Li"
        sheet.append(["p5", TOPICS["电池"]])

    rows = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    first = edited(copy(export() if kind == "workbook" else write_rows(rows)), work_on)
    book = opened(second := copy(first, name="second.xlsx"))
    sheet = book.active
    assert [cell.value for cell in sheet[1]] == [*HEADER, "seen", *ADDED[1:], "owner", GUESS]
    assert (values(sheet, GUESS), sheet["D2"].value, sheet["N2"].value) == ([*LABELS, "电池"], "May", "Li")
    assert values(sheet, CORRECTION) == ["医疗", "农机", '=IF(1,"","")', None, None]
    assert (sheet["K6"].number_format, book.calculation.fullCalcOnLoad) == ("@", True)
    assert (len(book.sheetnames), len(sheet.data_validations), len(sheet.conditional_formatting)) == (2, 1, 1)
    assert parts_of(second)["xl/styles.xml"] == parts_of(first)["xl/styles.xml"]


def test_a_column_that_was_deleted_comes_back_and_one_not_asked_for_is_emptied(copy, export):
    def work_on(sheet):
        sheet["L2"] = "an old reason"
        sheet.delete_cols(11)

    first = edited(copy(export(), "--on-error", "skip"), work_on)
    sheet = opened(copy(first, name="second.xlsx")).active
    assert [cell.value for cell in sheet[1]][-4:] == ["labelpair_reason", *ADDED[-2:], CORRECTION]
    assert values(sheet, "labelpair_reason") == [None] * 4


def test_a_list_that_excel_moved_into_an_extension_is_renewed_there(copy, export):
    extension = (
        '<extLst><ext uri="{CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF}" xmlns:x14="urn:x14" xmlns:xm="urn:xm">'
        '<x14:dataValidations count="1"><x14:dataValidation type="list"><x14:formula1>'
        "<xm:f>labelpair_choices!$A$1:$A$2</xm:f></x14:formula1><xm:sqref>K2:K1048576</xm:sqref>"
        "</x14:dataValidation></x14:dataValidations></ext></extLst></worksheet>"
    )

    def as_excel(text):
        return re.sub("<dataValidations.*</dataValidations>", "", text).replace("</worksheet>", extension)

    sheet = parts_of(copy(rewrite(copy(export()), {SHEET: as_excel}), name="second.xlsx"))[SHEET]
    assert re.findall(rb"labelpair_choices![^<]*", sheet) == [b"labelpair_choices!$A$1:$A$6"]


def test_a_formula_that_accepts_guesses_leaves_nothing_broken(copy, export):
    def filled_down(text):
        first = '<f t="shared" ref="K2:K3" si="0">IF(F2&gt;0.9,"(ok)","")</f><v>(ok)</v>'
        text = re.sub('<c r="K2"[^>]*/>', f'<c r="K2" t="str">{first}</c>', text)
        return re.sub('<c r="K3"[^>]*/>', '<c r="K3" t="str"><f t="shared" si="0"/><v>医疗</v></c>', text)

    link = f'<Relationship Id="c" Type="{RELATIONSHIP}/calcChain" Target="calcChain.xml"/></Relationships>'
    changes = {
        SHEET: filled_down,
        "xl/calcChain.xml": f'<calcChain xmlns="{MAIN}"><c r="K2" i="1"/><c r="K3"/></calcChain>'.encode(),
        LINKS: lambda text: text.replace("</Relationships>", link),
    }
    out = copy(rewrite(copy(export()), changes), name="second.xlsx")
    assert values(opened(out).active, CORRECTION) == ["电池", "医疗", None, None]
    assert "xl/calcChain.xml" not in parts_of(out)


def with_prefix(text):
    return re.sub(r"<(/?)(\w+)([ />])", r"<\1x:\2\3", text).replace(f'xmlns="{MAIN}"', f'xmlns:x="{MAIN}"')


def as_strict(text):
    text = text.replace(MAIN, "http://purl.oclc.org/ooxml/spreadsheetml/main")
    return text.replace(RELATIONSHIP, "http://purl.oclc.org/ooxml/officeDocument/relationships")


BUTTON = '<mc:AlternateContent xmlns:mc="urn:mc" xmlns:d="urn:d"><d:row>3</d:row></mc:AlternateContent>'
SPELLINGS = {
    "no references": {SHEET: lambda text: re.sub(r' r="\w+"', "", text)},
    "prefixes": dict.fromkeys([SHEET, "xl/workbook.xml", "xl/styles.xml"], with_prefix),
    "wrong dimension": {SHEET: lambda text: text.replace("A1:C5", "A1")},
    "no dimension": {SHEET: lambda text: re.sub("<dimension[^>]*>", "", text)},
    "indented": {SHEET: lambda text: re.sub("(</row>|</c>)", "\\1\n <!--rows-->", text)},
    "a button": {SHEET: lambda text: text.replace("</worksheet>", f"{BUTTON}</worksheet>")},
    "absolute targets": {LINKS: lambda text: text.replace('Target="', 'Target="/xl/')},
    "empty styles": {"xl/styles.xml": f'<styleSheet xmlns="{MAIN}"/>'.encode()},
    "no styles": {
        "xl/styles.xml": None,
        LINKS: lambda text: re.sub("<Relationship [^>]*styles.xml[^>]*>", "", text),
    },
}


@pytest.mark.filterwarnings("ignore:Workbook contains no default style")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_programs_xml_gives_the_same_sheet(copy, export, spelling):
    expected = list(opened(copy(export(), name="plain.xlsx")).active.values)
    sheet = opened(copy(rewrite(export(), SPELLINGS[spelling]))).active
    assert (list(sheet.values), sheet["K2"].number_format) == (expected, "@")


def test_a_strict_workbook_stays_strict(copy, export):
    names = [SHEET, LINKS, "_rels/.rels", "xl/workbook.xml", "xl/styles.xml", "xl/sharedStrings.xml"]
    out = copy(rewrite(export(), dict.fromkeys(names, as_strict)))
    assert [row.cells[GUESS] for row in read_rows(out)] == LABELS
    for name in (*names, "xl/worksheets/choices.xml"):
        assert as_strict(text := parts_of(out)[name].decode()) == text


@pytest.mark.parametrize("text", ["=1+1", "007", " a ", "a\r\nb", "a\x01\x1fb", "_x0041_x0042_", "<r>&</r>"])
def test_text_stays_that_text(copy, export, monkeypatch, text):
    monkeypatch.setattr("paircore.io.write.tagged_sheets.candidates_cell", lambda *_: text)
    out = copy(export())
    assert {row.cells["labelpair_candidates"] for row in read_rows(out)} == {text}
    assert {cell.data_type for cell in column(opened(out).active, "labelpair_candidates")} == {"s"}


def test_text_is_cut_to_what_a_cell_holds():
    set_value(cell := etree.Element("c"), "😀" * 20_000)
    assert cell.findtext("is/t") == "😀" * 16_383


def test_macros_are_left_out_and_the_rest_is_kept(predict, export, tmp_path):
    def with_macros(sheet, book):
        book.add_vba_project(io.BytesIO(b"macros"), is_stream=True)
        sheet.write_url("A2", "https://example.org/p1", string="p1")

    assert "holds no macros" in predict(export(with_macros).rename(tmp_path / "in.xlsm")).err
    parts = parts_of(tmp_path / "out.xlsx")
    assert ("xl/vbaProject.bin" in parts, b"macroEnabled" in parts["[Content_Types].xml"]) == (False, False)
    assert opened(tmp_path / "out.xlsx").active["A2"].hyperlink.target == "https://example.org/p1"


def test_several_workbooks_give_values_and_a_note(predict, export, tmp_path):
    outcome = predict(shutil.copy(export(), tmp_path / "b.xlsx"), export())
    assert (outcome.err.count(VALUES_ONLY), "There are several inputs" in outcome.err) == (1, True)
    assert values(opened(tmp_path / "out.xlsx").active, GUESS) == LABELS * 2


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"[Content_Types].xml": None}, "its part [Content_Types].xml is missing"),
        (
            {SHEET: lambda text: text.replace("</worksheet>", "<a>\x01</a></worksheet>")},
            "a part of it is damaged",
        ),
        ({SHEET: lambda text: re.sub('(<row r="2".*?)(<row r="3".*?</row>)', r"\2\1", text)}, "out of order"),
        (
            {
                SHEET: lambda text: text.replace(
                    "<pageM", '<mergeCells><mergeCell ref="A9:XFD9"/></mergeCells><pageM'
                )
            },
            "no 10 empty columns",
        ),
    ],
)
def test_a_workbook_that_cannot_be_copied_gives_values_and_a_note(predict, export, tmp_path, changes, cause):
    outcome = predict(rewrite(export(), changes))
    assert (VALUES_ONLY in outcome.err, cause in outcome.err) == (True, True), outcome.err
    assert values(opened(tmp_path / "out.xlsx").active, GUESS) == LABELS
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.xlsx", "out.xlsx"]


def test_the_older_format_gives_values_and_a_note(predict, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "paircore/io/read/excel97.xls", source := tmp_path / "in.xls")
    assert "older format. Save it as .xlsx" in predict(source).err
    own = [list(row.cells.values()) for row in read_rows(source, sheet="data")]
    assert [list(row.cells.values())[: -len(ADDED)] for row in read_rows(tmp_path / "out.xlsx")] == own


def test_an_output_of_another_format_needs_no_note(predict, export):
    outcome = predict(export(), export(), name="out.csv")
    assert (outcome.status, VALUES_ONLY in outcome.err) == (0, False)


def test_a_job_stopped_while_writing_goes_on_to_the_same_bytes(predict, copy, export, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(job, "CHUNK_ROWS", 3)
    expected = copy(source := export(), name="unbroken.xlsx").read_bytes()
    with monkeypatch.context() as stopping:
        stopping.setattr(copying.Package, "write", stop)
        assert predict(source).status == 130
    assert "Reused 4 finished rows, and labelled 0." in predict(source).err
    assert (tmp_path / "out.xlsx").read_bytes() == expected
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.xlsx", "out.xlsx", "unbroken.xlsx"]


def test_an_input_that_is_saved_during_the_run_is_never_misaligned(predict, export, tmp_path, monkeypatch):
    def score(*arguments, real=Cascade.score):
        export(rows=[HEADER, [], *ROWS])
        return real(*arguments)

    with monkeypatch.context() as saving:
        saving.setattr(Cascade, "score", score)
        outcome = predict(export())
    assert (outcome.status, "was saved during the run" in outcome.err) == (2, True)
    assert not (tmp_path / "out.xlsx").exists()
    assert "Reused 4 finished rows" in predict(tmp_path / "in.xlsx").err
    assert values(opened(tmp_path / "out.xlsx").active, GUESS) == [None, *LABELS]


@pytest.mark.parametrize("kind", ["workbook", "jsonl"])
def test_only_a_part_past_the_zip_limit_gets_zip64(copy, export, write_rows, monkeypatch, kind):
    rows = [dict(zip(HEADER, row, strict=True)) for row in ROWS * 50]
    source = export(rows=[HEADER, *ROWS * 50]) if kind == "workbook" else write_rows(rows)
    with zipfile.ZipFile(copy(source, name="small.xlsx")) as archive:
        assert {entry.extract_version for entry in archive.infolist()} == {zipfile.DEFAULT_VERSION}
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 50_000)
    with zipfile.ZipFile(out := copy(source)) as archive:
        large = [
            entry.filename for entry in archive.infolist() if entry.extract_version == zipfile.ZIP64_VERSION
        ]
    assert (large, [row.cells[GUESS] for row in read_rows(out)]) == ([SHEET], LABELS * 50)


@pytest.mark.parametrize("is_last_merged_down", [False, True])
def test_a_header_of_several_rows_gets_the_names_in_its_last(copy, export, is_last_merged_down):
    def headings(sheet, book):
        for area, name in (("A1:A2", "id"), ("B1:B2", "text"), ("C1:D1", "Kind")):
            sheet.merge_range(area, name, book.add_format())
        if is_last_merged_down:
            sheet.merge_range("E1:E2", "note", book.add_format())

    rows = [[], [None, None, "new", "old"], *([*row[:2], "x"] for row in ROWS)]
    for out in (first := copy(export(headings, rows)), copy(first, name="again.xlsx")):
        sheet = opened(out).active
        assert [cell.value for cell in sheet[2]][4 + is_last_merged_down :] == ADDED
        assert values(sheet, GUESS, 2) == LABELS
        assert [row.cells[GUESS] for row in read_rows(out, known=HEADER)] == LABELS


def test_a_cell_in_the_far_corner_stays_there(copy, export):
    out = copy(export(lambda sheet, _: sheet.write("XFD900000", "stray")))
    sheet = opened(out).active
    assert (sheet["XFD900000"].value, sheet["D1"].value, sheet["D2"].value) == ("stray", GUESS, LABELS[0])


def test_a_sheet_with_no_header_gives_values_and_a_note(predict, export, tmp_path):
    rows = [[f"{text}，{text}，第{number}条。"] for number in range(3) for text in TOPICS.values()]
    assert "has no header. Add a row of column names" in predict(export(rows=rows)).err
    assert values(opened(tmp_path / "out.xlsx").active, GUESS) == LABELS * 3

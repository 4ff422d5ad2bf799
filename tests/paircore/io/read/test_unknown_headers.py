import csv

import openpyxl
import pytest

from labelpair.workflows.taxonomy.resolution import resolve_labels
from paircore.errors import DataError
from paircore.io.read.records import read_records
from paircore.io.read.survey import survey
from paircore.progress import SILENT

ROWS = 12
TEXTS = [f"The pump has {number} seals that keep the water out of the motor" for number in range(ROWS)]
LABELS = ["battery", "solar", "surgery"]
EXPORT = {
    "Publication number": [f"CN10000{number:02}A" for number in range(ROWS)],
    "Title": TEXTS,
    "IPC": ["H01M10/05", "H02S40/00"],
}


@pytest.fixture(params=["csv", "xlsx"])
def saved(request, tmp_path):
    """Writes a table whose columns each repeat the values given."""

    def save(columns):
        rows = [list(columns), *([own[row % len(own)] for own in columns.values()] for row in range(ROWS))]
        path = tmp_path / f"table.{request.param}"
        if request.param == "csv":
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(rows)
        else:
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
        return path

    return save


def labels_of(path):
    records, _ = resolve_labels(list(read_records(path)), [], None, SILENT)
    return [record.labels for record in records]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Rechtsstand", ["gültig", "ungültig"]),
        ("Phase", ["erteilt", "erloschen"]),
        ("Bearbeiter", ["Meier", "Schulz"]),
        ("ステージ", ["特許 有効", "審査請求前"]),
        ("出願国", ["日本", "韓国", "台湾"]),
        ("WIPO sector", ["Chemistry", "Instruments"]),
        ("Independent claims", [1, 2, 3]),
        ("Oppositions", [0, 0, 2, 5]),
    ],
)
def test_a_fact_about_a_patent_is_not_its_label(saved, name, values):
    assert survey(saved(EXPORT | {name: values})).label_columns == ["IPC"]
    assert survey(saved(EXPORT | {name: values, "Gruppe": LABELS})).label_columns == ["Gruppe"]


@pytest.mark.parametrize("name", ["カテゴリ", "技術区分", "Technologiefeld", "Eigene Gruppe"])
def test_names_that_speak_of_labels(saved, name):
    assert survey(saved({"text": TEXTS, "Team": ["north", "south"], name: LABELS})).label_columns == [name]


@pytest.mark.parametrize("numbers", [[1, 2, 3], [0, 1, 2, 3], ["1.0", "2.0"]])
def test_numbered_labels_come_before_the_codes(saved, numbers):
    assert survey(saved(EXPORT | {"组别": numbers})).label_columns == ["组别"]


def test_german_levels(saved):
    path = saved({"text": TEXTS, "Unterkategorie": ["Zelle", "Modul"], "Hauptkategorie": ["Energie"]})
    assert next(read_records(path)).labels == ("Energie##Zelle",)


@pytest.mark.parametrize(("yes", "no"), [("〇", ""), ("◯", "✕"), ("ja", "nein"), ("WAHR", "FALSCH")])
def test_german_and_japanese_marks(saved, yes, no):
    assert labels_of(saved({"text": TEXTS, "a": [yes, no], "b": [no, yes]}))[:2] == [("a",), ("b",)]


@pytest.mark.parametrize("name", ["None", "Oil; other"])
def test_the_name_of_a_column_of_marks_is_one_label(saved, name):
    path = saved({"text": TEXTS, "Oil": ["x", ""], name: ["", "x"]})
    assert labels_of(path)[:2] == [("Oil",), (name,)]


def test_questions_are_a_header(saved):
    text, label = "Please describe your problem in your own words", "Which of our products is it about?"
    found = survey(saved({text: TEXTS, label: ["pumps", *LABELS * 4]}))
    assert (found.rows, found.text_columns, found.label_columns) == (ROWS, [text], [label])


def test_a_first_row_with_many_labels_is_no_header(tmp_path):
    labels = ["battery, solar, surgery, pumps", *LABELS * 3]
    (tmp_path / "a.tsv").write_text("".join(f"{TEXTS[n]}\t{label}\n" for n, label in enumerate(labels)))
    assert survey(tmp_path / "a.tsv").rows == len(labels)


@pytest.mark.parametrize("words", [["pump", "valve", "seal"], ["泵", "电池", "阀"]])
def test_single_words_are_texts(tmp_path, words):
    (tmp_path / "a.txt").write_text("\n".join(words), encoding="utf-8")
    records = read_records(tmp_path / "a.txt", labels="ignore")
    assert [record.fields for record in records] == [{"text": word} for word in words]


def test_a_list_of_numbers_has_no_text(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(EXPORT["Publication number"]))
    with pytest.raises(DataError, match="no text column"):
        list(read_records(tmp_path / "a.txt", labels="ignore"))


@pytest.mark.parametrize("name", ["Term", "Keyword", "词条", "Bezeichnung", "タイトル"])
def test_the_name_above_single_words_is_no_row(saved, name):
    found = survey(saved({name: [f"pump{letter}" for letter in "abcdefghijkl"]}))
    assert (found.rows, found.text_columns) == (ROWS, [name])


def test_other_field_tags_are_no_labels(saved):
    tagged = dict(zip(["PN", "TI", "IP"], EXPORT.values(), strict=True)) | {"DC": ["X16", "L03"]}
    assert survey(saved(tagged)).label_columns == ["IP"]
    assert survey(saved(tagged | {"Gruppe": LABELS})).label_columns == ["Gruppe"]


@pytest.mark.parametrize("form", ["DE 10 2020 100 1{:02} A1", "特開2020-1000{:02}", "特許第65432{:02}号"])
def test_german_and_japanese_numbers_are_ids(saved, form):
    numbers = [form.format(row) for row in range(ROWS)]
    records = read_records(saved({"text": TEXTS, "Akte": numbers, "label": LABELS}))
    assert [record.id for record in records] == numbers

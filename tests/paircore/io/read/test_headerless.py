import csv
import io
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.errors import DataError
from paircore.io.columns.options import Columns, expected_names
from paircore.io.read.records import read_records
from paircore.io.read.tables import read_rows

INPUTS = Path(__file__).parents[3] / "inputs"
CHINESE = [
    tuple(line.removeprefix("__label__").split())
    for line in (INPUTS / "fasttext.txt").read_text(encoding="utf-8").splitlines()
]
ENGLISH = [
    ("content", "Why can't I play this film, or any other?"),
    ("billing", "I was charged twice"),
    ("content", 'The "kids" list is empty'),
    ("billing", "Please send last month's invoice; it is missing"),
    ("login", "My password is not accepted, again"),
    ("login", "No code arrives on my phone"),
]
NUMBERED = [(str(number % 3), text) for number, (_, text) in enumerate(CHINESE)]


def read(folder, name, content):
    (folder / name).write_text(content, encoding="utf-8")
    return [row.cells for row in read_rows(folder / name, known=expected_names())]


def saved(rows, separator):
    content = io.StringIO()
    csv.writer(content, delimiter=separator, lineterminator="\n").writerows(rows)
    return content.getvalue()


def numbered(rows):
    return [{f"Column {place}": cell for place, cell in enumerate(row, 1)} for row in rows]


@pytest.mark.parametrize("rows", [CHINESE, ENGLISH, NUMBERED], ids=["Chinese", "English", "numbers"])
@pytest.mark.parametrize(
    ("name", "separator"), [("a.txt", "\t"), ("a.txt", ","), ("a.csv", ","), ("a.csv", ";")]
)
@pytest.mark.parametrize("order", [1, -1], ids=["label first", "text first"])
@pytest.mark.parametrize("title", ["", "My list\n\n", "# Exported today\n"])
def test_the_same_rows_with_a_header_of_unknown_names_or_none(tmp_path, rows, name, separator, order, title):
    rows, header = [row[::order] for row in rows], ("Ours", "Said")[::order]
    assert read(tmp_path, name, title + saved(rows, separator)) == numbered(rows)
    named = [dict(zip(header, row, strict=True)) for row in rows]
    assert read(tmp_path, name, title + saved([header, *rows], separator)) == named


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(CHINESE + ENGLISH[1::2]), min_size=1, unique=True), st.sampled_from([1, -1]))
def test_no_row_is_taken_for_a_header(tmp_path_factory, rows, order):
    rows = [row[::order] for row in [*rows, (rows[0][0], "另一种装置")]]
    assert read(tmp_path_factory.getbasetemp(), "any.tsv", saved(rows, "\t")) == numbered(rows)


@pytest.mark.parametrize("rows", [CHINESE[:1], CHINESE[::6], CHINESE[5:], ENGLISH[1:3]])
def test_a_first_label_that_never_comes_again_is_still_data(tmp_path, rows):
    assert read(tmp_path, "a.tsv", saved(rows, "\t")) == numbered(rows)


def test_semicolons_part_cells_though_no_label_repeats(tmp_path):
    rows = [ENGLISH[4], ENGLISH[1], ("films", "It stops, then starts")]
    assert read(tmp_path, "a.csv", saved(rows, ";")) == numbered(rows)


def test_rows_with_no_label_and_no_tab_are_kept(tmp_path):
    lines = ["一种还没有标签的装置", *(f"{text}\t{label}" for label, text in CHINESE), "另一种装置"]
    rows = read(tmp_path, "a.txt", "\n".join(lines))
    assert [row["Column 1"] for row in rows] == [line.split("\t")[0] for line in lines]


def test_a_text_that_is_a_known_name_does_not_undo_the_header(tmp_path):
    rows = [("text", "a"), *((text, label) for label, text in CHINESE)]
    found = read(tmp_path, "a.csv", saved([("text", "Ours"), *rows], ","))
    assert [(row["text"], row["Ours"]) for row in found] == rows


def test_a_column_number_is_no_name(tmp_path):
    (tmp_path / "a.tsv").write_text(saved(NUMBERED[1:], "\t"), encoding="utf-8")
    records = read_records(tmp_path / "a.tsv", Columns(("2",), "1"))
    assert [(*record.labels, record.text) for record in records] == NUMBERED[1:]


@pytest.mark.parametrize("order", [1, -1], ids=["label first", "text first"])
@pytest.mark.parametrize(("name", "separator"), [("a.txt", "\t"), ("a.csv", ",")])
def test_labelled_rows_with_no_header_need_no_options(tmp_path, name, separator, order):
    (tmp_path / name).write_text(saved([row[::order] for row in CHINESE], separator), encoding="utf-8")
    assert [(*record.labels, record.text) for record in read_records(tmp_path / name)] == CHINESE


@pytest.mark.parametrize("title", ["My list,,\n", "My list\nexported, today, by me\n\n"])
def test_a_header_of_unknown_names_below_a_title(tmp_path, title):
    rows = [(f"CN{100 + number}A", text, label) for number, (label, text) in enumerate(CHINESE)]
    found = read(tmp_path, "a.csv", title + saved([("案卷", "技术要点", "归属"), *rows], ","))
    assert found == [dict(zip(("案卷", "技术要点", "归属"), row, strict=True)) for row in rows]


@pytest.mark.parametrize(
    "lines",
    [
        [text for _, text in CHINESE],
        [f"本发明涉及{text}，可减少排放。" for _, text in CHINESE],
        [text for _, text in ENGLISH],
        ["Hi", *(f"{text}, thanks." for _, text in ENGLISH)],
        ['"Twelve', *(text for _, text in CHINESE), "Abstract", 'a pipe\tof 12"'],
        [*(text for _, text in CHINESE), "Finds the name, title, abstract, and more", "A pump", "A seal"],
        ["一种锂电池"],
    ],
)
def test_plain_text_has_a_row_on_each_line(tmp_path, lines):
    assert read(tmp_path, "a.txt", "\n\n".join(lines)) == numbered((line,) for line in lines)


@pytest.mark.parametrize(("name", "header"), [("a.txt", "text"), ("a.txt", "Review"), ("a.csv", "Said")])
def test_a_lone_column_may_have_a_header(tmp_path, name, header):
    texts = [text for _, text in ENGLISH]
    content = saved([(text,) for text in (header, *texts)], "," if name == "a.csv" else "\t")
    assert read(tmp_path, name, content) == [{header: text} for text in texts]


def test_a_comma_in_an_unquoted_text_is_reported(tmp_path):
    with pytest.raises(DataError, match="line 1: the row has 3 cells but the other rows have 2"):
        read(tmp_path, "a.csv", "\n".join(map(",".join, ENGLISH)))


def test_fasttext():
    records = read_records(INPUTS / "fasttext.txt")
    assert [(*record.labels, record.text) for record in records] == CHINESE


@pytest.mark.parametrize("name", ["a.txt", "a.train", "a.tsv"])
def test_fasttext_labels_may_be_anywhere(tmp_path, name):
    (tmp_path / name).write_text(
        'no label yet\n__label__a __label__b "one, two\n\nthree\t__label__c\n'
        "four __label__a five\n__label__7 , six , seven\nmy__label__x\n"
    )
    assert [(record.text, record.labels) for record in read_records(tmp_path / name, Columns())] == [
        ("no label yet", None),
        ('"one, two', ("a", "b")),
        ("three", ("c",)),
        ("four five", ("a",)),
        ("six , seven", ("7",)),
        ("my__label__x", None),
    ]

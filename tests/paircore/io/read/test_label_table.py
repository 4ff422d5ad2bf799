import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.errors import DataError
from paircore.io.read.label_table import read_label_table, write_label_table
from paircore.labels import Label


def read(path, content):
    path.write_text(content, encoding="utf-8")
    return read_label_table(path)


def test_a_table_as_a_person_types_it(tmp_path):
    content = 'Our labels\nID,Name,Keywords,Examples\n01,雨具,"伞、雨衣； a|b,c\nd","One, two\nThree"\n02\n'
    assert read(tmp_path / "a.csv", content) == [
        Label("01", "雨具", keywords=("伞", "雨衣", "a", "b", "c", "d"), examples=("One, two", "Three")),
        Label("02"),
    ]


def test_json_lists_are_not_split(tmp_path):
    content = '[{"id": 1}, {"id": 2, "keywords": ["1,2-diol"], "parent": 1}]'
    assert read(tmp_path / "a.json", content) == [Label("1"), Label("2", keywords=("1,2-diol",), parent="1")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,name\na,x\na,y\n", "line 3: the id 'a' is on line 2"),
        ("id,name\n,x\n", "line 2: the id is blank"),
        ("kind,note\na,x\n", "no id column.*'kind', 'note'"),
    ],
)
def test_bad_ids(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path / "a.csv", content)


def test_the_written_table_suits_excel(tmp_path):
    write_label_table(tmp_path / "a.csv", [Label("-1", "=1+1", keywords=("伞", "雨衣"))])
    assert (tmp_path / "a.csv").read_bytes().decode() == (
        "\ufeffid,name,description,keywords,examples,parent\r\n-1,'=1+1,,伞; 雨衣,,\r\n"
    )


texts = st.text("a1伞 ,;、|\n\t\"'=-@[]", max_size=6).map(str.strip)
words = texts.filter(bool)
lists = st.lists(words, max_size=3).map(tuple)
tables = st.lists(
    st.builds(Label, words, texts, texts, lists, lists, texts),
    min_size=1,
    max_size=3,
    unique_by=lambda x: x.id,
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(tables)
def test_any_table_reads_back(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "labels.csv"
    write_label_table(path, labels)
    assert read_label_table(path) == labels

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.errors import DataError
from paircore.io.columns.options import Columns
from paircore.io.malformed import MalformedRecord, MalformedRowError
from paircore.io.read.records import read_records
from paircore.io.read.tables import read_rows

UTF8 = Columns(encoding="utf-8")


def lenient(path):
    return read_records(path, UTF8, labels="ignore", keep_malformed=True)


@pytest.mark.parametrize(
    ("name", "bad", "cause"),
    [
        ("a.jsonl", b'{"id": "b", "text": "cut', "malformed or cut-off JSON"),
        ("a.jsonl", b"17", "must be an object"),
        ("a.jsonl", b'{"text": "\xff"}', "not utf-8 text"),
        ("a.jsonl", b"[" * 5000, "nested too deeply"),
        ("a.csv", b"b,one,too many", "has 3 cells"),
        ("a.csv", b'b,"never closed', "quote is unclosed"),
        ("a.csv", b'b,"closed" early', "quote is unclosed"),
        ("a.csv", b"b,\xff", "not utf-8 text"),
    ],
)
def test_a_bad_row_is_an_error_or_takes_its_place_among_the_others(tmp_path, name, bad, cause):
    good = '{{"id": "{}", "text": "伞"}}' if name == "a.jsonl" else "{},伞"
    head = b"\n" if name == "a.jsonl" else b"id,text\n"
    path = tmp_path / name
    path.write_bytes(
        head + b"\n".join([good.format("a").encode(), bad, *(good.format(x).encode() for x in "cd")])
    )
    for strict in (read_rows(path, encoding="utf-8"), read_records(path, UTF8, labels="ignore")):
        with pytest.raises(MalformedRowError, match=f"line 3: .*{cause}") as stop:
            list(strict)
    records = list(lenient(path))
    assert [(each.id, each.text) for each in records] == [("a", "伞"), ("2", ""), ("c", "伞"), ("d", "伞")]
    assert records[1].reason == str(stop.value)


def test_a_row_with_an_unusable_cell_keeps_its_id(write_rows):
    (record,) = lenient(write_rows([{"id": "x", "text": {"en": "a"}}]))
    assert (record.id, "line 1: a cell holds a dict" in record.reason) == ("x", True)


def test_lines_are_still_counted_right_after_an_unclosed_quote(tmp_path):
    (tmp_path / "a.csv").write_text('id,text\na,"open\nb,plain\nc,"two\nlines"\nd,one,more\n')
    first, second, third, fourth = lenient(tmp_path / "a.csv")
    assert (second.text, third.text) == ("plain", "two\nlines")
    assert ("line 2:" in first.reason, "line 6:" in fourth.reason) == (True, True)


def test_one_lenient_reader_does_not_make_another_lenient(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n{oops\n')
    halfway = lenient(tmp_path / "a.jsonl")
    next(halfway)
    with pytest.raises(MalformedRowError):
        list(read_rows(tmp_path / "a.jsonl"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'[\n{"text": "a"},\n{"text": oops},\n{"text": "c"}\n]', "line 3: malformed"),
        ("a.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 9000)[:-9], "cut off or damaged after line"),
        ("a.jsonl", b"id,text\n1,a\n", "No row can be read.*line 1"),
        ("a.csv", b'id,"text\n1,a\n', "line 1: a quote"),
    ],
    ids=["array", "gzip", "no rows", "header"],
)
def test_what_is_not_one_rows_fault_is_never_skipped(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=message) as stop:
        list(lenient(tmp_path / name))
    assert not isinstance(stop.value, MalformedRowError)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.booleans(), max_size=12), st.sampled_from(["a.csv", "a.jsonl"]))
def test_every_line_gives_one_record(tmp_path_factory, broken, name):
    broken = [False, *broken]
    lines = [
        json.dumps({"text": f"t{n}"})[: -1 if bad else None] if name == "a.jsonl" else '"' * bad + f"t{n}"
        for n, bad in enumerate(broken)
    ]
    path = tmp_path_factory.mktemp("lines") / name
    path.write_text("\n".join(["text"] * (name == "a.csv") + lines))
    found = [None if isinstance(each, MalformedRecord) else each.text for each in lenient(path)]
    assert found == [None if bad else f"t{n}" for n, bad in enumerate(broken)]

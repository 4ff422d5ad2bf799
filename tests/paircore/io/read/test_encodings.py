import gzip
from pathlib import Path

import pytest

from paircore.errors import DataError
from paircore.io.read.formats import text_files
from paircore.io.read.records import read_records
from paircore.io.read.tables import read_rows

INPUTS = Path(__file__).parents[3] / "inputs"
ENGLISH = "The pump has a seal that keeps the water out of the motor"


def texts(folder, content, **options):
    (folder / "a.csv").write_bytes(content)
    return [row.cells["text"] for row in read_rows(folder / "a.csv", known=["text"], **options)]


def test_a_western_export():
    records = read_records(INPUTS / "cp1252.csv", labels="ignore")
    assignees = [record.fields["assignee"] for record in records]
    assert assignees == ["Müller Straßenbau GmbH", "Générale Energie", "Björk AB"]


@pytest.mark.parametrize(
    ("encoding", "lines"),
    [
        ("cp1252", ["café £5"]),
        ("cp1252", ["Müller Straßenbau"]),
        ("cp1252", [*[ENGLISH] * 300, "a “smart” seal of 5 µm"]),
        ("gbk", ["电"]),
        ("gbk", ["折叠伞", "电池"]),
        ("gbk", [*[ENGLISH] * 300, "华为技术有限公司", *[ENGLISH] * 300]),
        ("gbk", [f"{ENGLISH * 10} 电池"] * 50),
        ("utf-8", ["Nië Däsé-Nuçmötä"]),
        ("utf-8", ["× Việt °C", "β", "£5"]),
        ("utf-16", ["Müller", "电池"]),
        ("utf-32", ["Müller", "电池"]),
    ],
)
@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_the_encoding_is_detected(tmp_path, encoding, lines, packed):
    assert texts(tmp_path, packed("\n".join(["text", *lines]).encode(encoding))) == lines


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_the_encoding_is_found_however_late_it_shows(tmp_path, encoding):
    content = "text,label\n" + f"{'plain ' * 200},a\n" * 1000 + f"{'电池冷却装置' * 200},b\n" * 500
    assert texts(tmp_path, content.encode(encoding))[-1] == "电池冷却装置" * 200


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_large_file_is_judged_by_whole_characters(tmp_path, monkeypatch, encoding):
    lines = ["以上电池冷却装置"] * 30
    content = ("\ufeff" * encoding.endswith("e") + "\n".join(["text", *lines])).encode(encoding)
    for limit in range(200, 212):
        monkeypatch.setattr(text_files, "MAX_BYTES_TO_DETECT_ENCODING", limit)
        assert texts(tmp_path, content) == lines


def test_past_the_limit_a_line_in_another_encoding_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_BYTES_TO_DETECT_ENCODING", 20)
    with pytest.raises(DataError, match=r"line 12: this is not utf.8 text.*--encoding"):
        texts(tmp_path, ("text\n" + "pump\n" * 10 + "电池\n").encode("gbk"))


def test_other_encodings_are_named(tmp_path):
    content = "text\n鋰電池的製造方法\n".encode("big5")
    with pytest.raises(DataError, match="line 2: this is not utf-8"):
        texts(tmp_path, content, encoding="utf-8")
    with pytest.raises(DataError, match="Unknown encoding 'ansii'"):
        texts(tmp_path, content, encoding="ansii")
    assert texts(tmp_path, content, encoding="big5") == ["鋰電池的製造方法"]


def test_bytes_of_no_known_encoding_are_refused(tmp_path):
    with pytest.raises(DataError, match="--encoding"):
        texts(tmp_path, b"text\n\x81 \xff\x8d \n")

from datetime import datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from paircore.errors import DataError
from paircore.io.read.records import read_records
from paircore.io.read.tables import read_rows
from paircore.records import Record

INPUTS = Path(__file__).parents[3] / "inputs"


def written(folder, **columns):
    pq.write_table(pa.table(columns), folder / "a.parquet")
    return folder / "a.parquet"


def test_nanoseconds_need_no_pandas():
    cells = [row.cells for row in read_rows(INPUTS / "nanoseconds.parquet")]
    assert [(each["text"], each["b"], type(each["ns"])) for each in cells] == [
        ("电池", b"\0\xff", datetime)
    ] * 2


def test_times_that_python_lacks(tmp_path):
    path = written(
        tmp_path,
        took=pa.array([2001], pa.duration("ns")),
        nested=pa.array([{"at": [1001]}], pa.struct({"at": pa.list_(pa.timestamp("ns"))})),
        far=pa.array([3_000_000], pa.date32()),
    )
    assert next(read_rows(path)).cells == {
        "took": timedelta(microseconds=2),
        "nested": {"at": [datetime(1970, 1, 1, microsecond=1)]},
        "far": "10183-09-21",
    }


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary(6), pa.binary_view()], ids=str)
def test_text_stored_as_bytes(tmp_path, kind):
    text, labels = pa.array(["电池".encode()], kind), pa.array([[b"a", b"b"]])
    path = written(tmp_path, id=pa.array([b"7"]).dictionary_encode(), text=text, label=labels)
    assert list(read_records(path)) == [Record("7", {"text": "电池"}, ("a", "b"))]


def test_a_small_file_that_unpacks_to_gigabytes_is_refused():
    with pytest.raises(DataError, match=r"dict\.parquet unpacks to more than 50,000,000 bytes"):
        list(read_rows(INPUTS / "dict.parquet"))


def test_ordinary_repeats_are_read(tmp_path):
    path = written(tmp_path, text=["A pump with a seal. " * 50] * 5000)
    assert [row.line for row in read_rows(path)] == list(range(1, 5001))

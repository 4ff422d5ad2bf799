"""Writing pairs in each format. A million pairs repeat a few thousand strings: each is encoded once."""

import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from pathlib import Path

import numpy as np

from paircore.io.formula_guard import guard
from pairgen.sampling import Pair

_CACHED_STRINGS = 20_000
_BUFFER_BYTES = 1 << 20
_PARQUET_ROWS = 20_000


def write_jsonl(path: Path, pairs: Iterable[Pair]) -> None:
    line = b'{"text_a": %b, "text_b": %b, "label": %d, "text_id": %b, "label_id": %b, "kind": %b}\n'
    _write_lines(path, pairs, b"", line, lambda text: json.dumps(text, ensure_ascii=False))


def write_tsv(path: Path, pairs: Iterable[Pair]) -> None:
    # Without a byte order mark, Excel takes UTF-8 for the local code page.
    header = ("\t".join(Pair._fields) + "\n").encode("utf-8-sig")
    _write_lines(path, pairs, header, b"%b\t%b\t%d\t%b\t%b\t%b\n", _tsv_cell)


def write_parquet(path: Path, pairs: Iterable[Pair]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def strings(values: list[str]) -> pa.DictionaryArray:
        number = {value: index for index, value in enumerate(dict.fromkeys(values))}
        indices = np.fromiter(map(number.__getitem__, values), np.int32, len(values))
        return pa.DictionaryArray.from_arrays(indices, pa.array(list(number), pa.string()))

    repeated = pa.dictionary(pa.int32(), pa.string())
    schema = pa.schema([(name, pa.int64() if name == "label" else repeated) for name in Pair._fields])
    stream = iter(pairs)
    # With no stored Arrow schema, readers see plain strings and not dictionaries.
    with pq.ParquetWriter(
        path, schema, store_schema=False, write_statistics=False, dictionary_pagesize_limit=1 << 28
    ) as writer:
        while batch := list(islice(stream, _PARQUET_ROWS)):
            columns = [(name, list(map(attrgetter(name), batch))) for name in Pair._fields]
            arrays = [pa.array(values) if name == "label" else strings(values) for name, values in columns]
            writer.write_batch(pa.record_batch(arrays, schema=schema))


WRITERS = {"jsonl": write_jsonl, "tsv": write_tsv, "parquet": write_parquet}


def _write_lines(
    path: Path, pairs: Iterable[Pair], header: bytes, line: bytes, quote: Callable[[str], str]
) -> None:
    cell = lru_cache(_CACHED_STRINGS)(lambda text: quote(text).encode())
    with path.open("wb", buffering=_BUFFER_BYTES) as file:
        file.write(header)
        for text_a, text_b, label, text_id, label_id, kind in pairs:
            file.write(line % (cell(text_a), cell(text_b), label, cell(text_id), cell(label_id), cell(kind)))


def _tsv_cell(text: str) -> str:
    text = guard(text)
    return '"' + text.replace('"', '""') + '"' if any(special in text for special in '"\t\r\n') else text

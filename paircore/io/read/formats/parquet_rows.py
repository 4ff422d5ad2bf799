"""Rows of a Parquet file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from paircore.errors import DataError
from paircore.io.limits import MAX_PARQUET_EXPANSION, PARQUET_BYTES_ALWAYS_READ
from paircore.io.rows import Row, unique_names

_MAX_BATCH_ROWS = 1024


def read_parquet_rows(path: Path) -> Iterator[Row]:
    number = 0
    with path.open("rb") as file:
        try:
            for batch in _batches(pq.ParquetFile(file), path):
                names = unique_names(batch.schema.names)
                for cells in zip(*map(_values, batch.columns), strict=True):
                    number += 1
                    yield Row(number, dict(zip(names, cells, strict=True)))
        except DataError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            raise DataError(
                f"{path} is damaged, cut off or not Parquet ({error}). Copy or export it again."
            ) from None


def _batches(table: pq.ParquetFile, path: Path) -> Iterator[pa.RecordBatch]:
    limit = max(PARQUET_BYTES_ALWAYS_READ, MAX_PARQUET_EXPANSION * path.stat().st_size)
    too_large = DataError(
        f"{path} unpacks to more than {limit:,} bytes, over {MAX_PARQUET_EXPANSION:,} times its size, "
        "as when many rows repeat a very long text. Remove the repeats, or save it as JSON Lines."
    )
    groups = [table.metadata.row_group(index).total_byte_size for index in range(table.num_row_groups)]
    if sum(groups) > limit:
        raise too_large
    # A value is stored once however many rows repeat it, so each row may be as large as its row group.
    batch_rows = min(_MAX_BATCH_ROWS, 1 + limit // (4 * max([1, *groups])))
    size = 0
    for batch in table.iter_batches(batch_size=batch_rows):
        columns = [_without_dictionary(column) for column in batch.columns]
        size += sum(column.nbytes for column in columns)
        if size > limit:
            raise too_large
        yield pa.RecordBatch.from_arrays(columns, names=batch.schema.names)


def _without_dictionary(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _values(column: pa.Array) -> list[Any]:
    if (plain := _plain_type(column.type)) != column.type:
        column = _cast(column, plain)
    try:
        return column.to_pylist()
    except (OverflowError, ValueError):
        if not pa.types.is_temporal(column.type):
            raise
        # Python has no year past 9999.
        return column.cast(pa.string()).to_pylist()


def _cast(column: pa.Array, plain: pa.DataType) -> pa.Array:
    try:
        return column.cast(options=pc.CastOptions(plain, allow_time_truncate=True))
    except pa.ArrowInvalid:  # Bytes that are no text, such as an image, are an error only if they are read.
        return column


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Python's times end at microseconds, and Hive and Impala store text as bytes."""
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return pa.large_string()
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return pa.timestamp("us", kind.tz)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        item = _plain_type(kind.value_type)
        return kind if item == kind.value_type else pa.large_list(item)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    return {pa.time64("ns"): pa.time64("us"), pa.duration("ns"): pa.duration("us")}.get(kind, kind)

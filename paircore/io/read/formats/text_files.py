"""The lines of a text file, gzipped or not, in whatever encoding it was saved."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from paircore.errors import DataError
from paircore.io.limits import MAX_BYTES_TO_DETECT_ENCODING

# Given all its code pages to choose from, the detector takes short GBK for Big5 and UTF-8 for Shift JIS.
_DETECTED_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "gb18030", "cp1252"]
_ENCODING_FIX = "Save it as UTF-8, or name its encoding, as in --encoding big5 or --encoding cp932."


class GarbledLine(str):
    """A line with bytes that its encoding does not have. The row that it is part of is malformed."""

    reason: str


def read_marked_lines(path: Path, encoding: str | None, max_characters: int) -> Iterator[str]:
    """Yield each line with its line end, and go on past a `GarbledLine`."""
    number = 0
    try:
        encoding = encoding or _detect_encoding(path)
        # Bad bytes are marked, not raised, because the decoder reads ahead of the line that holds them.
        with io.TextIOWrapper(_open(path), encoding, errors="surrogateescape", newline="") as text:
            while line := text.readline(max_characters + 1):
                number += 1
                if len(line) > max_characters:
                    raise DataError(too_long(f"{path}, line {number}", max_characters))
                line = line.removeprefix("\ufeff")
                if not _is_unicode(line):
                    line = GarbledLine(line)
                    line.reason = f"{path}, line {number}: this is not {encoding} text. {_ENCODING_FIX}"
                yield line
    except LookupError:
        raise DataError(f"Unknown encoding {encoding!r}. Try utf-8, gbk, utf-16 or cp1252.") from None
    except UnicodeError:
        raise DataError(f"{path} is cut off or is not {encoding} text. {_ENCODING_FIX}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        where = f" after line {number}" if number else ""
        raise DataError(
            f"{path}: the gzip file is cut off or damaged{where} ({error}). Copy or compress it again."
        ) from None


def too_long(place: str, max_characters: int) -> str:
    return (
        f"{place}: the line is over the limit of {max_characters:,} characters. "
        "Put each row on a line of its own."
    )


def _is_unicode(line: str) -> bool:
    """Encoding finds the marks of bad bytes several times as fast as a search does."""
    try:
        line.encode("utf-32")
    except UnicodeEncodeError:
        return False
    return True


def _open(path: Path) -> gzip.GzipFile | io.BufferedReader:
    # By content, since browsers unpack a download and leave its name.
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return gzip.GzipFile(path) if gzipped else path.open("rb")


def _detect_encoding(path: Path) -> str:
    with _open(path) as file:
        content = file.read(MAX_BYTES_TO_DETECT_ENCODING)
        if file.read(1):
            # Half a character would rule the true encoding out. An even length keeps UTF-16 whole.
            end = max(map(content.rfind, b"\n\r,"))
            content = content[: end + end % 2]
    matches = from_bytes(
        content,
        cp_isolation=_DETECTED_ENCODINGS,
        steps=256,
        chunk_size=128,
        threshold=0.8,  # The default refuses GBK abstracts that are rich in formulas.
        language_threshold=1,  # English texts would otherwise speak for cp1252, against their Chinese labels.
        preemptive_behaviour=False,
    )
    match = matches.best()
    if match is None:
        raise DataError(
            f"{path} is not UTF-8, UTF-16, GBK or Windows-1252 text throughout. {_ENCODING_FIX} "
            "If it should be UTF-8, --encoding utf-8 shows the line that is not."
        )
    # Accented letters in UTF-8 are valid GBK and cp1252 too, and may rank higher as those.
    return "utf_8" if any(each.encoding in ("ascii", "utf_8") for each in matches) else match.encoding

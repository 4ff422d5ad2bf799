"""The lines of a text file, gzipped or not, in whatever encoding it was saved."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

from charset_normalizer import from_bytes

from paircore.errors import DataError

# Given all its code pages to choose from, the detector takes short GBK for Big5 and UTF-8 for Shift JIS.
DETECTED_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030"]
# The default, 0.2, refuses real GBK abstracts that are rich in formulas; with no limit, Big5 passes for GBK.
_MAX_NOISE = 0.8
_SAMPLE_BYTES = 1 << 20
_ENCODING_FIX = "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding big5."


class GarbledLine(str):
    """A line with bytes that its encoding does not have. The row that it is part of is malformed."""

    reason: str


def read_lines(path: Path, encoding: str | None, max_characters: int) -> Iterator[str]:
    """Yield each line with its line end."""
    for line in read_marked_lines(path, encoding, max_characters):
        yield intact(line)


def intact(line: str) -> str:
    if isinstance(line, GarbledLine):
        raise DataError(line.reason)
    return line


def read_marked_lines(path: Path, encoding: str | None, max_characters: int) -> Iterator[str]:
    """Like `read_lines`, but go on past a `GarbledLine`."""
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
    matches = from_bytes(
        _sample(path), cp_isolation=DETECTED_ENCODINGS, threshold=_MAX_NOISE, preemptive_behaviour=False
    )
    # Accented letters in UTF-8 are valid GBK too, but hardly any GBK is valid UTF-8.
    match = next((each for each in matches if each.encoding == "utf_8"), matches.best())
    if match is None:
        raise DataError(
            f"{path} is not UTF-8, UTF-16 or GBK text throughout. {_ENCODING_FIX} "
            "If it should be UTF-8, --encoding utf-8 shows the line that is not."
        )
    return match.encoding


def _sample(path: Path) -> bytes:
    """The first block that is not all ASCII, since only such a block can tell encodings apart."""
    with _open(path) as file:
        block = file.read(_SAMPLE_BYTES)
        while block.isascii() and (following := file.read(_SAMPLE_BYTES)):
            block = following
        if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
            return block
        # Half a character would rule the true encoding out, so read on to a byte that is never part of one.
        rest = takewhile(lambda byte: byte >= b"0", iter(lambda: file.read(1), b""))
        return block + b"".join(islice(rest, 4 * _SAMPLE_BYTES))

"""A file for a library to write a zip file into."""

from pathlib import Path


class ZipTarget:
    """Once it is closed, it takes whatever is written and drops it.

    After a failure such as a full disk, XlsxWriter leaves its zip file open. That writes its last bytes when
    it is freed, and would print a traceback below the message that explains the failure.
    """

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self._place = 0

    def write(self, content: bytes) -> int:
        if not self._file.closed:
            self._file.write(content)
        self._place += len(content)
        return len(content)

    def seek(self, place: int) -> int:
        if not self._file.closed:
            self._file.seek(place)
        self._place = place
        return place

    def tell(self) -> int:
        return self._place

    def flush(self) -> None:
        if not self._file.closed:
            self._file.flush()

    def close(self) -> None:
        self._file.close()

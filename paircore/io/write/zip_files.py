"""Where a library writes a zip file, and the parts that go into it."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def scratch_folder(output: Path) -> Iterator[Path]:
    """Beside `output`, with a name that starts as its name does.

    `tempfile` is of no use here: on Windows it retries almost without end in a folder that can't be written.
    """
    folder = output.with_name(f"{output.name}.{secrets.token_hex(4)}")
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)

"""Room on disk for a writer's work in progress."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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

"""Temporary folders, which may hold users' texts and so must not outlast a killed run for long."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "labelpair-run-"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield an empty folder that goes with the block. Those of runs that have died go first."""
    from filelock import FileLock, Timeout

    for left in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/files"):
        with suppress(OSError, Timeout):
            with FileLock(left.with_name("lock"), timeout=0):
                shutil.rmtree(left)
            shutil.rmtree(left.parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    try:
        # Not bound to this thread, since a model's folder goes whenever the model is collected.
        with FileLock(folder / "lock", thread_local=False):
            (folder / "files").mkdir()
            yield folder / "files"
    finally:
        shutil.rmtree(folder, ignore_errors=True)

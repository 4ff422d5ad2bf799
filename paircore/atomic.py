"""Files and folders that are written whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from paircore.errors import SetupError


def check_writable(path: Path) -> None:
    """Fail now if a file or folder could not be put at `path` later."""
    with writing(path):
        target = real_path(path)
        if target.exists() and not os.access(target, os.W_OK):
            raise SetupError(f"Can't write {path}: it is read-only. Choose another path.")
        nearest = next((folder for folder in target.parents if folder.exists()), target)
        if not nearest.is_dir():
            raise SetupError(f"Can't write {path}: {nearest} is a file, not a folder. Choose another path.")
        tempfile.TemporaryFile(dir=nearest).close()


def check_writable_file(path: Path) -> None:
    check_writable(path)
    if path.exists() and not path.is_file():
        raise SetupError(f"Can't write {path}: it is a folder or a device. Give the name of a file.")


def check_replaceable(path: Path, marker: str) -> None:
    """Refuse to replace a folder that has contents but not the file `marker`, which shows it is ours."""
    with writing(path):
        if not path.exists():
            return
        if not path.is_dir():
            raise SetupError(f"Can't write the folder {path}: a file has that name. Choose another path.")
        if any(path.iterdir()) and not (path / marker).is_file():
            raise SetupError(
                f"Won't replace {path}: it is not empty and has no {marker}, so it holds something else. "
                "Choose a new or empty folder."
            )


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block succeeds."""
    check_writable_file(path)
    with writing(path), _draft_beside(target := real_path(path)) as draft:
        draft.touch()
        yield draft
        draft.replace(target)


@contextmanager
def atomic_folder(path: Path, *, marker: str) -> Iterator[Path]:
    """Yield an empty folder to fill, which replaces `path` if the block succeeds."""
    check_writable(path)
    check_replaceable(path, marker)
    with writing(path), _draft_beside(target := real_path(path)) as draft:
        draft.mkdir()
        yield draft
        # The block may have run for an hour.
        check_replaceable(path, marker)
        old = draft.with_name(f"{draft.name}.old")
        try:
            if target.exists():
                target.rename(old)
            draft.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            shutil.rmtree(old, ignore_errors=True)


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    new_folders = [folder for folder in target.parents if not folder.exists()]
    draft = target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink(missing_ok=True)
            for folder in new_folders:
                folder.rmdir()  # Fails, as it should, once the target is in it.


def real_path(path: Path) -> Path:
    """Follow links, so that what they point to is replaced and they stay."""
    return Path(os.path.realpath(path))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explain a failure to write, such as a full disk."""
    try:
        yield
    except OSError as error:
        raise SetupError(
            f"Can't write {path}: {error.strerror or error}. Check the permissions and the free space, "
            "close any program that has it open, or choose another path."
        ) from error

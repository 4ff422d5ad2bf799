"""Files and folders that are replaced whole or not at all, by one writer at a time."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from paircore.errors import SetupError

DRAFT_PREFIX = ".partial-"
SYSTEM_FILES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini"})
"""File managers leave these in any folder that they show."""
# On Windows, a file would keep a private folder's permissions after it is moved out.
PRIVATE = 0o777 if os.name == "nt" else 0o700


class Replacement:
    """A draft, and the file or folder whose place it will take."""

    def __init__(self, path: Path, work: Path) -> None:
        self.path, self._target, self._work = path, real_path(path), work
        self.draft = work / f"new{self._target.suffix}"
        self._found = _stamp(self._target)

    def commit(self) -> None:
        """Put the draft in place. If that would undo another program's change, keep it under another name."""
        with writing(self.path):
            for file in _files(self.draft):
                with suppress(PermissionError), file.open("r+b") as opened:
                    os.fsync(opened.fileno())
            _copy_permissions(self._target, self.draft)
            if _stamp(self._target) != self._found:
                raise self._kept_aside("Another program changed it during this run")
            try:
                self._swap()
            except PermissionError as error:
                raise self._kept_aside(f"It can't be replaced ({error.strerror}), and may be open") from error

    def _swap(self) -> None:
        if self.draft.is_dir() and self._target.exists():
            self._target.rename(self._work / "old")
            self.draft.rename(self._target)
            (self._work / "old").rename(self._work / "replaced")
        else:
            self.draft.replace(self._target)

    def _kept_aside(self, cause: str) -> SetupError:
        target = self._target
        names = (target.with_name(f"{target.stem}-{number}{target.suffix}") for number in count(2))
        free = next(name for name in names if not os.path.lexists(name))
        self.draft.rename(free)
        return SetupError(f"Left {self.path} as it is. {cause}. This run's result is in {free}.")


@contextmanager
def replacement(path: Path, *, wait: bool = False) -> Iterator[Replacement]:
    """Be the only writer of `path` for the block. A draft that is not committed is deleted."""
    # It takes a while to import, and a command that only reads should not pay for that.
    from filelock import FileLock, Timeout

    target = real_path(path)
    work = work_folder(target)
    # The lock is the system's, so it goes with the process however that ends.
    lock = FileLock(work / "lock", timeout=-1 if wait else 0)
    new_folders = []
    try:
        with writing(path):
            new_folders = _make_parents(path, target)
            work.mkdir(PRIVATE, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise SetupError(
                    f"Another run is writing {path}. Wait for it, stop it, or choose another output."
                ) from None
        try:
            with writing(path):
                _clear(work, target)
                _check_writable(path, target)
            yield Replacement(path, work)
        finally:
            with suppress(OSError):
                _clear(work, target)
            # While the lock is held: afterwards it could be the next run's.
            remove_if_possible(work / "lock")
            lock.release()
            if os.name == "nt":  # Windows can't remove a file that is open.
                remove_if_possible(work / "lock")
    finally:
        remove_if_possible(work, *new_folders)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path for a file or folder that replaces `path` on success. For labelpair's own files."""
    with replacement(path, wait=True) as own, writing(path):
        yield own.draft
        own.commit()


def work_folder(target: Path) -> Path:
    """Its name follows from the target's, so that the next run finds what a killed one left."""
    name = hashlib.sha256(os.fsencode(os.path.normcase(target.name))).hexdigest()[:12]
    return target.parent / f"{DRAFT_PREFIX}{name}"


def remove_if_possible(*paths: Path) -> None:
    """A folder that holds anything stays."""
    for path in paths:
        with suppress(OSError):
            path.rmdir() if path.is_dir() else path.unlink()


def real_path(path: Path) -> Path:
    """Follow links, so that what they point to is replaced and they stay."""
    return Path(os.path.realpath(path))


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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


def _make_parents(path: Path, target: Path) -> list[Path]:
    """Returns those that were made, deepest first."""
    nearest = next((folder for folder in target.parents if folder.exists()), target)
    if not nearest.is_dir():
        raise SetupError(f"Can't write {path}: {nearest} is a file, not a folder. Choose another path.")
    missing = [folder for folder in target.parents if not folder.exists()]
    target.parent.mkdir(parents=True, exist_ok=True)
    return missing


def _check_writable(path: Path, target: Path) -> None:
    if target.exists() and not os.access(target, os.W_OK):
        raise SetupError(f"Can't write {path}: it is read-only. Choose another path.")
    if target.is_file():
        target.open("r+b").close()  # Fails on Windows while a spreadsheet program has it open.


def _clear(work: Path, target: Path) -> None:
    if (work / "old").exists() and not target.exists():  # The run ended between the swap's two steps.
        (work / "old").rename(target)
    for left in work.iterdir():
        if left.name != "lock":
            shutil.rmtree(left) if left.is_dir() else left.unlink()


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(each for each in path.iterdir() if each.name not in SYSTEM_FILES)
    return [path] if path.exists() else []


def _stamp(target: Path) -> list[object]:
    """Differs once anything has written to the file, or in the folder."""
    return [(file.name, (own := file.lstat()).st_size, own.st_mtime_ns) for file in _files(target)]


def _copy_permissions(old: Path, new: Path) -> None:
    """A file that the old folder lacks becomes as private as its most private one."""
    if not old.exists():
        return
    pairs = [(old, new)]
    if new.is_dir() and (files := {each.name: each for each in _files(old)}):
        most_private = min(files.values(), key=lambda each: each.stat().st_mode & 0o077)
        pairs += [(files.get(each.name, most_private), each) for each in _files(new)]
    for source, copy in pairs:
        about = source.stat()
        # Only root may give a file away, and some file systems keep no owners or modes.
        for owner in (-1, about.st_uid) if hasattr(os, "chown") else ():
            with suppress(OSError):
                os.chown(copy, owner, about.st_gid)
        with suppress(OSError):
            shutil.copymode(source, copy)

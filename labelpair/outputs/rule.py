"""The rule for every output: what holds a user's work is replaced only if that work is carried over."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from labelpair.outputs import receipts
from labelpair.outputs.files import work_in_file
from paircore.errors import SettingsError, SetupError
from paircore.io.columns.options import DETECT, Columns
from paircore.io.write.predictions import prediction_format
from paircore.store.atomic import SYSTEM_FILES, Replacement, real_path, replacement, writing
from paircore.store.model_folder import model_files


def refusal(path: Path, loss: str, advice: str = "") -> SetupError:
    """`loss` says what would be lost, and `advice` how to carry it over, if there is a way."""
    otherwise = "Otherwise choose" if advice else "Choose"
    return SetupError(
        f"Won't replace {path}: {loss}. {advice}{' ' * bool(advice)}"
        f"{otherwise} another name, or delete it if you don't need it."
    )


class FileOutput:
    """A file that a command has been allowed to write."""

    def __init__(self, own: Replacement, stamp: str) -> None:
        self.path, self._replacement, self._stamp = own.path, own, stamp

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a path to write to, which takes the output's place if the block succeeds."""
        with writing(self.path):
            yield self._replacement.draft
            receipts.record(self.path, self._replacement.draft, self._stamp)
            self._replacement.commit()


@contextmanager
def file_output(
    path: Path,
    inputs: Iterable[Path | None] = (),
    columns: Columns = DETECT,
    *,
    submission: bool = False,
) -> Iterator[FileOutput]:
    """Reserve the file for the block, or fail before any work is done. `columns` is how `inputs` are read."""
    with reserved(path) as own:
        with writing(path):
            files = [each for each in inputs if each and each.is_file()]
            stamp = receipts.stamp_of(files)
            if path.exists():
                _check_file(path, files, stamp, columns, submission)
        yield FileOutput(own, stamp)


def table_output(
    path: Path | None, inputs: Iterable[Path | None], columns: Columns
) -> AbstractContextManager[FileOutput | None]:
    if path is None:
        return nullcontext()
    prediction_format(path)
    return file_output(path, inputs, columns)


def page_output(
    path: Path | None, inputs: Iterable[Path | None]
) -> AbstractContextManager[FileOutput | None]:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"A report is a web page, but its name is {path}. End the name in .html.")
    return file_output(path, inputs) if path else nullcontext()


@contextmanager
def folder_output(path: Path, kind: str, own_files: Callable[[Path], set[str]]) -> Iterator[Replacement]:
    """Reserve a folder that is new, or has only the files that `own_files` finds to be of this kind."""
    with reserved(path) as own:
        with writing(path):
            if path.exists() and not path.is_dir():
                raise SetupError(f"Can't write the folder {path}: a file has that name. Choose another path.")
            names = {each.name for each in path.iterdir()} - SYSTEM_FILES if path.exists() else set()
            if others := sorted(names - own_files(path)):
                more = f", like {len(others) - 1:,} more," * (len(others) > 1)
                raise SetupError(
                    f"Won't replace {path}: its {others[0]}{more} is no part of a labelpair {kind}, and "
                    "would be lost. Move that away, or choose a new or empty folder."
                )
            own.draft.mkdir()
        yield own


@contextmanager
def reserved(path: Path) -> Iterator[Replacement]:
    with writing(path):
        if model := next((each for each in real_path(path).parents if model_files(each)), None):
            raise SettingsError(f"{path} lies in the model's folder, {model}. Put it elsewhere.")
    with replacement(path) as own:
        yield own


def _check_file(path: Path, inputs: list[Path], stamp: str, columns: Columns, submission: bool) -> None:
    if not path.is_file():
        raise SetupError(f"Can't write {path}: it is a folder or a device. Give the name of a file.")
    if any(map(path.samefile, inputs)):
        raise SettingsError(f"The output {path} is also an input, which would be lost. Choose another name.")
    if not path.stat().st_size or receipts.is_made_from(path, stamp):
        return
    if work := work_in_file(path, inputs, columns, submission=submission):
        raise refusal(path, *work)

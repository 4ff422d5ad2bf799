"""How long work reports on itself."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager


class Progress:
    """Receives notes, warnings and steps, and shows none. The command line's subclass draws progress bars."""

    def note(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        """Of something in the user's data that may not be what they meant."""

    @contextmanager
    def step(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Yield a function to call with each amount of work that gets done."""
        yield lambda amount: None


class _WarningsOnly(Progress):
    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)


SILENT = Progress()
WARNINGS_ONLY = _WarningsOnly()


def first_few(items: Sequence[str], most: int) -> str:
    """For a message, as in "a, b and 3 more"."""
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)

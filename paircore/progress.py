"""How long work reports on itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Says nothing. The command line has one that draws bars."""

    def note(self, message: str) -> None:
        pass

    @contextmanager
    def step(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Yield a function to call with each amount of work that gets done."""
        yield lambda amount: None


SILENT = Progress()

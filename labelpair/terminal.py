"""Writing to a terminal: results to stdout, progress to stderr."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table

from paircore.progress import Progress

_SECONDS_BETWEEN_LOG_LINES = 30


def _console(*, stderr: bool) -> Console:
    # Users' text is never markup.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """Without control characters, by which a text could command the terminal."""
    return "".join(character if character.isprintable() or character == "\n" else " " for character in text)


def say(message: str, *, stderr: bool = False) -> None:
    _console(stderr=stderr).print(printable(message), soft_wrap=True)


def print_json(value: object, *, indent: int | None = 2) -> None:
    """In ASCII, which reads the same in whatever code page stdout and the reading program use."""
    print(json.dumps(value, indent=indent))


def show_table(header: Sequence[str], rows: Iterable[Sequence[str | int | float]]) -> None:
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, name in enumerate(header):
        is_text = any(isinstance(row[column], str) and row[column] for row in rows)
        table.add_column(name, justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    _console(stderr=False).print(table)


def _cell(value: str | int | float) -> str:
    if isinstance(value, str):
        return printable(value)
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def show_facts(facts: Mapping[str, str]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    for name, value in facts.items():
        table.add_row(printable(name), printable(value))
    _console(stderr=False).print(table)


class TerminalProgress(Progress):
    """Notes, warnings and progress bars on stderr."""

    def note(self, message: str) -> None:
        say(message, stderr=True)

    def warn(self, message: str) -> None:
        self.note(f"Warning: {message}")

    @contextmanager
    def step(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        console = _console(stderr=True)
        columns: list[str | bars.ProgressColumn] = [description, bars.BarColumn(), bars.TimeElapsedColumn()]
        if total is not None:
            columns += [bars.MofNCompleteColumn(), bars.TimeRemainingColumn(), "left"]
        started = logged = time.monotonic()
        done = 0

        def advance(amount: int) -> None:
            nonlocal done, logged
            done += amount
            bar.advance(task, amount)
            # A log file can't show a bar.
            is_due = time.monotonic() - logged > _SECONDS_BETWEEN_LOG_LINES
            if is_due and total and done and not console.is_terminal:
                logged = time.monotonic()
                left = timedelta(seconds=round((logged - started) * (total - done) / done))
                self.note(f"{description}: {done:,} of {total:,}, {left} left")

        with bars.Progress(
            *columns,
            console=console,
            transient=True,
            disable=not console.is_terminal,
            refresh_per_second=4,
            speed_estimate_period=600,
        ) as bar:
            task = bar.add_task(description, total=total)
            yield advance
        if (seconds := time.monotonic() - started) >= 1:
            self.note(f"{description}: {seconds:.0f} s")

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from labelpair.cli import options
from labelpair.cli.metrics_view import named, show_levels
from labelpair.outputs.rule import page_output
from labelpair.reports.examples import shortened
from labelpair.reports.file_card import FileCard
from labelpair.reports.model_card import ModelCard
from labelpair.terminal import TerminalProgress, print_json, say, show_facts, show_table
from paircore.labels import LabelSet
from paircore.store.model_folder import ModelFolder

_COMMONEST_SHOWN, _RAREST_SHOWN = 15, 5
_DUPLICATES_SHOWN = 5


@options.with_groups
def inspect(
    path: Annotated[Path, Argument(metavar="FILE|MODEL", help="A file of texts, or a model's folder.")],
    as_json: Annotated[bool, Option("--json", help="Print it all as JSON.")] = False,
    report: options.Report = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Read the file as this model would.")
    ] = None,
    *,
    columns: options.AllColumns,
) -> None:
    """Show what would be read from a file, or a model's card."""
    with page_output(report, [path]) as page:
        card: FileCard | ModelCard
        if path.is_dir():
            card = ModelCard.read(ModelFolder(path))
        else:
            card = FileCard.read(path, columns, ModelFolder(model) if model else None)
            for warning in card.found["warnings"]:
                TerminalProgress().warn(warning)
        if as_json:
            print_json(card.found)
        elif isinstance(card, ModelCard):
            _show_model(card)
        else:
            _show_file(card)
        if page:
            with page.writing() as draft:
                card.write(draft)
            say(f"Wrote {report}.", stderr=True)


def _show_file(card: FileCard) -> None:
    show_facts(card.facts())
    for note in card.found["notes"]:
        say(f"\n{note}")
    _show_counts(card.found["label_counts"], card.labels, "rows")
    show_table(
        ["characters", "empty", "least", "median", "95% within", "most"],
        [[field, *lengths.values()] for field, lengths in card.found["lengths"].items()],
    )
    say(card.duplicates)
    if groups := card.found["duplicates"]["examples"][:_DUPLICATES_SHOWN]:
        show_table(["text", "rows", "ids", "labels"], map(_duplicate_row, groups))


def _duplicate_row(group: dict[str, Any]) -> list[Any]:
    ids, labels = ", ".join(group["ids"]), "; ".join(group["labels"])
    return [shortened(group["title"], 30), group["rows"], shortened(ids, 40), shortened(labels, 24)]


def _show_model(card: ModelCard) -> None:
    show_facts(card.facts())
    _show_counts(card.found["label_counts"], card.labels, "training rows")
    if held_out := card.found["held_out"]:
        show_levels(held_out["levels"])
        say(
            f"Held out: accuracy {held_out['accuracy']:.3f}, macro-F1 {held_out['macro_f1']:.3f}, "
            f"expected calibration error {held_out['ece']:.3f}."
        )
    say(card.caveat)


def _show_counts(counts: dict[str, int], labels: LabelSet, what: str) -> None:
    rows: list[list[str | int]] = [
        [named(shortened(label, 60), labels), counts[label]]
        for label in sorted(counts, key=lambda label: -counts[label])
    ]
    if (hidden := len(rows) - _COMMONEST_SHOWN - _RAREST_SHOWN) > 1:
        rows[_COMMONEST_SHOWN:-_RAREST_SHOWN] = [[f"… {hidden:,} more, in --json and --report", ""]]
    if rows:
        show_table(["label", what], rows)

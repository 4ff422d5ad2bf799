"""The commands that show and change a model's labels."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from labelpair.cli import options
from labelpair.outputs.models import model_output
from labelpair.terminal import TerminalProgress, print_json, say, show_table
from labelpair.workflows.labels.changes import Change, describe_labels
from labelpair.workflows.labels.new_labels import adding_label, adding_labels, new_label
from labelpair.workflows.labels.relabel import relabel_into
from labelpair.workflows.loading.warm_start import WarmStart
from labelpair.workflows.taxonomy.label_set import list_labels
from paircore.errors import SettingsError
from paircore.store.model_folder import ModelFolder

_KEYWORDS_SHOWN = 5

labels_app = Typer(no_args_is_help=True, help="List, add, rename, merge and remove a model's labels.")

Output = Annotated[
    Path | None, Option("--output", "-o", metavar="MODEL", help="Write a changed copy. [default: in place]")
]
Ids = Annotated[list[str], Argument(metavar="ID...", help="Labels, by id or by name.")]
Name = Annotated[str | None, Option(metavar="TEXT", help="What it is called. Texts are matched with this.")]
Parent = Annotated[str | None, Option(metavar="ID", help="The broader label that it goes under.")]


@labels_app.command("list")
def show_labels(
    model: options.ModelPath,
    as_json: Annotated[bool, Option("--json", help="Print them as JSON.")] = False,
) -> None:
    """Show each label's name, rows, and rule or keywords."""
    labels = describe_labels(ModelFolder(model))
    if as_json:
        print_json(labels)
    else:
        show_table(["id", "name", "rows", "rule or keywords"], map(_label_row, labels))


def _label_row(label: dict[str, Any]) -> list[Any]:
    return [
        "· " * (label["level"] - 1) + label["id"],
        " ".join([label["name"], *(f"({alias})" for alias in label["aliases"])]).strip(),
        "" if label["heading"] else label["rows"],
        label["rule"] or ", ".join(label["keywords"][:_KEYWORDS_SHOWN]),
    ]


@labels_app.command()
@options.with_groups
def add(
    model: options.ModelPath,
    label_id: Annotated[str | None, Argument(metavar="[ID]", help="The new label, if it is one.")] = None,
    name: Name = None,
    description: Annotated[str | None, Option(metavar="TEXT", help="What it covers.")] = None,
    keywords: Annotated[
        list[str] | None, Option(metavar="WORDS", help="Joined by , or ; or a rule with AND, OR and NOT.")
    ] = None,
    parent: Parent = None,
    examples: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Its texts or, with no ID, labelled rows; repeatable.")
    ] = None,
    labels: options.Labels = None,
    output: Output = None,
    device: options.Device = "auto",
    *,
    columns: options.AllColumns,
) -> None:
    """Add one label, or all those in --examples or --labels."""
    if label_id is None and (name or description or keywords or parent or not (examples or labels)):
        raise SettingsError("Give the new label's ID or, for many labels, only --examples or --labels.")
    if label_id is not None and labels:
        raise SettingsError("--labels describes many labels. Leave out the ID.")
    progress = TerminalProgress()
    if label_id is None:
        change = adding_labels(labels, examples or None, columns, progress)
    else:
        label = new_label(label_id, name, description, keywords or (), parent)
        change = adding_label(label, examples or None, columns, progress)
    _apply(model, change, output, device)


@labels_app.command()
def rename(
    model: options.ModelPath,
    label_id: Annotated[str, Argument(metavar="ID", help="The label, by id or by name.")],
    new_id: Annotated[str | None, Argument(metavar="[NEW_ID]", help="What predictions will call it.")] = None,
    name: Name = None,
    parent: Parent = None,
    output: Output = None,
    device: options.Device = "auto",
) -> None:
    """Give a label another id, name or parent."""
    _apply(model, lambda each, _: each.renaming(label_id, new_id, name, parent), output, device)


@labels_app.command()
def merge(
    model: options.ModelPath,
    ids: Ids,
    into: Annotated[
        str | None, Option(metavar="ID", help="An old or a new id. [default: the last ID]")
    ] = None,
    name: Name = None,
    output: Output = None,
    device: options.Device = "auto",
) -> None:
    """Make one label of several."""
    _apply(model, lambda each, _: each.merging(ids, into, name), output, device)


@labels_app.command()
def remove(
    model: options.ModelPath, ids: Ids, output: Output = None, device: options.Device = "auto"
) -> None:
    """Take labels out of a model."""
    _apply(model, lambda each, _: each.removing(ids), output, device)


def _apply(model: Path, change: Change, output: Path | None, device: str) -> None:
    progress = TerminalProgress()
    with model_output(output or model) as target:
        old = WarmStart.open(model)
        new = relabel_into(target.draft, old, change, device, progress, target)
    own = new.labels.with_labels(new.labels.own)
    before, after = old.labels.by_id, own.by_id
    for verb, ours, theirs in (("New", after, before), ("Gone", before, after)):
        if ids := [label for label in ours if label not in theirs]:
            say(f"{verb}: {list_labels(ids)}.")
    more = len(new.records) - len(old.rows)
    difference = f" ({abs(more):,} {'more' if more > 0 else 'fewer'})" if more else ""
    source = f"{len(new.records):,} texts{difference}" if new.records else "the label table"
    say(f"Wrote {target.path}: {len(own):,} labels, learnt from {source}.")

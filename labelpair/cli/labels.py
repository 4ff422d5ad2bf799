"""The commands that show and change a model's labels."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from labelpair.cli import options
from labelpair.cli.labels_view import describe_labels, say_what_changed, show_labels
from labelpair.terminal import TerminalProgress, print_json
from labelpair.workflows.labels.changes import Taxonomy
from labelpair.workflows.labels.new_labels import with_new_labels
from labelpair.workflows.labels.relabel import Change, change_labels
from paircore.errors import SettingsError
from paircore.io.columns.options import Columns
from paircore.io.read.label_table import read_label_table, split_keywords
from paircore.io.rows import clean_text
from paircore.labels import Label
from paircore.store.model_folder import ModelFolder

labels_app = Typer(no_args_is_help=True, help="List, add, rename, merge and remove a model's labels.")

Output = Annotated[
    Path | None, Option("--output", "-o", metavar="MODEL", help="Write a changed copy. [default: in place]")
]
Ids = Annotated[list[str], Argument(metavar="ID...", help="Labels, by id or by name.")]
Name = Annotated[str | None, Option(metavar="TEXT", help="What it is called. Texts are matched with this.")]
Parent = Annotated[str | None, Option(metavar="ID", help="The broader label that it goes under.")]


@labels_app.command("list")
def list_labels(
    model: options.ModelPath,
    as_json: Annotated[bool, Option("--json", help="Print them as JSON.")] = False,
) -> None:
    """Show each label's name, rows and keywords."""
    folder = ModelFolder(model)
    if as_json:
        print_json(describe_labels(folder))
    else:
        show_labels(folder)


@labels_app.command()
def add(
    model: options.ModelPath,
    label_id: Annotated[str | None, Argument(metavar="[ID]", help="The new label, if it is one.")] = None,
    name: Name = None,
    description: Annotated[str | None, Option(metavar="TEXT", help="What it covers.")] = None,
    keywords: Annotated[list[str] | None, Option(metavar="WORDS", help="Joined by , or ;")] = None,
    parent: Parent = None,
    examples: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Its texts or, with no ID, labelled rows; repeatable.")
    ] = None,
    labels: options.Labels = None,
    output: Output = None,
    device: options.Device = "auto",
    text_col: options.TextCol = None,
    label_col: options.LabelCol = None,
    label_sep: options.LabelSep = None,
    id_col: options.IdCol = None,
    group_col: options.GroupCol = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    label_level: options.LabelLevel = None,
) -> None:
    """Add one label, or all those in --examples or --labels."""
    if label_id is None and (name or description or keywords or parent or not (examples or labels)):
        raise SettingsError("Give the new label's ID or, for many labels, only --examples or --labels.")
    if label_id is not None and labels:
        raise SettingsError("--labels describes many labels. Leave out the ID.")
    columns = Columns(
        tuple(text_col or ()), label_col, label_sep, id_col, group_col, encoding, sheet, label_level
    )
    described: Label | list[Label] = []
    if labels:
        described = read_label_table(labels, encoding, None if examples else sheet)
    if label_id is not None:
        words = tuple(word for each in keywords or () for word in split_keywords(each))
        label_id, name, description, parent = (
            _tidy(each) or "" for each in (label_id, name, description, parent)
        )
        described = Label(label_id, name, description, words, parent=parent)

    def change(taxonomy: Taxonomy, folder: ModelFolder) -> Taxonomy:
        return with_new_labels(taxonomy, folder, described, examples or [], columns, TerminalProgress())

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
    _apply(
        model, lambda each, _: each.renaming(label_id, *map(_tidy, (new_id, name, parent))), output, device
    )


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
    target = clean_text(ids[-1] if into is None else into)
    _apply(model, lambda each, _: each.merging(ids, target, _tidy(name)), output, device)


@labels_app.command()
def remove(
    model: options.ModelPath, ids: Ids, output: Output = None, device: options.Device = "auto"
) -> None:
    """Take labels out of a model."""
    _apply(model, lambda each, _: each.removing(ids), output, device)


def _apply(model: Path, change: Change, output: Path | None, device: str) -> None:
    warm_start, training_data = change_labels(model, change, output, device, TerminalProgress())
    say_what_changed(warm_start, training_data, output or model)


def _tidy(text: str | None) -> str | None:
    return None if text is None else clean_text(text)

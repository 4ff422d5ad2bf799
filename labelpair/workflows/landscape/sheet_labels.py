"""A model's labels, names and headings, as far as its results in a sheet show them."""

from itertools import takewhile
from typing import Any

from labelpair.workflows.taxonomy.hierarchy import MAX_LEVELS
from paircore.io.annotation.answers import says_none_fits
from paircore.io.annotation.corrections import Corrections
from paircore.io.annotation.overtyping import typed_over, typed_over_final
from paircore.io.columns.header import Header
from paircore.io.columns.results import ResultColumns
from paircore.io.rows import any_text
from paircore.labels import Label


def labels_in_results(header: Header, corrections: Corrections) -> dict[str, Label]:
    facet = corrections.columns
    names = {label: name for name, label in corrections.ids_by_name.items() if name != label}
    parents: dict[str, str] = {}
    for row in header.rows:
        for path in _paths(row.cells.get(facet.path)):
            parents |= dict(zip(path, ["", *path], strict=False))
        ids, called = (_items(row.cells.get(name)) for name in (facet.labels, facet.names))
        if len(ids) == len(called) > 1 and typed_over(row.cells, facet) is None:
            names |= dict(zip(ids, called, strict=True))
    # The level columns have the headings' names, and the parents of labels that only the user gave.
    for label, levels in _levels(header, facet).items():
        for name, above in zip(reversed(levels), [*levels[-2::-1], ""], strict=True):
            names[label] = name
            by_name = next((each for each in parents if names.get(each) == above), above)
            label = parents.setdefault(label, above and by_name)
    return {
        each: Label(each, names.get(each, ""), parent=parents.get(each, ""))
        for each in parents or corrections.guessed
    }


def _levels(header: Header, facet: ResultColumns) -> dict[str, list[str]]:
    """The names down to each label that is some row's whole final answer."""
    columns, found = [facet.level(number + 1) for number in range(MAX_LEVELS)], {}
    for row in header.rows if "level1" in facet.found else ():
        label, *others = _items(row.cells.get(facet.final))
        is_new = label and label not in found and not (others or says_none_fits(label))
        if is_new and typed_over_final(row.cells, facet) is None:
            found[label] = list(takewhile(bool, (header.text(row, name) for name in columns)))
    return {label: levels for label, levels in found.items() if levels}


def _paths(cell: Any) -> list[list[str]]:
    if isinstance(cell, list):
        return [list(map(str, path)) for path in cell if isinstance(path, list)]
    return [path.split(" > ") for path in any_text(cell).split("; ") if path]


def _items(cell: Any) -> list[str]:
    return any_text(cell).split("; ")

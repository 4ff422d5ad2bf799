"""Labels that are written with their parents, as `energy##battery`."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from labelpair.workflows.hierarchy import MAX_LEVELS
from labelpair.workflows.joined_labels import LIST_MARKS, RARE_IN_NAMES, joined_parts
from paircore.errors import DataError
from paircore.files.label_cells import PATH_SEPARATOR
from paircore.files.label_spelling import label_key

LabelPath = tuple[str, ...]
"""Names from the top down."""

_BETWEEN_PATHS = re.compile(f"([{LIST_MARKS}][\\s{LIST_MARKS}]*)")
_BETWEEN_NAMES = re.compile(f"[{LIST_MARKS}/+]")


def as_path(text: str) -> LabelPath:
    path = tuple(filter(None, map(str.strip, text.split(PATH_SEPARATOR))))
    if len(path) > MAX_LEVELS:
        raise DataError(f"The label {text[:60]!r} is over {MAX_LEVELS} levels deep, which is the limit.")
    return path


def split_paths(cells: Collection[str], labels: Collection[str]) -> dict[str, list[LabelPath]]:
    """The paths in each cell. A comma belongs to a name unless paths or `labels` are on both sides of it."""
    levels = {cell: [_BETWEEN_NAMES.split(names) for names in cell.split(PATH_SEPARATOR)] for cell in cells}
    plain = [as_path(cell) for cell, own in levels.items() if all(len(names) == 1 for names in own)]
    nodes = {path[:end] for path in plain for end in range(1, len(path) + 1)}
    found = {cell: paths for cell, own in levels.items() if (paths := _by_level(own, nodes))}
    return found | _one_after_another([cell for cell in cells if cell not in found], labels)


def _by_level(levels: Sequence[Sequence[str]], nodes: Collection[LabelPath]) -> list[LabelPath]:
    """Columns for each level give `a; x##b; y`, where the `nodes` of other cells show what is under what."""
    tops = [(name.strip(),) for name in levels[0]]
    if len(levels) > MAX_LEVELS or not (
        1 < len(tops) == len(set(tops)) and all(top in nodes for top in tops)
    ):
        return []
    paths: list[LabelPath] = [*tops]
    above = paths
    for names in levels[1:]:
        below: list[LabelPath] = []
        for place, name in enumerate(map(str.strip, names)):
            beside = above[place : place + 1] if len(names) == len(above) else []
            parents = [parent for parent in (*beside, *above) if (*parent, name) in nodes] or beside
            if not parents or not name or (name,) in nodes:
                return []
            below.append((*parents[0], name))
        paths, above = paths + below, below
    return paths


def _one_after_another(cells: Collection[str], labels: Collection[str]) -> dict[str, list[LabelPath]]:
    pieces = {cell: _BETWEEN_PATHS.split(cell.strip(LIST_MARKS + " ")) for cell in cells}
    paths = {path for own in pieces.values() for piece in own[::2] if len(path := as_path(piece)) > 1}
    firsts = {path[0] for own in pieces.values() if (path := as_path(own[0]))}
    names = {*labels, *(path[0] for path in paths)}

    def is_between(left: LabelPath, gap: str, right: LabelPath) -> bool:
        if not RARE_IN_NAMES.isdisjoint(gap):
            return True
        if len(right) == 1:
            return right[0] in names or (*left[:-1], *right) in paths
        if len(left) == 1:
            return left[0] in names
        return gap == "," or right[0] in firsts or right[0] in labels

    found = {}
    for cell, own in pieces.items():
        texts = [[own[0]]]
        for left, gap, right in zip(own[::2], own[1::2], own[2::2], strict=False):
            if as_path(left) and as_path(right) and is_between(as_path(left), gap, as_path(right)):
                texts.append([right])
            else:
                texts[-1] += [gap, right]
        found[cell] = _under_same_parent([as_path("".join(text)) for text in texts], paths, names)
    paths = {path for own in found.values() for path in own}
    keys = {label_key(name) for path in (*paths, labels) for name in path}
    cut = {path: list(_cut_inside_names(path, paths, firsts, labels, keys)) for path in paths}
    return {cell: [each for path in own for each in cut[path]] for cell, own in found.items()}


def _cut_inside_names(
    path: LabelPath,
    paths: Collection[LabelPath],
    tops: Collection[str],
    labels: Collection[str],
    keys: Collection[str],
) -> Iterator[LabelPath]:
    """`a##b/c` and `a##b/x##y` are two paths each, if other cells have those."""
    above: LabelPath = path[:1]
    for place, name in enumerate(path[1:], 2):
        parts = () if name in labels else joined_parts(name, keys)
        is_last = place == len(path)
        children = parts if is_last else parts[:-1]
        if children and all((*above, each) in paths or each in labels for each in children):
            if is_last:
                yield from ((*above, each) for each in children)
                return
            if parts[-1] in tops:
                yield from ((*above, each) for each in children)
                above = parts[-1:]
                continue
        above = (*above, name)
    yield above


def _under_same_parent(
    own: Iterable[LabelPath], paths: Collection[LabelPath], names: Collection[str]
) -> list[LabelPath]:
    """In `a##b; c`, c is under a too, unless it is known from elsewhere."""
    found: list[LabelPath] = []
    for path in filter(None, own):
        sibling = (*found[-1][:-1], *path) if found and len(path) == 1 else path
        found.append(
            sibling if path[0] not in names or (sibling in paths and path[0] != sibling[0]) else path
        )
    return found

"""A label in one column for each level of a hierarchy, such as `一级分类` and `二级分类`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from paircore.io.columns.header import Header
from paircore.io.columns.known_names import LABEL_HINT
from paircore.io.labels.cells import PATH_SEPARATOR
from paircore.io.labels.detection import could_be_labels
from paircore.io.rows import Row

_LEVEL = re.compile(
    r"第?(?P<a>[一二三四五六1-6])[级級层阶]|(?:level|lvl|lv|tier|ebene|层级|级别|分支|^l|(?<=category)l)(?P<b>[1-6])(?!\d)"
    r"|(?P<c>first|second|third|1st|2nd|3rd|top)level|(?P<d>[大中小细])(?=分?[类類])"
    r"|^(?P<e>main|parent|subsub|sub|child|haupt|ober|unter|[主父子])|(?<=技术)(?P<f>子)"
)
_DEPTHS = {
    word: depth
    for depth, words in enumerate(
        (
            "一 1 first 1st top 大 main parent haupt ober 主 父",
            "二 2 second 2nd 中 sub child unter 子",
            "三 3 third 3rd 小 subsub",
            "四 4 细",
            "五 5",
            "六 6",
        ),
        1,
    )
    for word in words.split()
}


def level_sets(header: Header, taken: Collection[str | None]) -> list[list[str]]:
    """Each hierarchy that the header has columns for, from the top level down."""
    free = [name for name in header.unknown(taken) if depth_and_stem(header.keys[name])[0]]
    if not free:
        return []
    stems = {depth_and_stem(header.keys[name])[1] for name in free}
    # `Branch` is the top level of `Sub-branch`.
    free += [name for name in header.unknown(taken) if header.keys[name] in stems]
    usable = [name for name in free if could_be_labels(header, name, taken)]
    by_stem = defaultdict(list)
    for name in usable:
        by_stem[header.headings(name), depth_and_stem(header.keys[name])[1]].append(name)
    sets = [levels for names in by_stem.values() if (levels := as_levels(header, names))]
    return sets or list(filter(None, [as_levels(header, usable)]))


def says_only_level(key: str) -> bool:
    """As do `一级` and `Level 1`."""
    depth, stem = depth_and_stem(key)
    return bool(depth) and not stem


def as_levels(header: Header, names: Sequence[str]) -> list[str]:
    """The columns from the top level down, or none unless each is another level."""
    found = [depth_and_stem(header.keys[name]) for name in names]
    stems = {stem for depth, stem in found if depth}
    depths = {depth or int(stem in stems): name for name, (depth, stem) in zip(names, found, strict=True)}
    is_hierarchy = len(depths) == len(names) > 1 and 0 not in depths
    return [depths[depth] for depth in sorted(depths)] if is_hierarchy else []


def level_paths(levels: Iterable[tuple[str, ...] | None]) -> tuple[str, ...] | None:
    """One path for each label of the lowest level that is filled, from the labels of each level."""
    paths: list[tuple[str, ...]] = []
    found = [labels for labels in levels if labels is not None]
    for labels in filter(None, found):
        if len(paths) < 2:
            above = paths[0] if paths else ()
            paths = [(*above, label) for label in labels]
        elif len(paths) == len(labels):
            paths = [(*above, label) for above, label in zip(paths, labels, strict=True)]
        else:  # The row does not say which belongs under which.
            paths = [(label,) for label in labels]
    return tuple(map(PATH_SEPARATOR.join, paths)) if found else None


class ParentFiller:
    """Fills in the upper levels that a row leaves blank, as merged cells do once they are saved as CSV."""

    def __init__(self, header: Header, names: Sequence[str]) -> None:
        self._header, self._names = header, names
        self._last: dict[str, str] = {}
        self._parents: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._written_once = set()
        for upper, lower in pairwise(names):
            pairs = [(header.text(row, upper), header.text(row, lower)) for row in header.rows]
            written = [parent for parent, child in pairs if parent and child]
            if all(one != other for one, other in pairwise(written)):
                self._written_once.add(upper)
            for parent, child in set(pairs):
                if parent:
                    self._parents[lower, child].add(parent)

    def filled(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            given = {name: self._header.text(row, name) for name in self._names}
            levels = dict(given)
            for lower, upper in pairwise(reversed(self._names)):
                if levels[lower] and not levels[upper]:
                    levels[upper] = self._parent(upper, lower, levels[lower], given)
            if any(levels.values()):
                self._last = levels
            added = {name: text for name, text in levels.items() if text != given[name]}
            yield replace(row, cells=row.cells | added, stored=row.as_stored) if added else row

    def _parent(self, upper: str, lower: str, child: str, given: dict[str, str]) -> str:
        known = self._parents.get((lower, child), set())
        higher = self._names[: self._names.index(upper)]
        is_same_block = all(given[name] in ("", self._last.get(name)) for name in higher)
        above = self._last.get(upper, "") if is_same_block else ""
        # Where parents are repeated on each row, a blank is an omission, and the row above says nothing.
        if upper in self._written_once or above in known:
            return above
        return min(known) if len(known) == 1 else ""


def depth_and_stem(key: str) -> tuple[int, str]:
    """0 for a name that states no level."""
    if not (match := _LEVEL.search(key)):
        return 0, key
    stem = key[: match.start()] + key[match.end() :] + "分支" * match[0].startswith("分支")
    if match["e"] and not LABEL_HINT.search(stem):
        return 0, key
    return _DEPTHS[next(filter(None, match.groups()))], stem

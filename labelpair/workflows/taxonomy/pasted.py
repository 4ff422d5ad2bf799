"""Paths as people paste them from a taxonomy: `energy > battery`, `energy/battery` or `energy-battery`."""

import re
from collections.abc import Sequence
from functools import cached_property

from labelpair.workflows.taxonomy.hierarchy import with_parent_ids
from paircore.io.labels.cells import PATH_SEPARATOR
from paircore.io.labels.spelling import simplified
from paircore.io.rows import name_key
from paircore.labels import Label, LabelSet

_ARROW = re.compile(r"(?:-{1,2}|=)?[>＞]{1,2}|[→⇒›»]")
_BETWEEN_LEVELS = re.compile(r"[>＞→⇒›»=/／\\》:：\-–—－_·]+")
_BETWEEN_LABELS = re.compile(r"([;；|｜\n])")


class PastedPaths:
    """Recognises paths by the known labels, so that a name such as `pH > 7` stays a name."""

    def __init__(self, known: Sequence[Label]) -> None:
        self._known = known

    def written_out(self, cell: str) -> str:
        """With the usual separator between the levels of each path in it."""
        if not (_BETWEEN_LEVELS.search(cell) and self._parents):
            return cell
        return "".join(map(self._path, _BETWEEN_LABELS.split(cell)))

    def _path(self, text: str) -> str:
        if _BETWEEN_LEVELS.search(text) and (path := self._paths.get(_key(text))):
            return path
        # After a known parent, an arrow may also lead to a new label.
        names = [name.strip() for name in _ARROW.split(text)]
        return PATH_SEPARATOR.join(names) if _key(names[0]) in self._parents else text

    @cached_property
    def _tree(self) -> LabelSet:
        return LabelSet(with_parent_ids(list({label.id: label for label in self._known}.values())))

    @cached_property
    def _parents(self) -> set[str]:
        return {
            _key(name) for each in self._tree.branches for name in (each, self._tree.name_of(each)) if name
        }

    @cached_property
    def _paths(self) -> dict[str, str]:
        """By the key of each whole path, or of its last levels, in ids or in names."""
        paths = {}
        for label in self._tree:
            ids = [each.split(PATH_SEPARATOR)[-1] for each in self._tree.path(label.id)]
            names = [self._tree.name_of(each) or each for each in self._tree.path(label.id)]
            for start in range(len(ids) - 1):
                for words in (ids, names):
                    paths[_key(">".join(words[start:]))] = PATH_SEPARATOR.join(ids)
        return paths


def _key(text: str) -> str:
    return simplified(name_key(_BETWEEN_LEVELS.sub(">", text)))

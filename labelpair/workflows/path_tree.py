"""The label that each path stands for."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from labelpair.workflows.hierarchy import ids_by_name
from labelpair.workflows.label_paths import LabelPath
from labelpair.workflows.taxonomy import name_from_id
from paircore.errors import DataError
from paircore.files.label_cells import PATH_SEPARATOR
from paircore.labels import Label, LabelSet
from paircore.progress import Progress

_CATCH_ALL = re.compile(r"其[他它]类?|others?|misc\.?|miscellaneous|general", re.IGNORECASE)


class PathTree:
    """Gives each path its label: a known one where they agree, or else a new one."""

    def __init__(
        self,
        paths: Collection[LabelPath],
        model: Sequence[Label],
        table: Sequence[Label],
        retired: Mapping[str, str | None],
        progress: Progress,
    ) -> None:
        self.ids: dict[LabelPath, str] = {}
        self.labels: dict[str, Label] = {}
        """Those that are new, and the known ones that gain a parent."""
        self._retired, self._progress = retired, progress
        self._model_parent = {label.id: label.parent for label in model}
        known = list({label.id: label for label in (*model, *table)}.values())
        id_of = ids_by_name(known)
        self._known = LabelSet(replace(each, parent=id_of.get(each.parent, each.parent)) for each in known)
        self._called: dict[str, list[Label]] = defaultdict(list)
        for label in self._known:
            for word in {label.id, label.id.split(PATH_SEPARATOR)[-1], label.name, *label.aliases} - {""}:
                self._called[word].append(label)
        nodes = dict.fromkeys(
            path[:end] for path in paths if len(path) > 1 for end in range(1, len(path) + 1)
        )
        self._uses = Counter(node[-1] for node in nodes)
        # A name alone is the one child of that name. "Other" alone is rather a label of the top level.
        for name in [path[0] for path in paths if len(path) == 1 and path not in nodes]:
            if name not in self._called and self._uses[name] > (0 if _CATCH_ALL.fullmatch(name) else 1):
                nodes[name,] = None
                self._uses[name] += 1
                progress.warn(
                    f"{name!r} alone counts as a label of the top level. For the one under a parent, write "
                    f"PARENT{PATH_SEPARATOR}{name}."
                )
        for node in sorted(nodes, key=len):
            self.ids[node] = self._place(node)

    def row_labels(self, paths: Iterable[LabelPath]) -> tuple[str, ...]:
        """Without the parents of others among them, which go without saying."""
        own = {path: self.ids.get(path, path[0]) for path in paths}
        above = {self.ids[path[:end]] for path in own for end in range(1, len(path))}
        ends = {label for path, label in own.items() if len(path) > 1 and label == self.ids[path[:-1]]}
        return tuple(dict.fromkeys(label for label in own.values() if label not in above - ends))

    def _place(self, node: LabelPath) -> str:
        name, written, parent = node[-1], PATH_SEPARATOR.join(node), self._parent(node)
        called = self._called.get(name, [])
        if written in self._known.by_id or written in self._retired:
            return written
        if not parent:
            tops = [label for label in called if not label.parent] or called
            return tops[0].id if len(tops) == 1 else self._new(name, name, "")
        if below := [label for label in called if parent in (label.parent, self._model_parent.get(label.id))]:
            return below[0].id
        if self._uses[name] == 1:
            if not called:
                return name if name in self._retired else self._new(name, name, parent)
            if len(called) == 1 and self._takes_parent(called[0], name, parent):
                return called[0].id
        elif parent in self._known.path(self._retired.get(name) or "")[:-1]:
            return name
        return self._new(written, name, parent)

    def _parent(self, node: LabelPath) -> str:
        """The nearest one that a change of labels has left."""
        above = (self.ids[node[:end]] for end in range(len(node) - 1, 0, -1))
        successors = (each if each in self._known.by_id else self._retired.get(each, each) for each in above)
        return next(filter(None, successors), "")

    def _takes_parent(self, label: Label, name: str, parent: str) -> bool:
        """Whether a path means the known label of that name, which is not under that parent so far."""
        if _CATCH_ALL.fullmatch(name) and (label.parent or label.id in self._model_parent):
            return False
        if not label.parent:
            if label.id in self._known.branches:
                return False
            self.labels[label.id] = replace(label, parent=parent)
            return True
        if label.id not in self._model_parent:
            raise DataError(
                f"The rows have {name!r} under {parent!r}, but the label table under {label.parent!r}. "
                "Make them agree. If they are two labels, give the table a row for each, with the same name."
            )
        self._progress.warn(
            f"The model has {name!r} under {label.parent!r}, so the one under {parent!r} is another label. "
            "If they are one, give those rows the model's parent, or use `labels merge`."
        )
        return False

    def _new(self, label_id: str, name: str, parent: str) -> str:
        self.labels[label_id] = Label(label_id, "" if label_id == name else name_from_id(name), parent=parent)
        return label_id

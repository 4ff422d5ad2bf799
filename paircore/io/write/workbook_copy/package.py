"""The parts of a workbook's zip file, and the relationships between them."""

import io
import posixpath
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import IO
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from paircore.io.write.workbook_copy.elements import Element, UncopyableError, add, parse, serialise

_CONTENT_TYPES = "[Content_Types].xml"
_CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"


class Package:
    """A zip file that is read, with the changes that its copy gets. A part's name has no letter case."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._entries = {_key(entry.filename): entry for entry in archive.infolist() if not entry.is_dir()}
        self._names = {key: entry.filename.replace("\\", "/") for key, entry in self._entries.items()}
        self._edited: dict[str, Element] = {}
        self._files: dict[str, Path] = {}

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._names

    def open(self, part: str) -> IO[bytes]:
        """The part as it came."""
        if _key(part) not in self._entries:
            raise UncopyableError(f"its part {part} is missing")
        return self._archive.open(self._entries[_key(part)])

    def read(self, part: str) -> Element:
        if _key(part) in self._edited:
            return self._edited[_key(part)]
        with self.open(part) as file:
            return parse(file)

    def edit(self, part: str) -> Element:
        """The part's root. The copy has whatever is done to it."""
        return self._edited.setdefault(_key(part), self.read(part))

    def replace(self, part: str, content: Element | Path) -> None:
        self._names.setdefault(_key(part), part)
        (self._files if isinstance(content, Path) else self._edited)[_key(part)] = content

    def related(self, source: str, kind: str | None = None) -> dict[str, str]:
        """The parts that `source` refers to, by the id of the relationship. The package itself is ""."""
        return {link.get("Id"): part for link, part in self._links(source, kind, edit=False)}

    def add(self, source: str, kind: str, stem: str, root: Element) -> tuple[str, str]:
        """Add a part that `source` refers to. Return the relationship's id and the part's name."""
        folder, links = posixpath.dirname(source), self.edit(_links_part(source))
        names = (f"{stem}{number or ''}.xml" for number in count())
        target = next(name for name in names if posixpath.join(folder, name) not in self)
        taken = {link.get("Id") for link in links}
        link_id = next(name for number in count(1) if (name := f"rId{number}") not in taken)
        # The strict and the transitional format name these differently.
        family = next(link.get("Type") for link in links if link.get("Type").endswith("/worksheet"))
        add(links, "Relationship", Id=link_id, Type=f"{posixpath.dirname(family)}/{kind}", Target=target)
        self.replace(part := posixpath.join(folder, target), root)
        self.set_type(part, kind)
        return link_id, part

    def remove(self, source: str, kind: str) -> bool:
        """Remove the parts of one kind that `source` refers to, and theirs. Return whether there were any."""
        found = list(self._links(source, kind, edit=True))
        for link, part in found:
            link.getparent().remove(link)
            for each in (part, _links_part(part), *self.related(part).values()):
                self._names.pop(_key(each), None)
                self._remove_type(each)
        return bool(found)

    def set_type(self, part: str, kind: str) -> None:
        self._remove_type(part)
        name = self._names[_key(part)]
        add(
            self.edit(_CONTENT_TYPES), "Override", PartName=f"/{name}", ContentType=_CONTENT_TYPE.format(kind)
        )

    def write(self, path: Path) -> None:
        with path.open("wb") as file, ZipFile(file, "w") as copy:
            for key, name in self._names.items():
                # It has a fixed date and system, so that the same job gives the same bytes.
                entry = ZipInfo(name)
                entry.compress_type, entry.create_system = ZIP_DEFLATED, 0
                # The size decides on ZIP64, which older programs can't read.
                content, entry.file_size = self._content(key)
                with content, copy.open(entry, "w") as target:
                    shutil.copyfileobj(content, target)

    def _content(self, key: str) -> tuple[IO[bytes], int]:
        if key in self._files:
            return self._files[key].open("rb"), self._files[key].stat().st_size
        if key in self._edited:
            return io.BytesIO(content := serialise(self._edited[key])), len(content)
        return self.open(key), self._entries[key].file_size

    def _links(self, source: str, kind: str | None, *, edit: bool) -> Iterator[tuple[Element, str]]:
        if (links := _links_part(source)) not in self:
            return
        for link in self.edit(links) if edit else self.read(links):
            is_wanted = kind in (None, posixpath.basename(link.get("Type", "")))
            if is_wanted and link.get("TargetMode") != "External":
                target = posixpath.join("/", posixpath.dirname(source), link.get("Target", ""))
                yield link, posixpath.normpath(target).lstrip("/")

    def _remove_type(self, part: str) -> None:
        for override in list(types := self.edit(_CONTENT_TYPES)):
            if _key(override.get("PartName", "")) == _key(part):
                types.remove(override)


def _key(part: str) -> str:
    return unquote(part).replace("\\", "/").lstrip("/").lower()


def _links_part(source: str) -> str:
    folder, name = posixpath.split(source)
    return posixpath.join(folder, "_rels", f"{name}.rels")

"""The sentences that the page and the workbook share."""

import tomllib
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

from labelpair.workflows.landscape.counts import ALL, Dimension, Landscape
from labelpair.workflows.taxonomy.paths import LabelPath

_NAMED = 3


class Item(NamedTuple):
    """A number that the summary quotes, and the cell that it comes from."""

    name: str
    families: int
    path: LabelPath
    dimension: str = ""
    value: str = ""


class LandscapeText:
    """A landscape in words. Call it with a key of `words.toml`."""

    def __init__(self, landscape: Landscape, title: str | None = None) -> None:
        self._landscape = landscape
        self._words = tomllib.loads(files(__package__).joinpath("words.toml").read_text(encoding="utf-8"))
        self.title = title or self("title")

    def __call__(self, key: str, **values: Any) -> str:
        group, _, name = key.rpartition(".")
        words: str = (self._words[group] if group else self._words)[name][self._landscape.language == "zh"]
        return words.format(**values) if values else words

    def name(self, path: LabelPath) -> str:
        return (path[-1] or self("not_subdivided")) if path else self("all")

    def whole_name(self, path: LabelPath) -> str:
        return " > ".join(name or self("not_subdivided") for name in path) or self("all")

    def dimension(self, dimension: Dimension) -> str:
        return (dimension == "effect" and self._landscape.effect_name) or self(f"dimension.{dimension}")

    def heading(self, dimension: str) -> str:
        name = dimension == "effect" and self._landscape.effect_name
        return self("heading.facet", name=name) if name else self(f"heading.{dimension}")

    def column(self, dimension: str, value: str) -> str:
        return value + "*" * (dimension == "year" and value in self._landscape.incomplete_years)

    @property
    def scope(self) -> str:
        years = self._landscape.years
        span = [f"{years[0]}–{years[-1]}" if len(years) > 1 else str(years[0])] if years else []
        return " · ".join([self("scope", families=self._landscape.total), *span])

    @property
    def findings(self) -> Iterator[tuple[str, list[Item]]]:
        """Each is a sentence with `{}` for its items."""
        landscape = self._landscape
        labels = [path for path in landscape.labels if path[-1]]
        sizes = [Item(path[-1], len(landscape.technologies[path]), path) for path in labels]
        if items := _largest(sizes, _NAMED):
            yield self("finding.technology"), items
        for dimension, matrix in landscape.matrices.items():
            items = [
                Item(
                    f"{path[-1]} × {value}" if path else value,
                    matrix.count(path, value),
                    path,
                    dimension,
                    value,
                )
                for path in (labels if dimension == "effect" else [ALL])
                for value in matrix.columns
                if not (dimension == "year" and value.startswith("≤"))
            ]
            if items := _largest(items, 1 if dimension == "year" else _NAMED):
                yield self(f"finding.{dimension}"), items

    @property
    def notice(self) -> str:
        """Of the rows that are not settled. Empty if all are."""
        rows = self._landscape.rows_by_status
        counts = {"review": rows["review"] + rows["unanswered"]}
        counts["unanswered" if rows["review"] else "all_unanswered"] = rows["unanswered"]
        # The answer that none fits may be unchecked too.
        sources = [row.technology.source for family in self._landscape.families for row in family.members]
        counts |= {"unchecked": sources.count("unchecked"), "untagged": rows["untagged"]}
        counts["effect"] = sum(self._open_effects.values()) * ("effect" in self._landscape.matrices)
        said = (self(f"notice.{key}", rows=count, all=rows.total()) for key, count in counts.items() if count)
        return self("space").join(said)

    @property
    def _open_effects(self) -> dict[str, int]:
        rows = Counter(row.effect.source for family in self._landscape.families for row in family.members)
        return {"review": rows["review"] + rows["unanswered"], "unchecked": rows["unchecked"]}

    @property
    def left_out(self) -> str:
        rows = self._landscape.rows_by_status["none_fits"]
        return self("notice.none_fits", rows=rows) if rows else ""

    @property
    def lag(self) -> str:
        landscape = self._landscape
        if not landscape.incomplete_years:
            return ""
        kind = "partial" if landscape.date_kind == "publication" else "lag"
        last = [self("about.last", month=landscape.last_published)] if landscape.last_published else []
        return self("space").join([self(f"about.{kind}", year=landscape.incomplete_years[0]), *last])

    @property
    def about_technologies(self) -> str:
        has_several = any(len(paths) > 1 for paths in self._landscape.paths)
        return self("space").join([self("about.technology"), *[self("about.several")] * has_several])

    def about(self, dimension: Dimension) -> str:
        landscape, matrix = self._landscape, self._landscape.matrices[dimension]
        said = [self(f"about.{dimension}", date=self(f"date.{landscape.date_kind}"))]
        if len(matrix.columns) < len(matrix.cells[ALL]):
            said.append(self("about.cut", shown=len(matrix.columns), all=len(matrix.cells[ALL])))
        if lacking := sum(not matrix.values[number] for number in landscape.technologies[ALL]):
            said.append(self(f"lacking.{dimension}", count=lacking))
        if dimension == "effect":
            said += [self(f"about.{key}", rows=count) for key, count in self._open_effects.items() if count]
        return self("space").join(said)

    @property
    def rules(self) -> list[str]:
        columns = self._landscape.columns
        family = self("rule.family", column=columns["family"]) if "family" in columns else self("rule.copies")
        drawn = [each for each in self._landscape.matrices if each in columns]
        return [family, self("rule.labels"), *(self(f"rule.{each}", column=columns[each]) for each in drawn)]

    def sentence(self, finding: str, items: list[Item]) -> str:
        space, (opening, closing) = self("space"), tuple(self("brackets"))
        named = (
            f"{item.name}{space}{opening}{item.families:,}{closing}{self.after_item(len(items) - place)}"
            for place, item in enumerate(items, 1)
        )
        return finding.format("".join(named))

    def after_item(self, left: int) -> str:
        return self("comma" if left > 1 else "and") if left else ""


def _largest(items: list[Item], most: int) -> list[Item]:
    """Equals are named together or not at all, so that none seems to lead."""
    ranked = sorted((item for item in items if item.families), key=lambda item: -item.families)
    ahead = [item for item in ranked[:most] if len(ranked) <= most or item.families > ranked[most].families]
    tied = [item for item in ranked if item.families == ranked[0].families]
    return ahead or (tied if len(tied) <= _NAMED + 1 else [])

"""What would be read from a file, and what it holds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from labelpair.reports.examples import shortened
from labelpair.reports.page import write_page
from labelpair.workflows.loading.input_checks import trained_columns, watch_fields
from labelpair.workflows.loading.warm_start import WarmStart
from labelpair.workflows.taxonomy.resolution import resolve_labels
from paircascade.storage.save import read_labels
from paircore.errors import DataError
from paircore.io.columns.options import Columns
from paircore.io.read.survey import survey
from paircore.labels import LabelSet
from paircore.languages import LANGUAGE_NAMES, language_shares
from paircore.progress import first_few
from paircore.records import Record
from paircore.splits import copy_numbers, group_numbers, text_key
from paircore.store.model_folder import ModelFolder

_GROUPS_SHOWN = 20
_IDS_SHOWN = 10
_ROWS_SHOWN = 5
_COLUMNS_SHOWN = 12


@dataclass(frozen=True)
class FileCard:
    """What `inspect` reports of a file: its columns, labels, lengths and duplicates."""

    path: Path
    records: list[Record]
    labels: LabelSet
    """The model's, for their names."""
    found: dict[str, Any]

    @classmethod
    def read(cls, path: Path, columns: Columns, model: ModelFolder | None = None) -> "FileCard":
        seen = survey(path, columns, trained_on=trained_columns(model) if model else None)
        if model:
            watch_fields(iter(seen.records), model, seen)
        try:
            if model:
                seen.records = WarmStart(model).resolved(seen.records, columns.label_sep, seen)
            else:
                seen.records, _ = resolve_labels(seen.records, [], columns.label_sep, seen)
        except DataError as error:
            # Ambiguous labels stop training, but the texts could still be labelled.
            seen.warn(str(error))
        found = {
            "kind": "file",
            "rows": seen.rows,
            "id_column": seen.id_column,
            "text_columns": seen.text_columns,
            "label_column": seen.label_column,
            "label_columns": seen.label_columns,
            "group_column": seen.group_column,
            "code_columns": seen.code_columns,
            "fields": seen.fields,
            "columns": seen.columns,
            "sheet": seen.sheet,
            "other_sheets": seen.other_sheets,
            "languages": language_shares(record.text for record in seen.records),
            **_describe_records(seen.records),
            "notes": [note.removeprefix(f"{path}: ") for note in seen.notes],
            "warnings": [warning.removeprefix(f"{path}: ") for warning in seen.warnings],
        }
        return cls(path, seen.records, read_labels(model) if model else LabelSet([]), found)

    def facts(self) -> dict[str, str]:
        found = self.found
        used = {found["id_column"], found["group_column"], *found["text_columns"], *found["label_columns"]}
        used.update(found["code_columns"])
        facts = {
            "Rows": _counted(found["rows"], {"without text": found["rows_without_text"]}),
            "Sheet": found["sheet"],
            "Other sheets": first_few(found["other_sheets"], _COLUMNS_SHOWN),
            "Id column": found["id_column"] or "no column, so the row's number",
            **{
                field[:1].upper() + field[1:] + " column": ", ".join(names)
                for field, names in found["fields"].items()
            },
            "Label column": first_few(found["label_columns"], _COLUMNS_SHOWN)
            or "none; --label-col names one",
            "Group column": found["group_column"],
            "Code columns": ", ".join(found["code_columns"]),
            "Rows with codes": found["code_columns"] and f"{found['rows_with_codes']:,}",
            "Not read": first_few([name for name in found["columns"] if name not in used], _COLUMNS_SHOWN),
            "Language": _languages(found["languages"]),
        }
        if found["label_column"]:
            kinds = {
                "with several labels": found["rows_with_several_labels"],
                "where none fits": found["rows_where_none_fits"],
            }
            facts |= {
                "Labelled rows": _counted(found["labelled_rows"], kinds),
                "Labels": f"{len(found['label_counts']):,}",
            }
        return {name: value for name, value in facts.items() if value}

    @property
    def duplicates(self) -> str:
        counts = self.found["duplicates"] | {"near_copies": self.found["near_copies"]}
        kinds = {
            "texts": "Rows that repeat an earlier text",
            "near_copies": "Rows that nearly repeat an earlier text",
            "conflicts": "Texts that are labelled in more than one way",
            "ids": "Rows that repeat an earlier id",
        }
        told = [f"{what}: {counts[key]:,}." for key, what in kinds.items() if counts[key]]
        if (families := self.found["families"]) < self.found["rows"] - self.found["rows_without_text"]:
            told.append(f"Families or groups, each with its copies and near copies: {families:,}.")
        return " ".join(told) or "No text and no id is repeated."

    def write(self, path: Path) -> None:
        write_page(
            path,
            "file.html",
            name=self.path.name,
            found=self.found,
            facts=self.facts(),
            labels=self.labels,
            duplicates=self.duplicates,
            first_rows=self.records[:_ROWS_SHOWN],
            text_lengths=[len(record.text) for record in self.records],
        )


def _counted(total: int, kinds: dict[str, int]) -> str:
    return "; ".join([f"{total:,}", *(f"{count:,} {kind}" for kind, count in kinds.items() if count)])


def _languages(shares: dict[str, float]) -> str:
    common = {LANGUAGE_NAMES[language]: share for language, share in shares.items() if share >= 0.01}
    return ", ".join(f"{name} {share:.0%}" if len(common) > 1 else name for name, share in common.items())


def _describe_records(records: Sequence[Record]) -> dict[str, Any]:
    labelled = [record.labels for record in records if record.labels is not None]
    fields = dict.fromkeys(field for record in records for field in record.fields)
    filled = [record for record in records if record.text]
    distinct_texts = len({text_key(record.text) for record in filled})
    return {
        "rows_without_text": sum(not record.text for record in records),
        "labelled_rows": len(labelled),
        "rows_with_several_labels": sum(len(labels) > 1 for labels in labelled),
        "rows_where_none_fits": sum(not labels for labels in labelled),
        "label_counts": dict(Counter(label for labels in labelled for label in labels).most_common()),
        "lengths": {
            field: _lengths([len(record.fields.get(field, "")) for record in records]) for field in fields
        },
        "rows_with_codes": sum(bool(record.codes) for record in records),
        "duplicates": _duplicates(records),
        "near_copies": distinct_texts - len(np.unique(copy_numbers(filled))),
        "families": len(np.unique(group_numbers(filled))),
    }


def _lengths(lengths: Sequence[int]) -> dict[str, int]:
    """In characters, among the cells that are filled."""
    filled = [length for length in lengths if length]
    marks = np.quantile(filled or [0], [0, 0.5, 0.95, 1], method="inverted_cdf").tolist()
    return {"empty": len(lengths) - len(filled)} | dict(
        zip(("min", "median", "p95", "max"), marks, strict=True)
    )


def _duplicates(records: Sequence[Record]) -> dict[str, Any]:
    same_text = _repeats([record for record in records if record.text], lambda record: text_key(record.text))
    same_text.sort(key=lambda group: (not _conflict(group), -len(group)))
    return {
        "texts": sum(len(group) - 1 for group in same_text),
        "ids": sum(len(group) - 1 for group in _repeats(records, lambda record: record.id)),
        "conflicts": sum(map(_conflict, same_text)),
        "examples": [
            {
                "title": shortened(group[0].title),
                "rows": len(group),
                "ids": [shortened(record.id) for record in group[:_IDS_SHOWN]],
                "labels": list(dict.fromkeys(label for record in group for label in record.labels or ())),
                "conflict": _conflict(group),
            }
            for group in same_text[:_GROUPS_SHOWN]
        ],
    }


def _repeats(records: Sequence[Record], key: Callable[[Record], str]) -> list[list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return [group for group in groups.values() if len(group) > 1]


def _conflict(group: Sequence[Record]) -> bool:
    return len({frozenset(record.labels) for record in group if record.labels is not None}) > 1

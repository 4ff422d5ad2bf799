"""What would be read from a file, and what it holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labelpair.reports.contents import describe_records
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
from paircore.records import Record
from paircore.store.model_folder import ModelFolder

_ROWS_SHOWN = 5
_COLUMNS_SHOWN = 12


@dataclass(frozen=True)
class FileCard:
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
            # Doubt about the labels stops training, but the texts could still be labelled.
            seen.warn(str(error))
        found = {
            "kind": "file",
            "rows": seen.rows,
            "id_column": seen.id_column,
            "text_columns": seen.text_columns,
            "label_column": seen.label_column,
            "label_columns": seen.label_columns,
            "group_column": seen.group_column,
            "fields": seen.fields,
            "columns": seen.columns,
            "sheet": seen.sheet,
            "other_sheets": seen.other_sheets,
            "languages": language_shares(record.text for record in seen.records),
            **describe_records(seen.records),
            "notes": [note.removeprefix(f"{path}: ") for note in seen.notes],
            "warnings": [warning.removeprefix(f"{path}: ") for warning in seen.warnings],
        }
        return cls(path, seen.records, read_labels(model) if model else LabelSet([]), found)

    def facts(self) -> dict[str, str]:
        found = self.found
        used = {found["id_column"], found["group_column"], *found["text_columns"], *found["label_columns"]}
        facts = {
            "Rows": _counted(found["rows"], {"without text": found["rows_without_text"]}),
            "Sheet": found["sheet"],
            "Other sheets": _listed(found["other_sheets"]),
            "Id column": found["id_column"] or "no column, so the row's number",
            **{
                field[:1].upper() + field[1:] + " column": ", ".join(names)
                for field, names in found["fields"].items()
            },
            "Label column": _listed(found["label_columns"]) or "none; --label-col names one",
            "Group column": found["group_column"],
            "Not read": _listed([name for name in found["columns"] if name not in used]),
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
        counts = self.found["duplicates"]
        kinds = {
            "texts": "Rows that repeat an earlier text",
            "conflicts": "Texts that are labelled in more than one way",
            "ids": "Rows that repeat an earlier id",
        }
        told = [f"{what}: {counts[key]:,}." for key, what in kinds.items() if counts[key]]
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


def _listed(names: list[str]) -> str:
    more = len(names) - _COLUMNS_SHOWN
    return ", ".join(names[:_COLUMNS_SHOWN]) + (f" and {more:,} more" if more > 0 else "")

"""What would be read from a file."""

from dataclasses import dataclass, field

from paircore.io.columns.header import AmbiguousColumnsError
from paircore.io.columns.layout import LabelUse
from paircore.io.columns.options import DETECT, Columns
from paircore.io.malformed import MalformedRowError
from paircore.io.read.records import readings
from paircore.io.read.sources import Data
from paircore.io.read.workbook.rows import SheetRow
from paircore.progress import Progress
from paircore.records import Record


@dataclass
class Survey(Progress):
    """An input's records, the columns that they came from, and the messages that reading gave."""

    records: list[Record] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    id_column: str | None = None
    fields: dict[str, list[str]] = field(default_factory=dict)
    label_columns: list[str] = field(default_factory=list)
    group_column: str | None = None
    code_columns: list[str] = field(default_factory=list)
    sheet: str | None = None
    other_sheets: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return len(self.records)

    @property
    def text_columns(self) -> list[str]:
        return [name for names in self.fields.values() for name in names]

    @property
    def label_column(self) -> str | None:
        return ",".join(self.label_columns) or None

    def note(self, message: str) -> None:
        self.notes.append(message)

    def warn(self, message: str) -> None:
        self.warnings.append(message)


def survey(data: Data, columns: Columns = DETECT, *, trained_on: Columns | None = None) -> Survey:
    try:
        return _survey(data, columns, trained_on, "optional")
    except (AmbiguousColumnsError, MalformedRowError) as error:
        # An ambiguous label column stops training, but the texts could still be labelled.
        found = _survey(
            data, columns, trained_on, "ignore" if isinstance(error, AmbiguousColumnsError) else "named"
        )
        found.warn(str(error))
        return found


def _survey(data: Data, columns: Columns, trained_on: Columns | None, labels: LabelUse) -> Survey:
    found, layout = Survey(), None
    names: dict[str, object] = {}
    for each in readings(data, columns, labels=labels, trained_on=trained_on, progress=found):
        found.records.append(each.record)
        layout = each.layout or layout
        if each.row:
            names |= each.row.as_stored
        if isinstance(each.row, SheetRow):
            found.sheet, found.other_sheets = each.row.sheet, list(each.row.other_sheets)
    found.columns = list(names)
    if layout:
        found.id_column, found.fields, found.group_column = layout.id, layout.fields, layout.group
        found.code_columns = layout.codes
        found.label_columns += [layout.corrections.column] if layout.corrections else []
        found.label_columns += layout.labels.names if layout.labels else []
    return found

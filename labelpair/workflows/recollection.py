"""What a model remembers of the input that it was trained on."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from paircore.files.columns import Columns
from paircore.model_folder import ModelFolder
from paircore.progress import Progress
from paircore.records import Record

_ROWS_WATCHED = 1000


def trained_columns(folder: ModelFolder) -> Columns:
    """The columns that were named in training, which serve again for files that have them."""
    stored = folder.manifest["columns"]
    return Columns(**stored | {"text": tuple(stored["text"])})


def filled_fields(records: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(field for record in records for field, text in record.fields.items() if text))


def watch_fields(records: Iterator[Record], folder: ModelFolder, progress: Progress) -> Iterator[Record]:
    """The same records, after a warning if they lack a field that the model learnt from."""
    first = list(islice(records, _ROWS_WATCHED))
    present = {field for record in first for field in record.fields}
    # A plain text may well hold all the fields.
    lacking = [field for field in folder.manifest["fields"] if field not in {*present, "text"}]
    if present and lacking and "text" not in present:
        progress.warn(
            f"The model learnt from the field {lacking[0]}, which this input lacks. If a column has it under "
            f"another name, name all the text columns, as in --text-col {lacking[0]}=NAME."
        )
    return chain(first, records)

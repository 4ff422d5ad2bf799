"""The pair folder: writing one from labelled records, and reading one back, edited or not."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from paircore.errors import DataError
from paircore.io.read.label_table import write_label_table
from paircore.io.write.tables import RepeatedText, write_csv, write_jsonl, write_parquet
from paircore.labels import LabelSet
from paircore.records import Record
from paircore.settings.schema import PairSettings, ProfileSettings
from paircore.splits import group_numbers, hold_out, shares_group
from pairgen.io.reader import FORMAT_VERSION, MARKER
from pairgen.profiles import Profiles
from pairgen.representatives import search_strings
from pairgen.sampling import Pair, sample_pairs

LABEL_TABLE = "labels.csv"
_COLUMNS = {name: int if name == "label" else RepeatedText for name in Pair._fields}
WRITERS = {
    "jsonl": partial(write_jsonl, columns=_COLUMNS),
    "tsv": partial(write_csv, columns=_COLUMNS, separator="\t", line_end="\n"),
    "parquet": partial(write_parquet, columns=_COLUMNS),
}


@dataclass
class SplitSummary:
    """The counts of one split's texts and pairs."""

    texts: int = 0
    pairs: int = 0
    positives: int = 0
    kinds: dict[str, int] = field(default_factory=lambda: {"name": 0, "example": 0, "keywords": 0})

    @property
    def positive_share(self) -> float:
        return self.positives / self.pairs if self.pairs else 0.0


@dataclass
class PairSummary:
    """The counts of a pair set's two splits."""

    train: SplitSummary
    dev: SplitSummary


def write_pair_set(
    folder: Path,
    records: Sequence[Record],
    labels: LabelSet,
    candidates: np.ndarray | None,
    profile_settings: ProfileSettings,
    pair_settings: PairSettings,
    *,
    seed: int,
    file_format: Literal["jsonl", "tsv", "parquet"],
) -> PairSummary:
    """Split the records by group and write their pairs into an empty folder."""
    summary = PairSummary(SplitSummary(), SplitSummary())
    for split in (summary.train, summary.dev):
        split.kinds |= {kind: 0 for label in labels for kind in search_strings(label)}
    in_dev = _choose_dev(records, labels, pair_settings.dev_share, seed)
    train_rows, dev_rows = np.flatnonzero(~in_dev).tolist(), np.flatnonzero(in_dev).tolist()
    profiles = Profiles([records[row] for row in train_rows], labels, profile_settings, seed)

    def pairs_of(rows: list[int], positive_share: float) -> Iterator[Pair]:
        return sample_pairs(
            [records[row] for row in rows],
            profiles,
            None if candidates is None else candidates[rows],
            positive_share=positive_share,
            negatives=pair_settings.negatives,
            seed=seed,
        )

    write = WRITERS[file_format]
    # A dev text of a word or two can equal a keyword string by chance.
    dev_texts = {records[row].text for row in dev_rows}
    train = pairs_of(train_rows, pair_settings.train_positive_share)
    train = (pair for pair in train if pair.text_b not in dev_texts)
    write(folder / f"train.{file_format}", rows=_counted(train, summary.train))
    _require_both_answers(summary.train)
    dev = pairs_of(dev_rows, pair_settings.dev_positive_share)
    write(dev_path := folder / f"dev.{file_format}", rows=_counted(dev, summary.dev))
    if not summary.dev.pairs:
        dev_path.unlink()

    write_label_table(folder / LABEL_TABLE, profiles.labels.by_id.values())
    manifest = {
        "format_version": FORMAT_VERSION,
        "seed": seed,
        "settings": {
            "profiles": profile_settings.model_dump(mode="json"),
            "pairs": pair_settings.model_dump(mode="json"),
        },
        "counts": asdict(summary),
    }
    write_manifest(folder, manifest)
    return summary


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    (folder / MARKER).write_bytes(json.dumps(manifest, ensure_ascii=False, indent=2).encode() + b"\n")


def _choose_dev(records: Sequence[Record], labels: LabelSet, share: float, seed: int) -> np.ndarray:
    targets, groups = labels.targets(records), group_numbers(records)
    in_dev = hold_out(targets, groups, share, seed)
    # What the label table quotes will appear in train, so it can't be a dev text.
    quoted = [Record("", {"text": text}) for label in labels for text in (label.wording, *label.examples)]
    in_dev &= ~np.isin(groups, groups[shares_group(records, quoted)])
    for carries in targets.T:
        if carries.any() and in_dev[carries].all():
            in_dev &= groups != groups[carries.argmax()]
    return in_dev


def _counted(pairs: Iterable[Pair], summary: SplitSummary) -> Iterator[Pair]:
    previous_text = None
    for pair in pairs:
        summary.texts += pair.text_a != previous_text
        summary.pairs += 1
        summary.positives += pair.label
        summary.kinds[pair.kind] += 1
        previous_text = pair.text_a
        yield pair


def _require_both_answers(train: SplitSummary) -> None:
    if not train.positives:
        raise DataError(
            "No text can be paired with its own label: no label has a name or a second, unrelated text. "
            "Add labelled texts, or name the labels with --labels."
        )
    if train.positives == train.pairs:
        raise DataError(
            "No negative pair can be made. Some texts must lack a label that the sources in "
            '`pairs.negatives` can offer: add "random" to them, or add texts of other labels.'
        )

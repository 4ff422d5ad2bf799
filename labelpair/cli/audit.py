from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from labelpair.cli import options
from labelpair.outputs.rule import file_output
from labelpair.terminal import TerminalProgress, print_json, say, show_table
from labelpair.workflows.audit import Audit, audit_labels, write_audit
from labelpair.workflows.loading.input_checks import paths_in
from labelpair.workflows.loading.training_data import Sources
from paircore.io.write.predictions import prediction_format
from paircore.io.write.tables import label_cell
from paircore.settings.loading import load_settings

_SHOWN = 10
_CHARACTERS_SHOWN = 40


@options.with_groups
def audit(
    files: options.TrainFiles,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="The ranking: .csv, .tsv, .xlsx, .parquet or .jsonl."),
    ],
    as_json: Annotated[bool, Option("--json", help="Print all the findings as JSON.")] = False,
    labels: options.Labels = None,
    *,
    settings: options.AllSettings,
    device: options.Device = "auto",
    columns: options.AllColumns,
) -> None:
    """Rank labelled texts by how likely their labels are to be wrong."""
    loaded = load_settings(**settings)
    prediction_format(output)
    sources = Sources(files, columns, labels)
    with file_output(output, paths_in(*sources.files, settings["config"]), columns) as ranking:
        result = audit_labels(sources, loaded, device, TerminalProgress())
        with ranking.writing() as draft:
            write_audit(draft, result.rows())
    summary = result.summary()
    if as_json:
        print_json(summary, indent=None)
        return
    _show(result, summary)
    say(f"Wrote all {summary['rows']:,} rows to {output}, likeliest label errors first.")


def _show(result: Audit, summary: dict[str, Any]) -> None:
    suspects = (
        [
            row["id"],
            label_cell(row["labels"]),
            label_cell(row["likelier_labels"]),
            row["text"][:_CHARACTERS_SHOWN],
        ]
        for row in result.rows()
        if {"probably wrong", "suspect"} & set(row["findings"])
    )
    conflicts = (
        [each["text"][:_CHARACTERS_SHOWN], "\n".join(map(_version, each["versions"][:_SHOWN]))]
        for each in summary["conflicts"]
    )
    look_alikes = (
        [*each["labels"], each["rows"], each["mixed_up"], each["together"]] for each in summary["look_alikes"]
    )
    say(f"Rows whose labels are probably wrong: {len(summary['probably_wrong']):,}")
    for title, key, header, rows in (
        ("Suspect rows, those included", "suspects", ["id", "labels", "likelier", "text"], suspects),
        ("Texts repeated with other labels", "conflicts", ["text", "labels (ids)"], conflicts),
        (
            "Pairs of labels that are hard to tell apart",
            "look_alikes",
            ["label", "and", "rows", "mixed up", "together"],
            look_alikes,
        ),
    ):
        count = len(summary[key])
        say(f"{title}: {count:,}" + (f". The first {_SHOWN}:" if count > _SHOWN else ""))
        if count:
            show_table(header, islice(rows, _SHOWN))


def _version(version: dict[str, list[str]]) -> str:
    ids = version["ids"]
    return f"{label_cell(version['labels'])} ({', '.join(ids[:3])}{', …' * (len(ids) > 3)})"

"""A report of `evaluate` or `cv`, for the terminal."""

import json
from typing import Any

from labelpair.terminal import say, show_table

_STAGES = {
    "lexical": "lexical scorer alone",
    "recall": "recall alone",
    "rerank": "--rerank always",
    "auto": "--rerank auto",
}


def show_report(report: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(report, indent=2))
        return
    show_table(
        ["label", "precision", "recall", "F1", "true", "answered", "training rows"],
        [[label, *figures.values()] for label, figures in report["labels"].items()],
    )
    show_table(
        ["part", "labels", "micro-F1", "macro-F1"],
        [[part, *report[part].values()] for part in ("head", "tail") if report[part]["labels"]],
    )
    if "rerank" in report["stages"] or report["share_early"]:
        rows = [[_STAGES[stage], *figures.values()] for stage, figures in report["stages"].items()]
        show_table(["stage", "accuracy", "micro-F1", "macro-F1"], rows)
    candidates = report["candidates"]
    say(", ".join(f"recall@{depth} {share:.3f}" for depth, share in report["recall_at"].items()))
    say(
        f"{candidates['mean_count']:.1f} candidates a row hold {candidates['recall']:.1%} of the true "
        f"labels; {report['share_early']:.1%} of the rows exit early and "
        f"{report['share_reranked']:.1%} are reranked."
    )
    say(
        f"Expected calibration error {report['ece']:.3f}; perfect scores would show about "
        f"{report['calibration']['ece_by_chance']:.3f} on this many rows."
    )
    say(
        f"On {report['rows']:,} rows: accuracy {report['accuracy']:.3f}, micro-F1 {report['micro_f1']:.3f}, "
        f"macro-F1 {report['macro_f1']:.3f}."
    )

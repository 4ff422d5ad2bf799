"""The result of `cv --compare`, for the terminal."""

from typing import Any

from labelpair.terminal import print_json, say, show_table

_METRICS = {"macro_f1": "macro-F1", "micro_f1": "micro-F1", "accuracy": "accuracy"}


def show_comparison(report: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(report)
        return
    figures = report["settings"]
    show_table(
        ["settings", *_METRICS.values(), "training, s", "rows a second"],
        [
            [name, *map(own.get, _METRICS), round(own["training_seconds"]), round(own["rows_a_second"])]
            for name, own in figures.items()
        ],
    )
    baseline, *rivals = figures
    show_table(
        ["settings", "metric", "difference", "95% interval", "verdict"],
        [
            [name, shown, *_difference(**figures[name]["differences"][metric])]
            for name in rivals
            for metric, shown in _METRICS.items()
        ],
    )
    say(f"Differences are from {baseline}, on the same {report['folds']} folds of {report['rows']:,} rows.")


def _difference(difference: float, low: float, high: float) -> list[str]:
    verdict = "better" if low > 0 else "worse" if high < 0 else "the same" if low == high else "can't tell"
    return [f"{difference:+.3f}", f"{low:+.3f} to {high:+.3f}", verdict]

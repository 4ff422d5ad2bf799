from pathlib import Path
from typing import Annotated, Any

from typer import Option

from labelpair.cli import options
from labelpair.cli.metrics_view import show_report, write_report, write_rows
from labelpair.outputs.rule import page_output, table_output
from labelpair.terminal import TerminalProgress, print_json, say, show_table
from labelpair.workflows.cv.comparison import compare
from labelpair.workflows.cv.cross_validation import run_folds
from labelpair.workflows.loading.training_data import Sources
from paircore.errors import SettingsError
from paircore.settings.loading import load_settings

_METRICS = {"macro_f1": "macro-F1", "micro_f1": "micro-F1", "accuracy": "accuracy"}


@options.with_groups
def cv(
    files: options.TrainFiles,
    folds: Annotated[int, Option(min=2, metavar="N", help="How many folds.")] = 5,
    comparing: Annotated[
        bool,
        Option("--compare", help="Run the settings files that follow, A.toml B.toml ..., on the same folds."),
    ] = False,
    work: Annotated[Path, Option(metavar="DIR", help="Where --compare keeps its finished folds.")] = Path(
        "labelpair-folds"
    ),
    as_json: options.Json = False,
    output: options.RowsFile = None,
    report: options.Report = None,
    precision: options.Precision = None,
    labels: options.Labels = None,
    dev: options.Dev = None,
    unlabeled: options.Unlabeled = None,
    pool: options.Pool = True,
    pairs: options.Pairs = None,
    *,
    settings: options.AllSettings,
    device: options.Device = "auto",
    columns: options.AllColumns,
) -> None:
    """Estimate how well a model would do, by cross-validation."""
    progress = TerminalProgress()
    configs = [file for file in files if file.suffix.lower() == ".toml"]
    files = [file for file in files if file not in configs]
    _check_comparison(
        comparing,
        files,
        configs,
        {"--config": settings["config"], "-o": output, "--report": report, "--precision": precision},
    )
    sources = Sources(files, columns, labels, dev, pairs, unlabeled or None, pool_untagged=pool)
    if comparing:
        variants = {str(file): file for file in configs}
        _show_comparison(compare(sources, variants, settings, folds, work, device, progress), as_json=as_json)
        return
    loaded = load_settings(**settings)
    with table_output(output, sources.files, columns) as table, page_output(report, sources.files) as page:
        evaluation, label_set = run_folds(sources, loaded, folds, device, progress, precision)
        figures = {"folds": folds, **evaluation.report()}
        show_report(figures, label_set, as_json=as_json)
        write_rows(table, evaluation)
        if page:
            title = f"{folds} folds of {', '.join(file.name for file in files)}"
            write_report(page, title, figures, evaluation.scorecard)


def _check_comparison(
    comparing: bool, files: list[Path], configs: list[Path], for_one_run: dict[str, object]
) -> None:
    if configs and not comparing:
        raise SettingsError(f"{configs[0]} holds settings. Give it with --config, or several with --compare.")
    if comparing and not (files and configs):
        raise SettingsError(
            "Give labelled rows and then settings files, as in: cv rows.csv --compare a.toml b.toml"
        )
    if comparing and (unused := [option for option, value in for_one_run.items() if value is not None]):
        raise SettingsError(
            f"{unused[0]} is for a single run, and does not go with --compare. Leave one out."
        )


def _show_comparison(report: dict[str, Any], *, as_json: bool) -> None:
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
    baseline, *others = figures
    show_table(
        ["settings", "metric", "difference", "95% interval", "verdict"],
        [
            [name, shown, *_difference(**figures[name]["differences"][metric])]
            for name in others
            for metric, shown in _METRICS.items()
        ],
    )
    say(f"Differences are from {baseline}, on the same {report['folds']} folds of {report['rows']:,} rows.")


def _difference(difference: float, low: float, high: float) -> list[str]:
    verdict = "better" if low > 0 else "worse" if high < 0 else "the same" if low == high else "can't tell"
    return [f"{difference:+.3f}", f"{low:+.3f} to {high:+.3f}", verdict]

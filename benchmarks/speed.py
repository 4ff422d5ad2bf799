"""Time and memory on the patents. Run these with nothing else going on."""

import json
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

from benchmarks.accuracy import Figures
from benchmarks.commands import labelpair, run_module
from paircore.io.read.records import read_records

_PLAIN_LOOP_ROWS = 200
_TIMED_ROWS = 300
_EARLY_EXIT_ROWS = 2000
_EVERY_UNSEEN = 4
_REPEATS = 26
"""Of the unseen patents, to give a `fast` model a job of the batch's size."""
_PAIR_TEXTS = 30_000


def training(data: Path, work: Path) -> Figures:
    return labelpair("train", data / "patents/train.json", "-o", work / "patents").cost


def predicting(data: Path, work: Path) -> Figures:
    """Our rates include start-up, and the plain loop's does not."""
    plain_loop = float(
        run_module("benchmarks.plain_loop", spread_sample(data, work, _PLAIN_LOOP_ROWS)).output
    )
    sample = spread_sample(data, work, _TIMED_ROWS)
    modes = {mode: timed_predict(work / "patents", sample, mode) for mode in ("auto", "always")}
    return _against(plain_loop, modes)


def pool_training(data: Path, work: Path) -> Figures:
    """A quarter of the unlabelled patents is kept back for `early_exit`."""
    lines = (data / "patents/unlabeled.jsonl").read_bytes().splitlines(keepends=True)
    (work / "unseen.jsonl").write_bytes(b"".join(lines[::_EVERY_UNSEEN]))
    del lines[::_EVERY_UNSEEN]
    (work / "pool.jsonl").write_bytes(b"".join(lines))
    train, pool = data / "patents/train.json", work / "pool.jsonl"
    return labelpair("train", train, "--unlabeled", pool, "-o", work / "patents-pool").cost


def early_exit(data: Path, work: Path) -> Figures:
    """The plain loop is timed on each kind of text, since their lengths differ."""
    fast, unseen, repeated, few = (
        work / name for name in ("fast-pool", "unseen.jsonl", "repeated.jsonl", "few.jsonl")
    )
    labelpair(
        "train",
        data / "patents/train.json",
        "--unlabeled",
        work / "pool.jsonl",
        "-o",
        fast,
        "--preset",
        "fast",
    )
    repeated.write_bytes(unseen.read_bytes() * _REPEATS)
    figures = {}
    for name, texts, many in (
        ("batch", spread_sample(data, work, _EARLY_EXIT_ROWS), data / "patents/batch.jsonl.gz"),
        ("unseen", unseen, repeated),
    ):
        lines = texts.read_bytes().splitlines(keepends=True)
        few.write_bytes(b"".join(lines[:: len(lines) // _PLAIN_LOOP_ROWS][:_PLAIN_LOOP_ROWS]))
        plain_loop = float(run_module("benchmarks.plain_loop", few).output)
        presets = {
            "balanced": timed_predict(work / "patents-pool", texts, "auto"),
            "fast_on_few": timed_predict(fast, texts, "auto"),
            "fast": timed_predict(fast, many, "auto"),
        }
        figures[name] = _against(plain_loop, presets)
    return figures


def whole_batch(data: Path, work: Path) -> Figures:
    return timed_predict(work / "patents", data / "patents/batch.jsonl.gz", "auto")


def int8_blocks(data: Path, work: Path) -> Figures:
    """Every row is reranked, so that both models do the same work."""
    settings, blocks = work / "blocks.toml", work / "patents-blocks"
    settings.write_text('[export]\ncpu = "int8-blocks"\n')
    labelpair("train", data / "patents/train.json", "-o", blocks, "--config", settings)
    sample = spread_sample(data, work, _TIMED_ROWS)
    return {
        "int8": timed_predict(work / "patents", sample, "always"),
        "int8-blocks": timed_predict(blocks, sample, "always"),
    }


def pairs(data: Path, work: Path) -> Figures:
    """No labelled set is this large, so a `fast` model labels the batch. Reused rows get a number."""
    labelpair("train", data / "patents/train.json", "-o", work / "fast", "--preset", "fast")
    labelling = labelpair(
        "predict", work / "fast", data / "patents/batch.jsonl.gz", "-o", work / "fast.jsonl"
    )
    labels = (json.loads(line)["labels"][0] for line in (work / "fast.jsonl").read_bytes().splitlines())
    labelled = zip(read_records(data / "patents/batch.jsonl.gz", labels="ignore"), labels, strict=True)
    with (work / "texts.jsonl").open("w") as file:
        for number, (record, label) in enumerate(islice(cycle(labelled), _PAIR_TEXTS)):
            abstract = f"{record.fields['abstract']} {number}"
            print(json.dumps({**record.fields, "abstract": abstract, "label": label}), file=file)
    run = labelpair("pairs", work / "texts.jsonl", "-o", work / "pairs")
    counts = json.loads((work / "pairs/pairs.json").read_bytes())["counts"]
    return run.cost | {
        "pairs": sum(split["pairs"] for split in counts.values()),
        "fast_on_the_batch": labelling.cost,
    }


def _against(plain_loop: float, runs: dict[str, Figures]) -> Figures:
    ratios = {
        name: figures | {"times_the_plain_loop": figures["rows_a_second"] / plain_loop}
        for name, figures in runs.items()
    }
    return {"plain_loop_rows_a_second": plain_loop, **ratios}


def spread_sample(data: Path, work: Path, count: int) -> Path:
    records = list(read_records(data / "patents/batch.jsonl.gz", labels="ignore"))
    path = work / f"sample-{count}.jsonl"
    path.write_text(
        "".join(json.dumps(record.fields) + "\n" for record in records[:: len(records) // count][:count])
    )
    return path


def timed_predict(model: Path, texts: Path, mode: str) -> Figures:
    output = model.with_name("predictions.jsonl")
    run = labelpair("predict", model, texts, "-o", output, "--rerank", mode)
    stages = Counter(json.loads(line)["stage"] for line in output.read_bytes().splitlines())
    rows = stages.total()
    return run.cost | {
        "rows": rows,
        "rows_a_second": rows / run.seconds,
        "share_lexical": stages["lexical"] / rows,
        "share_reranked": stages["rerank"] / rows,
    }

"""python -m benchmarks DATA [NAME...]
       python -m benchmarks gpu|host-feed [--help]

Each result is kept in the work folder, so the same command goes on where it stopped. Delete a result to
measure it again, and for a screen of methods its files in the folder `methods` too.
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import (
    accuracy,
    analyst_job,
    auditing,
    authors_features,
    aviation,
    backbones,
    batch_jobs,
    best,
    english_methods,
    ewaste,
    foreign,
    ipc,
    kernels,
    labelling,
    methods,
    peers,
    precision,
    pretraining,
    reloads,
    reranker_methods,
    rules,
    serving,
    size,
    speed,
    stalled,
    taxonomy,
    titles,
    unlabelled,
    workflows,
)
from benchmarks.gpu import host_feed, suite
from paircore.store.atomic import atomic_file

_PAIR_MATCHING_TOKENS = 100_000

BENCHMARKS: dict[str, Callable[[Path, Path], accuracy.Figures]] = {
    "patents-fast": partial(accuracy.patents, preset="fast"),
    "patents": accuracy.patents,
    "csldcp": accuracy.csldcp,
    "csldcp-float32": partial(accuracy.float32, model="csldcp", test="csldcp/test.json"),
    "banking77-5": partial(accuracy.banking77, rows=5),
    "banking77-10": partial(accuracy.banking77, rows=10),
    "banking77-10-float32": partial(accuracy.float32, model="banking77-10", test="banking77/test.csv"),
    "cail-svm": accuracy.cail_svm,
    **{f"cail-{topic}": partial(accuracy.cail, topic=topic) for topic in ("divorce", "labor")},
    **{
        f"cail-{topic}-pair-matching": partial(
            accuracy.cail_pair_matching, topic=topic, token_budget=_PAIR_MATCHING_TOKENS
        )
        for topic in ("divorce", "labor")
    },
    "unlabeled-methods": unlabelled.methods,
    "unlabeled-foreign": unlabelled.foreign_pool,
    "unlabeled-fast": partial(unlabelled.patents, preset="fast"),
    "unlabeled-patents": partial(unlabelled.patents, preset="balanced"),
    "unlabeled-csldcp": unlabelled.csldcp,
    "unlabeled-large": unlabelled.large_pool,
    **{f"backbones-{language}": partial(backbones.patents, language=language) for language in ("zh", "en")},
    "authors-features": authors_features.cosines,
    "views": methods.views,
    "classifiers": methods.classifiers,
    "fold-ensemble": methods.fold_ensemble,
    "english-methods": english_methods.banking77,
    "reranker-methods": reranker_methods.csldcp,
    "best-training": best.training,
    **{f"best-patents-{seed}": partial(best.patents, fold_seed=seed) for seed in best.FOLD_SEEDS},
    "best-patents-recall": best.patents_recall,
    "best-csldcp": best.csldcp,
    **{f"best-banking77-{rows}": partial(best.banking77, rows=rows) for rows in (5, 10)},
    **{f"best-cail-{topic}": partial(best.cail, topic=topic) for topic in ("divorce", "labor")},
    **{f"rare-labels-{topic}": partial(best.rare_labels, topic=topic) for topic in ("divorce", "labor")},
    "labelling": labelling.banking77,
    "labelling-pool": labelling.whole_pool,
    "audit": auditing.auditing,
    "pretrain": pretraining.pretraining,
    "adding-labels": taxonomy.adding_labels,
    "names-alone": taxonomy.names_alone,
    "names-alone-multi": taxonomy.names_alone_multi_label,
    "names-and-pool": partial(taxonomy.names_alone, with_pool=True),
    "ipc-titles": ipc.titles_alone,
    "ipc-examples": ipc.with_examples,
    "banking77-precision": precision.banking77,
    **{f"workflows-{preset}": partial(workflows.aviation, preset=preset) for preset in workflows.DRAWS},
    **{f"copies-{preset}": partial(workflows.copies, preset=preset) for preset in workflows.DRAWS},
    **{
        f"aviation-{name}{suffix}": partial(benchmark, preset=preset)
        for name, benchmark in {
            "no-tags": aviation.without_tags,
            "tags": aviation.with_tags,
            "wrong-rules": aviation.wrong_rules,
            "keywords": aviation.keywords,
            "effects": aviation.effects,
        }.items()
        for suffix, preset in (("", "balanced"), ("-fast", "fast"))
    },
    "ewaste": ewaste.ewaste,
    **{
        f"titles{suffix}-{seed}": partial(titles.patents, fold_seed=seed, with_pool=bool(suffix))
        for suffix in ("", "-pool")
        for seed in (0, 1)
    },
    "foreign": foreign.declined,
    "foreign-balanced": partial(foreign.declined, preset="balanced", only=["aviation"]),
    "traditional": foreign.traditional,
    "training": speed.training,
    "predicting": speed.predicting,
    "pool-training": speed.pool_training,
    "early-exit": speed.early_exit,
    "peer-svm": peers.svm,
    "peer-plain-loop": peers.plain_loop,
    "peers": peers.comparison,
    "kernels": kernels.shares,
    "whole-batch": speed.whole_batch,
    "int8-blocks": speed.int8_blocks,
    "ten-times-sheet": analyst_job.ten_times_sheet,
    "ten-times": batch_jobs.ten_times,
    "kills": batch_jobs.kills,
    "cascade-kill": batch_jobs.cascade_kill,
    "ray": batch_jobs.ray_local,
    "size": size.fast,
    "size-encoder": size.encoder_solver,
    "pairs": speed.pairs,
    "rules": rules.matching,
    "serve-latency": serving.latency,
    "serve-soak": serving.soak,
    "serve-ready-made": serving.ready_made,
    "serve-reloads": reloads.two_models,
    "serve-reloads-memory": reloads.memory,
    "serve-stalled": stalled.thousand,
}
_WITHOUT_DATA = {"gpu": suite.main, "host-feed": host_feed.main}
_BUILDS_ON = {
    **{name: ["training"] for name in ("predicting", "whole-batch", "int8-blocks")},
    **{name: ["training"] for name in ("serve-latency", "serve-soak", "serve-reloads-memory", "kernels")},
    **{name: ["pool-training"] for name in ("early-exit", "cascade-kill")},
    "csldcp-float32": ["csldcp"],
    "banking77-10-float32": ["banking77-10"],
    "peers": [
        "peer-svm",
        "peer-plain-loop",
        "unlabeled-fast",
        "unlabeled-patents",
        "early-exit",
    ],
}


def measure(name: str, data: Path, work: Path) -> accuracy.Figures:
    result = work / f"{name}.json"
    if not result.exists():
        for earlier in _BUILDS_ON.get(name, ()):
            measure(earlier, data, work)
        with atomic_file(result) as draft:
            draft.write_text(json.dumps(BENCHMARKS[name](data, work), indent=1))
    return dict(json.loads(result.read_text()))


def main() -> None:
    if sys.argv[1:] and sys.argv[1] in _WITHOUT_DATA:
        _WITHOUT_DATA[sys.argv[1]](sys.argv[2:])
        return
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path, help="the data sets, laid out as in benchmarks/README.md")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument("--work", type=Path, default=Path("benchmarks/runs"), help="for models and results")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"unknown benchmark {unknown[0]}; there are {', '.join(BENCHMARKS)}")
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or BENCHMARKS:
        figures = json.dumps(measure(name, arguments.data, arguments.work))
        print(
            name, json.dumps(json.loads(figures, parse_float=lambda text: round(float(text), 4))), flush=True
        )


main()

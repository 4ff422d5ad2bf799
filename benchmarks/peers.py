"""labelpair beside its peers: macro-F1 on the same folds of the patents, and speed on the same batch."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import peer_methods
from benchmarks.accuracy import Figures
from benchmarks.peer_methods import Predictor
from paircore.io.read.records import read_records

_FOLDS = 5


def svm(data: Path, work: Path) -> Figures:
    return _cross_validated(peer_methods.svm, data)


def plain_loop(data: Path, work: Path) -> Figures:
    from benchmarks.plain_loop import PlainLoop

    by_length = sorted(_labelled(data)[0], key=len)  # Less padding, and the same features.
    features = dict(zip(by_length, PlainLoop()(by_length), strict=True))
    return _cross_validated(partial(peer_methods.linear_head, features), data)


def comparison(data: Path, work: Path) -> Figures:
    """Our rates include start-up and files, and the peers' do not. Also draws the plot, into `work`."""

    def result(name: str) -> Figures:
        return dict(json.loads((work / f"{name}.json").read_bytes()))

    ours = result("early-exit")["batch"]
    svm_rate = _rate(peer_methods.svm(*_labelled(data)), data / "patents/batch.jsonl.gz")
    points = {
        name: (rate, result(accuracy)["macro_f1"])
        for name, rate, accuracy in (
            ("TF-IDF and an SVM", svm_rate, "peer-svm"),
            ("Frozen BERT-base", ours["plain_loop_rows_a_second"], "peer-plain-loop"),
            ("labelpair fast", ours["fast"]["rows_a_second"], "unlabeled-fast"),
            ("labelpair balanced", ours["balanced"]["rows_a_second"], "unlabeled-patents"),
        )
    }
    _plot(points, work / "peers.png")
    return {name: {"rows_a_second": rate, "macro_f1": f1} for name, (rate, f1) in points.items()}


def _labelled(data: Path) -> tuple[list[str], list[str]]:
    records = list(read_records(data / "patents/train.json"))
    return [record.text for record in records], [(record.labels or ())[0] for record in records]


def _cross_validated(fit: Callable[[list[str], list[str]], Predictor], data: Path) -> Figures:
    from sklearn.metrics import f1_score
    from sklearn.model_selection import StratifiedKFold

    texts, labels = _labelled(data)
    truths, answers = [], []
    for learnt, tested in StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(texts, labels):
        predict = fit([texts[row] for row in learnt], [labels[row] for row in learnt])
        truths += [labels[row] for row in tested]
        answers += list(predict([texts[row] for row in tested]))
    return {"macro_f1": float(f1_score(truths, answers, average="macro"))}


def _rate(predict: Callable[[list[str]], object], file: Path) -> float:
    texts = [record.text for record in read_records(file, labels="ignore")]
    started = time.monotonic()
    predict(texts)
    return len(texts) / (time.monotonic() - started)


def _plot(points: dict[str, tuple[float, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, point in points.items():
        own = name.startswith("labelpair")
        axes.scatter(*point, s=70, color="tab:blue" if own else "grey", marker="o" if own else "s")
        axes.annotate(name, point, xytext=(0, 9), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Patents a second on 2 cores", ylabel="Macro-F1")
    axes.set_title(
        "958 patents under 36 labels, five folds; labelpair also has 3,139 unlabelled ones", fontsize=10
    )
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.margins(0.15)
    axes.grid(alpha=0.25)
    figure.savefig(path, dpi=110)

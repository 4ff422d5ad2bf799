"""WIPO's e-waste landscape: English titles, with several of 72 named labels to a row."""

from pathlib import Path

from benchmarks.accuracy import Figures, train_and_test


def ewaste(data: Path, work: Path, preset: str = "balanced") -> Figures:
    folder = data / "ewaste"
    options = "--labels", folder / "labels.csv", "--preset", preset
    return train_and_test(work / f"ewaste-{preset}", folder / "train.jsonl", folder / "test.jsonl", *options)

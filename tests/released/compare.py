"""Comparing predictions with the stored ones. `.ci/run` uses this too, so it needs no test library."""

import json
import math
from pathlib import Path

RELEASED = Path(__file__).parent
EXACT = 1e-4
INT8 = 0.05
"""CPUs round int8 graphs a little differently. Both bounds are shares of a score."""


def stored(name):
    return [
        json.loads(line) for line in (RELEASED / "predictions" / f"{name}.jsonl").read_bytes().splitlines()
    ]


def check_predictions(found, name):
    """A later version may add keys. It may not change those that are stored."""
    for row, expected in zip(found, stored(name), strict=True):
        candidates = expected.pop("candidates")
        assert {key: row.get(key) for key in expected} == expected, (row, expected)
        tolerance = EXACT if expected["stage"] == "lexical" else INT8
        scores = {each["label"]: each["score"] for each in row["candidates"]}
        for ours, theirs in zip(row["candidates"], candidates, strict=True):
            # Two labels that are nearly tied may change places, and the last may drop out for its twin.
            score = scores.get(theirs["label"], row["candidates"][-1]["score"])
            for each in (score, ours["score"]):
                assert math.isclose(each, theirs["score"], rel_tol=tolerance, abs_tol=2e-6), (row, candidates)

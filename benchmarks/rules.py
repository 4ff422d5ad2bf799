"""How long rules take to match, in Chinese and in English."""

import random
import re
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.accuracy import Figures
from paircore.io.read.records import read_records
from paircore.labels import Label, LabelSet
from paircore.records import Record
from pairgen.rules.matcher import RuleMatcher

_RULES = 200
_SHAPES = (
    "({} OR {} OR {} OR {}) AND ({} OR {} OR {}) NOT ({} OR {})",
    "{} OR {} OR {} OR {} OR ({} AND {} AND {})",
    "TI=({} OR {} OR {}) AND AB=({} OR {}* OR {}*)",
    "({} OR {} OR {}) NEAR/5 ({} OR {}*) NOT PA={}",
)


def matching(data: Path, work: Path) -> Figures:
    """Generated rules of six to nine terms, on the batch of patents and on as many English ones."""
    chinese = list(read_records(data / "patents/batch.jsonl.gz", labels="optional"))
    english = list(read_records(data / "patents/train_en.json"))
    english = (english * (len(chinese) // len(english) + 1))[: len(chinese)]
    return {"chinese": _timed(chinese, r"[\u4e00-\u9fff]{2,3}"), "english": _timed(english, r"[a-z]{4,}")}


def _timed(records: Sequence[Record], word: str) -> Figures:
    """The terms are drawn from the titles as often as they occur there, so common ones are common."""
    rng = random.Random(0)
    words = [each for record in records for each in re.findall(word, record.title) if each != "near"]
    rules = [_SHAPES[number % len(_SHAPES)].format(*rng.sample(words, 9)) for number in range(_RULES)]
    start = time.process_time()
    matches = RuleMatcher(LabelSet(Label(str(at), rule=rule) for at, rule in enumerate(rules))).match(records)
    return {
        "rules": len(rules),
        "rows": len(records),
        "characters": sum(len(record.text) for record in records),
        "cpu_seconds": round(time.process_time() - start, 2),
        "share_matched": round(float(matches.rule_in_text.mean()), 3),
    }

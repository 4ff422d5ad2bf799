"""Generated patents, and a backbone with random weights that reads them."""

import json
import random
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

BATCH_ROWS = 20_839
BERT_BASE = {
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
}

_VOCABULARY_SIZE = 21_128
_LABELS, _WORDS, _WORDS_A_LABEL = 36, 20_000, 150
_SHARE_ON_TOPIC = 0.06
# The common characters of simplified Chinese.
_CHARACTERS = bytes(
    byte for lead in range(0xB0, 0xD7) for trail in range(0xA1, 0xFF) for byte in (lead, trail)
).decode("gb2312")


@dataclass(frozen=True)
class Workspace:
    """A benchmark's files, its size and its device."""

    folder: Path
    device: str
    rows: int = BATCH_ROWS
    training_rows: int = 958

    @property
    def backbone(self) -> Path:
        return self.folder / "backbone"

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def training_file(self) -> Path:
        return self.folder / "train.jsonl"

    @property
    def batch_file(self) -> Path:
        return self.folder / "batch.jsonl"


class PatentGenerator:
    """Words in Zipf's proportions, a few of them a label's own. The fields are as long as real ones."""

    def __init__(self) -> None:
        self._random = random.Random(0)
        self._zipf = list(accumulate(1 / rank for rank in range(1, _WORDS + 1)))
        letters = self._draw(list(_CHARACTERS), 2 * _WORDS)
        self._words = [first + second for first, second in zip(letters[::2], letters[1::2], strict=True)]
        self._topics = [self._random.sample(self._words, _WORDS_A_LABEL) for _ in range(_LABELS)]
        self.names = ["".join(topic[:4]) for topic in self._topics]

    def text(self, label: int, characters: int) -> str:
        count = characters // 2
        own = round(count * _SHARE_ON_TOPIC + self._random.random() - 0.5)
        words = self._draw(self._topics[label], own) + self._draw(self._words, count - own)
        return "".join(self._random.sample(words, count))

    def patent(self, number: int) -> dict[str, str]:
        label, between = number % _LABELS, self._random.randint
        title = "一种" + self.text(label, between(8, 26))
        clauses = "，".join(self.text(label, between(20, 60)) for _ in range(between(3, 9)))
        return {
            "id": str(number),
            "title": title,
            "assignee": self.text(label, 8) + "有限公司",
            "abstract": f"本发明公开了{title}，所述{clauses}。",
        }

    def _draw(self, items: list[str], count: int) -> list[str]:
        return self._random.choices(items, cum_weights=self._zipf[: len(items)], k=count)


def write_patents(workspace: Workspace) -> None:
    generator, first = PatentGenerator(), workspace.training_rows
    labelled = (generator.patent(row) | {"label": generator.names[row % _LABELS]} for row in range(first))
    unlabelled = map(generator.patent, range(first, first + workspace.rows))
    for path, rows in ((workspace.training_file, labelled), (workspace.batch_file, unlabelled)):
        path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")


def write_backbone(workspace: Workspace, sizes: dict[str, Any]) -> None:
    """With a token for each character, and as many in all as `bert-base-chinese` has."""
    import torch
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "，", "。"]
    words += map(chr, range(0x4E00, 0xA000))
    words += (f"[unused{number}]" for number in range(_VOCABULARY_SIZE - len(words)))
    vocabulary = {word: number for number, word in enumerate(words)}
    BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(workspace.backbone)
    torch.manual_seed(0)
    BertForMaskedLM(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(workspace.backbone)

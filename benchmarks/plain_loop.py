"""The speed baseline: one float32 transformers pass over each patent, with no reranking.

python -m benchmarks.plain_loop FILE   prints patents a second, start-up not counted
"""

import sys
import time

import torch
from transformers import AutoModel, AutoTokenizer

from paircore.files.reading import read_records

_BACKBONE = "google-bert/bert-base-chinese"
_BATCH = 16


def patents_a_second(path: str) -> float:
    texts = [record.text for record in read_records(path, labels="ignore")]
    tokenizer = AutoTokenizer.from_pretrained(_BACKBONE)
    model = AutoModel.from_pretrained(_BACKBONE, dtype=torch.float32).eval()
    started = time.monotonic()
    with torch.inference_mode():
        for start in range(0, len(texts), _BATCH):
            model(
                **tokenizer(
                    texts[start : start + _BATCH],
                    padding=True,
                    truncation=True,
                    max_length=512,
                    return_tensors="pt",
                )
            )
    return len(texts) / (time.monotonic() - started)


if __name__ == "__main__":
    print(patents_a_second(sys.argv[1]))

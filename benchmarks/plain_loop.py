"""The speed baseline: one float32 transformers pass over each patent, with no reranking.

python -m benchmarks.plain_loop FILE   prints patents a second, start-up not counted
"""

import sys
import time

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from paircore.io.read.records import read_records

BACKBONE = "google-bert/bert-base-chinese"
_BATCH = 16


class PlainLoop:
    def __init__(self, backbone: str = BACKBONE) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(backbone)
        self._model = AutoModel.from_pretrained(backbone, dtype=torch.float32).eval()
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")

    @torch.inference_mode()
    def __call__(self, texts: list[str]) -> np.ndarray:
        """Each text's mean state."""
        means = []
        for start in range(0, len(texts), _BATCH):
            batch = texts[start : start + _BATCH]
            inputs = self._tokenizer(
                batch, padding=True, truncation=True, max_length=512, return_tensors="pt"
            )
            states = self._model(**inputs.to(self._model.device)).last_hidden_state
            real = inputs["attention_mask"][..., None]
            means.append(((states * real).sum(dim=1) / real.sum(dim=1)).cpu().numpy())
        return np.concatenate(means)


if __name__ == "__main__":
    patents, loop = [record.text for record in read_records(sys.argv[1], labels="ignore")], PlainLoop()
    started = time.monotonic()
    loop(patents)
    print(len(patents) / (time.monotonic() - started))

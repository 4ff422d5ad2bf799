"""A peer: BERT-base with a linear head, all of it fine-tuned in the usual way."""

from collections import Counter

import torch
from torch.nn import functional
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup

from benchmarks.peer_methods import BERT_TOKENS
from benchmarks.plain_loop import BACKBONE

_EPOCHS = 3
_BATCH = 8
_LEARNING_RATE = 5e-5


class PlainBert:
    def __init__(self, labels: list[str]) -> None:
        torch.manual_seed(0)
        self._counts, self._labels = Counter(labels), sorted(set(labels))
        self._tokenizer = AutoTokenizer.from_pretrained(BACKBONE)
        self._model = AutoModelForSequenceClassification.from_pretrained(
            BACKBONE, num_labels=len(self._labels), dtype=torch.float32
        ).to("cuda" if torch.cuda.is_available() else "cpu")

    def fit(self, texts: list[str], labels: list[str]) -> "PlainBert":
        """The loss is class-balanced, like the other peers' heads."""
        targets = torch.tensor([self._labels.index(label) for label in labels])
        weights = torch.tensor([len(labels) / len(self._labels) / self._counts[label] for label in labels])
        batches = [rows for _ in range(_EPOCHS) for rows in torch.randperm(len(texts)).split(_BATCH)]
        optimiser = torch.optim.AdamW(self._model.parameters(), _LEARNING_RATE, fused=True)
        schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))
        self._model.train()
        for rows in batches:
            logits = self._logits([texts[row] for row in rows.tolist()])
            (
                functional.cross_entropy(logits, targets[rows], reduction="none") * weights[rows]
            ).mean().backward()
            torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0, foreach=True)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        return self

    @torch.inference_mode()
    def __call__(self, texts: list[str]) -> list[str]:
        self._model.eval()
        logits = [self._logits(texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH)]
        return [self._labels[column] for column in torch.cat(logits).argmax(dim=1).tolist()]

    def _logits(self, texts: list[str]) -> torch.Tensor:
        inputs = self._tokenizer(
            texts, padding=True, truncation=True, max_length=BERT_TOKENS, return_tensors="pt"
        )
        return self._model(**inputs.to(self._model.device)).logits.cpu()

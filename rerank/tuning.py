"""Fine-tuning the cross-encoder within a budget of tokens."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from paircore.progress import Progress
from pairtrain.loop import Trainer
from pairtrain.losses import LOSSES
from rerank.cross_encoder import CrossEncoder
from rerank.packing import candidate_sequences
from rerank.questions import Question
from rerank.workbench import Reader, Workbench

_TOKENS_A_STEP = 450
_PAIRS_A_STEP = 16


def tune(bench: Workbench, reader: Reader, questions: Sequence[Question], progress: Progress) -> CrossEncoder:
    settings = bench.settings.rerank
    torch.manual_seed(bench.settings.seed)
    model = CrossEncoder(reader.backbone, settings.tuned_layers)
    loss = LOSSES[settings.loss or "binary"]
    steps = list(_plan(bench, reader, questions))

    def loss_of(batch: list[Question]) -> Tensor:
        logits = _logits(model, reader, batch, settings.candidate_tokens)
        matches = torch.tensor([match for each in batch for match in each.matches], device=logits.device)
        return loss(logits, matches, [len(each.matches) for each in batch])

    with progress.step("Tuning the reranker", len(steps)) as advance:
        Trainer(model, bench.training_device, len(steps), settings.learning_rate).run(steps, loss_of, advance)
    return model


def _plan(bench: Workbench, reader: Reader, questions: Sequence[Question]) -> Iterator[list[Question]]:
    """Shuffled batches, until the epochs or the budget of tokens run out."""
    settings = bench.settings.rerank
    random = np.random.default_rng(bench.settings.seed)
    batch: list[Question] = []
    spent = tokens = pairs = 0
    for index in (index for _ in range(settings.epochs) for index in random.permutation(len(questions))):
        question = questions[index]
        batch.append(question)
        tokens += sum(
            map(
                len, candidate_sequences(reader.format.tokens, question.candidates, settings.candidate_tokens)
            )
        )
        pairs += len(question.candidates)
        if reader.cache is None:
            tokens += len(question.candidates) * len(reader.format.sequences([question.text])[0])
        if tokens >= _TOKENS_A_STEP and pairs >= _PAIRS_A_STEP:
            yield batch
            if (spent := spent + tokens) >= settings.token_budget:
                return
            batch, tokens, pairs = [], 0, 0
    if batch:
        yield batch


def _logits(model: CrossEncoder, reader: Reader, batch: Sequence[Question], candidate_tokens: int) -> Tensor:
    texts = [question.text for question in batch]
    candidates = [
        candidate_sequences(model.tokens, question.candidates, candidate_tokens) for question in batch
    ]
    if reader.cache is None:
        return model.pair_logits(reader.format.sequences(texts), candidates)
    memories = reader.cache.memories(texts)
    lengths = [memory.shape[3] for memory in memories]
    layers, sides, heads, _, width = memories[0].shape
    padded = torch.zeros(layers, sides, len(batch), heads, max(lengths), width, dtype=torch.float16)
    for row, memory in enumerate(memories):
        padded[:, :, row, :, : lengths[row]] = torch.from_numpy(memory)
    return model.packed_logits([(keys, values) for keys, values in padded], lengths, candidates)

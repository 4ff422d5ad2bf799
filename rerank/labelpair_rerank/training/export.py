"""Writing the reranker's ONNX graphs, and running them beside torch on a sample."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from labelpair_rerank.packing import candidate_sequences
from labelpair_rerank.reranker import PackedReranker, PairReranker
from labelpair_rerank.training.cross_encoder import CrossEncoder, KeyValues
from paircore.onnx.text_encoder import EncodedBatch, TextEncoder, TextFormat
from paircore.store.graphs import RERANKER
from pairtrain.export.checks import check_logits, draw_samples, enough_for
from pairtrain.export.exporter import Exporter, GraphTarget
from pairtrain.export.graphs import EncoderGraph, candidate_graph, pair_graph
from pairtrain.export.int8 import calibrating

TextCandidates = Sequence[tuple[str, Sequence[str]]]
"""Texts, each with its candidates."""

_MOST_CANDIDATES = 8
_MOST_ORDINARY_PAIRS = 96


@torch.no_grad()
def export_reranker_graphs(
    exporter: Exporter,
    folder: Path,
    model: CrossEncoder,
    text_format: TextFormat,
    candidate_tokens: int,
    training_groups: TextCandidates,
    *,
    text_part: str | None,
    competing: bool,
) -> None:
    """A packed model reads the keys and values of the graph `text_part`.

    So does torch here, as it did in tuning. That graph has passed a check of its own, and no precision of
    this one could undo its rounding.
    """

    def logits(sample: TextCandidates, batch: EncodedBatch | None = None) -> list[np.ndarray]:
        candidates = [candidate_sequences(model.tokens, own, candidate_tokens) for _, own in sample]
        if batch is None:
            texts = text_format.sequences([text for text, _ in sample])
            return [
                model.pairs([text], [own]).logits().numpy()
                for text, own in zip(texts, candidates, strict=True)
            ]
        flat = model.packed(_key_values(batch), batch.lengths.tolist(), candidates).logits().numpy()
        return np.split(flat, np.cumsum([len(own) for own in candidates])[:-1])

    calibration, checked = draw_samples(
        [(text, own[:_MOST_CANDIDATES]) for text, own in training_groups if own]
    )
    with calibrating(model.cpu().eval()) as inputs:
        if text_part is None:
            logits(calibration)
        else:
            text_encoder = TextEncoder(text_format, exporter.graph(text_part).load())
            for batch in text_encoder.passes([text for text, _ in calibration]):
                logits([calibration[row] for row in batch.rows], batch)
            del text_encoder

    def write_and_check_pairs(target: GraphTarget) -> None:
        pair_graph(EncoderGraph(target.precision, model.encoder, inputs), model.head).save(target.path)
        reranker = PairReranker(text_format, target.load(), candidate_tokens)
        sample = enough_for(target, checked)
        sample = sample[: _MOST_ORDINARY_PAIRS // max(len(own) for _, own in sample)]
        found = reranker.logits([text for text, _ in sample], [own for _, own in sample])
        check_logits(found, logits(sample), competing=competing)

    def write_and_check_packed(target: GraphTarget) -> None:
        assert text_part
        text_graph = exporter.graph(text_part, target.requested)
        graph = EncoderGraph(target.precision, model.encoder, inputs)
        candidate_graph(graph, model.head, text_graph.precision).save(target.path)
        del graph  # Or it would share the memory with its loaded copy.
        text_encoder = TextEncoder(text_format, text_graph.load())
        reranker = PackedReranker(text_encoder, target.load(), candidate_tokens)
        sample, found, expected = enough_for(target, checked), [], []
        for batch in text_encoder.passes([text for text, _ in sample]):
            own_groups = [sample[row] for row in batch.rows]
            found += reranker.logits_after(batch, [own for _, own in own_groups])
            expected += logits(own_groups, batch)
        check_logits(found, expected, competing=competing)

    exporter.export(folder, RERANKER, write_and_check_packed if text_part else write_and_check_pairs)


def _key_values(batch: EncodedBatch) -> KeyValues:
    def of_layer(number: int) -> torch.Tensor:
        keys, values = (
            torch.from_numpy(batch.memory[f"{side}_{number}"].numpy()) for side in ("keys", "values")
        )
        return torch.stack([keys.mT, values])[:, : len(batch.rows), :, : batch.lengths.max()]

    return of_layer

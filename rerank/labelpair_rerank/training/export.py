"""Writing the reranker's ONNX graphs, and running them beside torch on a sample."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch

from labelpair_rerank.packing import candidate_sequences
from labelpair_rerank.reranker import PackedReranker, PairReranker
from labelpair_rerank.training.cross_encoder import (
    MOST_LOGIT_CHANGE,
    BertCrossEncoder,
    CrossEncoder,
)
from labelpair_rerank.training.key_value_cache import keys_and_values
from paircore.errors import ModelError
from paircore.onnx.text_encoder import EncodedBatch, TextEncoder
from paircore.store.graphs import RERANKER
from pairtrain.export.checks import QuickDenseLayers, check_logits, draw_samples, enough_for
from pairtrain.export.exporter import Exporter, GraphTarget
from pairtrain.export.generic import TracedModule
from pairtrain.export.graphs import EncoderGraph, candidate_graph, pair_graph
from pairtrain.export.int8 import calibrating

TextCandidates = Sequence[tuple[str, Sequence[str]]]
"""Texts, each with its candidates."""

_MOST_CANDIDATES = 4


@torch.no_grad()
def export_reranker_graphs(
    exporter: Exporter,
    folder: Path,
    model: CrossEncoder,
    training_groups: TextCandidates,
    *,
    text_part: str | None,
    competing: bool,
) -> None:
    """A packed model reads the keys and values of the graph `text_part`."""
    samples = draw_samples([(text, own[:_MOST_CANDIDATES]) for text, own in training_groups if own])
    model.cpu().eval()
    if text_part:
        assert isinstance(model, BertCrossEncoder)
        write_and_check = _packed_export(model, *samples, competing, exporter, text_part)
    else:
        write_and_check = _pairs_export(model, *samples, competing)
    exporter.export(folder, RERANKER, write_and_check)


def _pairs_export(
    model: CrossEncoder, calibration: TextCandidates, checked: TextCandidates, competing: bool
) -> Callable[[GraphTarget], None]:
    @cache
    @QuickDenseLayers()
    def logits(text: str, *candidates: str) -> np.ndarray:
        return model.pairs([text], [candidates]).logits().numpy()

    if isinstance(model, BertCrossEncoder):
        with calibrating(model) as inputs:
            for text, own in calibration:
                logits(text, *own)
    else:
        # Each is of another rank, so that matches and mismatches are both seen.
        rows = [
            model.format.inputs([text], [[own[at % len(own)]]]) for at, (text, own) in enumerate(calibration)
        ]
        traced = TracedModule(model, [{name: row[name][row["mask"] == 1] for name in row} for row in rows])

    def write_and_check(target: GraphTarget) -> None:
        if isinstance(model, BertCrossEncoder):
            pair_graph(EncoderGraph(target.precision, model.encoder, inputs), model.head).save(target.path)
        else:
            traced.write(target, "logits")
        sample = enough_for(target, list(checked))
        texts, candidates = zip(*sample, strict=True)
        found = PairReranker(model.format, target.load()).logits(texts, candidates)
        expected = [logits(text, *own) for text, own in sample]
        check_logits(found, expected, competing=competing)
        # Probabilities near 0 or 1 would hide a trace that holds only for one length.
        change = np.abs(np.concatenate(found) - np.concatenate(expected)).max()
        if target.precision == "float32" and change > MOST_LOGIT_CHANGE:
            raise ModelError(f"it changes a logit by {change:.2g}")

    return write_and_check


def _packed_export(
    model: BertCrossEncoder,
    calibration: TextCandidates,
    checked: TextCandidates,
    competing: bool,
    exporter: Exporter,
    text_part: str,
) -> Callable[[GraphTarget], None]:
    """torch too reads the text graph's keys and values, as it did in tuning.

    That graph has passed a check of its own, and no precision of this one could undo its rounding.
    """
    text_format, candidate_tokens = model.format.text_format, model.format.candidate_tokens

    @QuickDenseLayers()
    def logits(sample: TextCandidates, batch: EncodedBatch) -> list[np.ndarray]:
        candidates = [candidate_sequences(model.tokens, own, candidate_tokens) for _, own in sample]
        layers, lengths = keys_and_values(batch), batch.lengths.tolist()
        flat = model.packed(lambda number: torch.stack(layers[number]), lengths, candidates).logits().numpy()
        return np.split(flat, np.cumsum([len(own) for own in candidates])[:-1])

    with calibrating(model) as inputs:
        for batch in TextEncoder(text_format, exporter.graph(text_part).load()).passes(
            [text for text, _ in calibration]
        ):
            logits([calibration[row] for row in batch.rows], batch)

    def write_and_check(target: GraphTarget) -> None:
        text_graph = exporter.graph(text_part, target.requested)
        graph = EncoderGraph(target.precision, model.encoder, inputs)
        candidate_graph(graph, model.head, text_graph.precision).save(target.path)
        del graph  # Or it would share the memory with its loaded copy.
        text_encoder = TextEncoder(text_format, text_graph.load())
        reranker = PackedReranker(text_encoder, target.load(), candidate_tokens)
        sample, found, expected = enough_for(target, list(checked)), [], []
        for batch in text_encoder.passes([text for text, _ in sample]):
            own_groups = [sample[row] for row in batch.rows]
            found += reranker.logits_after(batch, [own for _, own in own_groups])
            expected += logits(own_groups, batch)
        check_logits(found, expected, competing=competing)

    return write_and_check

"""Writing each kind of ONNX graph, and running it beside torch on a sample."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from labelpair_rerank.packing import candidate_sequences
from labelpair_rerank.reranker import PackedReranker, PairReranker
from labelpair_rerank.training.cross_encoder import CrossEncoder, KeyValues
from paircore.onnx.runtime import Graph
from paircore.onnx.text_encoder import TextEncoder, TextFormat, TextPass
from paircore.settings.schema import Precision
from paircore.store.graphs import RERANKER
from pairtrain.classifier.graph import ClassifierGraph
from pairtrain.classifier.top import Top
from pairtrain.export.checks import (
    CHECKED_IN_FLOATS,
    CHECKED_ROWS,
    check_logits,
    draw_samples,
    enough_for,
    graph_outputs,
)
from pairtrain.export.exporter import Exporter, GraphTarget
from pairtrain.export.graphs import EncoderGraph, build_candidate_graph, build_pair_graph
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

    def logits(sample: TextCandidates, text_pass: TextPass | None = None) -> list[np.ndarray]:
        candidates = [candidate_sequences(model.tokens, own, candidate_tokens) for _, own in sample]
        if text_pass is None:
            texts = text_format.sequences([text for text, _ in sample])
            return [
                model.pairs([text], [own]).logits().numpy()
                for text, own in zip(texts, candidates, strict=True)
            ]
        flat = model.packed(_key_values(text_pass), text_pass.lengths.tolist(), candidates).logits().numpy()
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

    def write(target: GraphTarget, build: Callable[..., None], *options: Precision) -> Graph:
        graph = EncoderGraph(target.precision, model.encoder, inputs)
        build(graph, model.head, *options)
        graph.save(target.path)
        del graph
        return target.load()

    def write_and_check_pairs(target: GraphTarget) -> None:
        reranker = PairReranker(text_format, write(target, build_pair_graph), candidate_tokens)
        sample = enough_for(target, checked)
        sample = sample[: _MOST_ORDINARY_PAIRS // max(len(own) for _, own in sample)]
        found = reranker.logits([text for text, _ in sample], [own for _, own in sample])
        check_logits(found, logits(sample), competing=competing)

    def write_and_check_packed(target: GraphTarget) -> None:
        assert text_part
        text_graph = exporter.graph(text_part, target.requested)
        graph = write(target, build_candidate_graph, text_graph.precision)
        reranker = PackedReranker(TextEncoder(text_format, text_graph.load()), graph, candidate_tokens)
        sample, found, expected = enough_for(target, checked), [], []
        for batch in reranker.text_encoder.passes([text for text, _ in sample]):
            own_groups = [sample[row] for row in batch.rows]
            found += reranker.logits_after(batch, [own for _, own in own_groups])
            expected += logits(own_groups, batch)
        check_logits(found, expected, competing=competing)

    exporter.export(folder, RERANKER, write_and_check_packed if text_part else write_and_check_pairs)


@torch.no_grad()
def export_classifier_graphs(
    exporter: Exporter,
    folder: Path,
    part: str,
    tops: Sequence[Top],
    text_format: TextFormat,
    texts: Sequence[str],
    *,
    competing: bool,
) -> None:
    def logits(sample: Sequence[list[int]]) -> np.ndarray:
        """Texts × folds × labels."""
        return np.stack([top.logits(sample).cpu().numpy() for top in tops], axis=1)

    # Each fold answers for each text, so more folds need fewer texts.
    rows = max(CHECKED_ROWS // len(tops), CHECKED_IN_FLOATS)
    calibration, checked = map(text_format.sequences, draw_samples(texts, rows))
    stem = tops[0].stem
    with stem.exactly():
        with calibrating(torch.nn.ModuleList([stem.encoder, *tops])) as inputs:
            for sequence in calibration:  # Alone, so that no padding is measured.
                logits([sequence])
        expected = logits(checked)

    def write_and_check(target: GraphTarget) -> None:
        ClassifierGraph(target.precision, tops, inputs).save(target.path)
        found, labels = graph_outputs(target, text_format, enough_for(target, checked)), expected.shape[-1]
        ours, theirs = (list(each.reshape(-1, labels)) for each in (found, expected[: len(found)]))
        check_logits(ours, theirs, competing=competing)

    exporter.export(folder, part, write_and_check)


def _key_values(text_pass: TextPass) -> KeyValues:
    def of_layer(number: int) -> torch.Tensor:
        keys, values = (
            torch.from_numpy(text_pass.memory[f"{side}_{number}"].numpy()) for side in ("keys", "values")
        )
        return torch.stack([keys.mT, values])[:, : len(text_pass.rows), :, : text_pass.lengths.max()]

    return of_layer

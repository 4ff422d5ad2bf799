"""Writing each kind of ONNX graph, and running it beside torch on a sample."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from labelpair_rerank.packing import candidate_sequences
from labelpair_rerank.reranker import PackedReranker, PairReranker
from labelpair_rerank.training.cross_encoder import CrossEncoder, KeyValues
from labelpair_rerank.training.export_checks import check_features, check_logits
from paircore.onnx.runtime import Graph
from paircore.onnx.text_encoder import TextEncoder, TextFormat, TextPass
from paircore.store.graphs import RERANKER
from pairtrain.backbones.encoder import Encoder
from pairtrain.classifier.graph import ClassifierGraph
from pairtrain.classifier.top import Top
from pairtrain.export.exporter import Exporter, GraphTarget
from pairtrain.export.graphs import EncoderGraph, build_candidate_graph, build_pair_graph, build_text_graph
from pairtrain.export.int8 import calibrating

Row = TypeVar("Row")
TextCandidates = Sequence[tuple[str, Sequence[str]]]
"""Texts, each with its candidates."""

_CALIBRATION_ROWS = 12
_CHECKED_ROWS = 24
_CHECKED_FEATURES = 16
"""A text's features are thousands of numbers, so their error hardly varies between texts."""
_CHECKED_IN_FLOATS = 6
"""A float graph is either far within the limits or broken."""
_MOST_CANDIDATES = 8
_MOST_ORDINARY_PAIRS = 96


@torch.no_grad()
def export_text_graphs(
    exporter: Exporter,
    folder: Path,
    part: str,
    encoder: Encoder,
    text_format: TextFormat,
    texts: Sequence[str],
    *,
    with_memory: bool,
) -> None:
    def features(sample: Sequence[list[int]]) -> np.ndarray:
        rows = []
        for sequence in sample:
            ids = torch.tensor([sequence])
            top = encoder(ids, torch.zeros_like(ids), torch.ones_like(ids))[-1][0]
            rows.append(torch.cat([top.mean(dim=0), *top[text_format.mask_positions]]))
        return torch.stack(rows).numpy()

    calibration, checked = map(text_format.sequences, _samples(texts, _CHECKED_FEATURES))
    # Copies of one sequence have no spread to standardise by.
    checked = [list(each) for each in dict.fromkeys(map(tuple, checked))]
    with calibrating(encoder) as inputs:
        features(calibration)
    expected = features(checked)

    def write_and_check(target: GraphTarget) -> None:
        graph = EncoderGraph(target.precision, encoder, inputs)
        build_text_graph(graph, text_format.mask_positions, with_memory=with_memory)
        graph.save(target.path)
        del graph
        found = _outputs(target, text_format, _enough_for(target, checked))
        check_features(found, expected[: len(found)])

    exporter.export(folder, part, write_and_check)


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

    def text_encoder(text_graph: GraphTarget) -> TextEncoder:
        return TextEncoder(text_format, Graph(text_graph.path, text_graph.device))

    def logits(sample: TextCandidates, text_pass: TextPass | None = None) -> list[np.ndarray]:
        candidates = [candidate_sequences(model.tokens, own, candidate_tokens) for _, own in sample]
        if text_pass is None:
            texts = text_format.sequences([text for text, _ in sample])
            return [
                model.pairs([text], [own]).logits().numpy()
                for text, own in zip(texts, candidates, strict=True)
            ]
        flat = model.packed(_memory(text_pass), text_pass.lengths.tolist(), candidates).logits().numpy()
        return np.split(flat, np.cumsum([len(own) for own in candidates])[:-1])

    calibration, checked = _samples([(text, own[:_MOST_CANDIDATES]) for text, own in training_groups if own])
    with calibrating(model.cpu().eval()) as inputs:
        if text_part is None:
            logits(calibration)
        else:
            for batch in text_encoder(exporter.graph(text_part)).passes([text for text, _ in calibration]):
                logits([calibration[row] for row in batch.rows], batch)

    def write_and_check_pairs(target: GraphTarget) -> None:
        graph = EncoderGraph(target.precision, model.encoder, inputs)
        build_pair_graph(graph, model.head)
        graph.save(target.path)
        del graph
        sample = _enough_for(target, checked)
        sample = sample[: _MOST_ORDINARY_PAIRS // max(len(own) for _, own in sample)]
        reranker = PairReranker(text_format, Graph(target.path, target.device), candidate_tokens)
        found = reranker.logits([text for text, _ in sample], [own for _, own in sample])
        check_logits(found, logits(sample), competing=competing)

    def write_and_check_packed(target: GraphTarget) -> None:
        assert text_part
        text_graph = exporter.graph(text_part, target.requested)
        graph = EncoderGraph(target.precision, model.encoder, inputs)
        build_candidate_graph(graph, model.head, text_graph.precision)
        graph.save(target.path)
        del graph
        reranker = PackedReranker(
            text_encoder(text_graph), Graph(target.path, target.device), candidate_tokens
        )
        sample, found, expected = _enough_for(target, checked), [], []
        for batch in reranker.text_encoder.passes([text for text, _ in sample]):
            asked = [sample[row] for row in batch.rows]
            found += reranker.logits_after(batch, [own for _, own in asked])
            expected += logits(asked, batch)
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
    rows = max(_CHECKED_ROWS // len(tops), _CHECKED_IN_FLOATS)
    calibration, checked = map(text_format.sequences, _samples(texts, rows))
    stem = tops[0].stem
    with stem.exactly():
        with calibrating(torch.nn.ModuleList([stem.encoder, *tops])) as inputs:
            for sequence in calibration:  # Alone, so that no padding is measured.
                logits([sequence])
        expected = logits(checked)

    def write_and_check(target: GraphTarget) -> None:
        ClassifierGraph(target.precision, tops, inputs).save(target.path)
        found, labels = _outputs(target, text_format, _enough_for(target, checked)), expected.shape[-1]
        ours, theirs = (list(each.reshape(-1, labels)) for each in (found, expected[: len(found)]))
        check_logits(ours, theirs, competing=competing)

    exporter.export(folder, part, write_and_check)


def _outputs(target: GraphTarget, text_format: TextFormat, sequences: Sequence[list[int]]) -> np.ndarray:
    found: dict[int, np.ndarray] = {}
    for batch in TextEncoder(text_format, Graph(target.path, target.device)).read(sequences):
        found |= zip(batch.rows.tolist(), batch.features, strict=True)
    return np.stack([found[row] for row in range(len(sequences))])


def _samples(rows: Sequence[Row], checked: int = _CHECKED_ROWS) -> tuple[list[Row], list[Row]]:
    """Rows to set the int8 scales by and, as far as there are others, rows to check on."""
    order = np.random.default_rng(0).permutation(len(rows))
    return [rows[row] for row in order[:_CALIBRATION_ROWS]], [rows[row] for row in order[::-1][:checked]]


def _enough_for(target: GraphTarget, rows: list[Row]) -> list[Row]:
    return rows if target.precision.startswith("int8") else rows[:_CHECKED_IN_FLOATS]


def _memory(text_pass: TextPass) -> KeyValues:
    def of_layer(number: int) -> torch.Tensor:
        keys, values = (
            torch.from_numpy(text_pass.memory[f"{side}_{number}"].numpy()) for side in ("keys", "values")
        )
        return torch.stack([keys.mT, values])[:, : len(text_pass.rows), :, : text_pass.lengths.max()]

    return of_layer

"""Writing the ONNX graphs, and refusing any that differs from torch."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from paircore.errors import ModelError
from paircore.runtime import Device, Graph
from paircore.settings import Precision
from paircore.shapes import pad
from paircore.text_encoder import TextEncoder, TextFormat
from pairtrain.classifier.graph import ClassifierGraph
from pairtrain.classifier.top import Top
from pairtrain.encoder import Encoder
from pairtrain.graphs import EncoderGraph, build_candidate_graph, build_pair_graph, build_text_graph
from pairtrain.int8 import InputSizes, watching_inputs
from rerank.cross_encoder import CrossEncoder, Memory
from rerank.packing import candidate_sequences
from rerank.reranker import PackedReranker, PairReranker, Reranker

Targets = Sequence[tuple[Path, Precision, Device]]
"""Where each export goes, its precision, and the device to check it on."""

_MEASURED = 12
_CHECKED = 4
# The most by which an export may differ, as a share of the size of what torch gives.
_TOLERANCE = {"float32": 0.001, "float16": 0.02, "int8": 0.2, "int8-blocks": 0.2}


@torch.no_grad()
def export_text_graphs(
    targets: Targets, encoder: Encoder, text_format: TextFormat, texts: Sequence[str], *, with_memory: bool
) -> None:
    def features(sample: Sequence[str]) -> np.ndarray:
        rows = []
        for sequence in text_format.sequences(sample):
            top = _states(encoder, [sequence])[-1][0, : len(sequence)]
            rows.append(torch.cat([top.mean(dim=0), *top[text_format.mask_positions]]))
        return torch.stack(rows).numpy()

    measured, checked = ([texts[row] for row in rows] for rows in _samples(len(texts)))
    with watching_inputs(encoder) as sizes:
        features(measured)
    expected = features(checked)
    for path, precision, device in targets:
        graph = EncoderGraph(precision, encoder, sizes)
        build_text_graph(graph, text_format.mask_positions, with_memory=with_memory)
        graph.save(path)
        del graph
        _require_close(path, precision, _features(text_format, Graph(path, device), checked), expected)


@torch.no_grad()
def export_reranker_graphs(
    targets: Targets,
    model: CrossEncoder,
    text_format: TextFormat,
    candidate_tokens: int,
    questions: Sequence[tuple[str, Sequence[str]]],
    text_side: tuple[Encoder, Callable[[Precision], Path]] | None,
) -> None:
    """`text_side` has the frozen encoder and its exports, for a packed model."""

    def logits(sample: Sequence[tuple[str, Sequence[str]]]) -> np.ndarray:
        texts = text_format.sequences([text for text, _ in sample])
        candidates = [candidate_sequences(model.tokens, own, candidate_tokens) for _, own in sample]
        if text_side is None:
            return model.pairs(texts, candidates).logits().numpy()
        memory = _memory(text_side[0], texts)
        return model.packed(memory, [len(text) for text in texts], candidates).logits().numpy()

    measured, checked = ([questions[row] for row in rows] for rows in _samples(len(questions)))
    sizes: InputSizes
    with watching_inputs(model.cpu().eval()) as sizes:
        logits(measured)
    expected = logits(checked)
    for path, precision, device in targets:
        graph = EncoderGraph(precision, model.encoder, sizes)
        (build_pair_graph if text_side is None else build_candidate_graph)(graph, model.head)
        graph.save(path)
        del graph
        reranker: Reranker
        if text_side is None:
            reranker = PairReranker(text_format, Graph(path, device), candidate_tokens)
        else:
            text_encoder = TextEncoder(text_format, Graph(text_side[1](precision), device))
            reranker = PackedReranker(text_encoder, Graph(path, device), candidate_tokens)
        found = reranker.logits([text for text, _ in checked], [own for _, own in checked])
        del reranker
        _require_close(path, precision, np.concatenate(found), expected)


@torch.no_grad()
def export_classifier_graphs(
    targets: Targets, tops: Sequence[Top], text_format: TextFormat, texts: Sequence[str]
) -> None:
    def logits(sample: Sequence[str]) -> np.ndarray:
        return np.hstack([top.logits(text_format.sequences(sample)).cpu().numpy() for top in tops])

    measured, checked = ([texts[row] for row in rows] for rows in _samples(len(texts)))
    stem = tops[0].stem
    with stem.exactly():
        with watching_inputs(torch.nn.ModuleList([stem.encoder, *tops])) as sizes:
            logits(measured)
        expected = logits(checked)
    for path, precision, device in targets:
        ClassifierGraph(precision, tops, sizes).save(path)
        _require_close(path, precision, _features(text_format, Graph(path, device), checked), expected)


def _features(text_format: TextFormat, graph: Graph, texts: Sequence[str]) -> np.ndarray:
    found: dict[int, np.ndarray] = {}
    for batch in TextEncoder(text_format, graph).passes(texts):
        found |= zip(batch.rows.tolist(), batch.features, strict=True)
    return np.stack([found[row] for row in range(len(texts))])


def _samples(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows to set the int8 scales by and, as far as there are others, rows to check on."""
    order = np.random.default_rng(0).permutation(count)
    return order[:_MEASURED], order[-_CHECKED:]


def _states(encoder: Encoder, sequences: Sequence[list[int]]) -> list[torch.Tensor]:
    ids, mask = map(torch.from_numpy, pad(sequences))
    return encoder(ids, torch.zeros_like(ids), mask)


def _memory(encoder: Encoder, sequences: Sequence[list[int]]) -> Memory:
    states, longest = _states(encoder, sequences), max(map(len, sequences))
    return lambda number: torch.stack(encoder.stack[number].keys_and_values(states[number][:, :longest]))


def _require_close(path: Path, precision: Precision, found: np.ndarray, expected: np.ndarray) -> None:
    size = max(float(np.sqrt(np.mean(expected**2))), 1.0)
    difference = float(np.sqrt(np.mean((found - expected) ** 2))) / size
    if not difference <= _TOLERANCE[precision]:
        setting = "export.gpu" if precision == "float16" else "export.cpu"
        raise ModelError(
            f"The export {path.name} differs from torch by {difference:.1%}, and "
            f"{_TOLERANCE[precision]:.1%} is the most allowed. No model was written. "
            f'Set `{setting} = "float32"`, or use another backbone.'
        )

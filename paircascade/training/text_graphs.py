"""How a frozen backbone reads a text, and its export as a text graph."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from labelpair_recall.features.standardiser import Standardiser, unit_rows
from paircore.errors import ModelError, SettingsError
from paircore.onnx.text_encoder import TextFormat
from paircore.records import Record
from paircore.settings.methods import ViewSettings
from paircore.settings.schema import EncoderSettings
from pairgen.placeholders import fill
from pairgen.templates import default_prompt, detect_language
from pairtrain.backbones.encoder import Encoder
from pairtrain.backbones.loading import Backbone
from pairtrain.export.checks import check_finite, draw_samples, enough_for, graph_outputs
from pairtrain.export.exporter import Exporter, GraphTarget
from pairtrain.export.graphs import EncoderGraph, text_graph
from pairtrain.export.int8 import calibrating

_SAMPLE = 200
_PADDING = 4
_FEWEST_TEXT_TOKENS = 4
_CHECKED_FEATURES = 16
"""A text's features are thousands of numbers, so their error hardly varies between texts."""
_MOST_SIMILARITY_CHANGE = 0.1
_FEWEST_TEXTS_TO_STANDARDISE = 4


def view_format(
    view: ViewSettings, backbone: Backbone, encoder: EncoderSettings, records: Sequence[Record]
) -> TextFormat:
    """The prompt is by default the encoder's or, for another backbone, one in the language that it reads."""
    prompt = view.prompt
    if prompt is None and backbone.name == encoder.backbone:
        prompt = encoder.prompt
    elif prompt is None and backbone.fills_masks:
        sample = [Record("", {"text": text}) for text in sample_texts(view, records)]
        prompt = default_prompt(sample, detect_language(sample))
    most = min(view.max_tokens, backbone.encoder.shape.positions - _PADDING)
    text_format = TextFormat(backbone.tokens, prompt or "", most)
    if most < len(text_format.lead) + _FEWEST_TEXT_TOKENS:
        raise SettingsError(f"The prompt {prompt!r} leaves no room for the text. Raise its `max_tokens`.")
    return text_format


def sample_texts(view: ViewSettings, records: Sequence[Record]) -> list[str]:
    return [fill(view.template, record) for record in records[:: max(1, len(records) // _SAMPLE)]]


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
    """`with_memory` also outputs each layer's keys and values, for a packed reranker to attend to."""

    def features(sample: Sequence[list[int]]) -> np.ndarray:
        tops = (encoder.hidden_states(sequence)[-1] for sequence in sample)
        return np.stack([torch.cat([top.mean(dim=0), *top[text_format.mask_positions]]) for top in tops])

    calibration, checked = map(text_format.sequences, draw_samples(texts, _CHECKED_FEATURES))
    # Copies of one sequence have no spread to standardise by.
    checked = [list(each) for each in dict.fromkeys(map(tuple, checked))]
    with calibrating(encoder) as inputs:
        features(calibration)
    expected = features(checked)

    def write_and_check(target: GraphTarget) -> None:
        graph = EncoderGraph(target.precision, encoder, inputs)
        text_graph(graph, text_format.mask_positions, with_memory=with_memory).save(target.path)
        del graph  # Or it would share the memory with its loaded copy.
        found = graph_outputs(target, text_format, enough_for(target, checked))
        check_features(found, expected[: len(found)])

    exporter.export(folder, part, write_and_check)


def check_features(found: np.ndarray, expected: np.ndarray) -> None:
    """By the cosines that recall works with, in which what all texts share counts for nothing."""
    check_finite([found])
    few = len(expected) < _FEWEST_TEXTS_TO_STANDARDISE
    standardiser = unit_rows if few else Standardiser.fit(expected)
    ours, theirs = standardiser(found), standardiser(expected)
    change = np.abs((ours - theirs) @ theirs.T).max(axis=1).mean()
    if not change <= _MOST_SIMILARITY_CHANGE:
        raise ModelError(
            f"it changes the similarities between texts by {change:.3f} on average, "
            f"and {_MOST_SIMILARITY_CHANGE} is the most allowed"
        )

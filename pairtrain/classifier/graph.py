"""All folds' tops on their one stem, as one ONNX graph."""

import hashlib
from collections.abc import Sequence

import numpy as np

from paircore.settings.schema import Precision
from pairtrain.backbones.encoder import Layer
from pairtrain.classifier.top import Top
from pairtrain.export.graphs import EncoderGraph
from pairtrain.export.int8 import Calibration


class ClassifierGraph(EncoderGraph):
    """ids, mask → features, which are the logits of each fold in turn."""

    def __init__(self, precision: Precision, tops: Sequence[Top], calibration: Calibration) -> None:
        stem = tops[0].stem
        super().__init__(precision, stem.encoder, calibration)
        self._constants: dict[object, str] = {}
        self._places = self.integers(stem.places)
        ids, mask = self.input("ids", ["texts", "length"]), self.input("mask", ["texts", "length"])
        states, self._bias, self._shape = self.start(ids, self.integers(0), mask)
        states, at_places = self._forward(stem.encoder.stack[: stem.layers], states)
        logits = []
        for top in tops:
            last, levels = self._forward(top.stack, self._prompted(top, states))
            if top.head.mean_pooled:
                selected = self.mean_state(self._by_text(last), mask)
            else:
                selected = self.op("Concat", *at_places, *levels, axis=1)
            logits.append(self.exact_linear(top.head.write_pool(self, selected), *top.head.linear_weights()))
        width = len(tops) * len(tops[0].head.bias)
        self.output("features", self.op("Concat", *logits, axis=1), ["texts", width])

    def constant(self, value: np.ndarray) -> str:
        """With P-tuning, every fold goes through the frozen layers, whose weights are stored only once."""
        key = value.shape, value.dtype, hashlib.sha256(value.tobytes()).digest()
        if key not in self._constants:
            self._constants[key] = super().constant(value)
        return self._constants[key]

    def _forward(self, layers: Sequence[Layer], states: str) -> tuple[str, list[str]]:
        """The last states, and each layer's at the places as texts × 1 × places × width."""
        selected = []
        for layer in layers:
            states, _, _ = self.whole_layer(layer, states, self._bias, self._shape)
            own = self.op("Gather", self._by_text(states), self._places, axis=1)
            selected.append(self.op("Unsqueeze", own, self.integers([1])))
        return states, selected

    def _prompted(self, top: Top, states: str) -> str:
        if top.prompt is None:
            return states
        length = self.op("Gather", self._shape, self.integers(1))
        positions = self.op("Range", self.integers(0), length, self.integers(1))
        rows = self.op("Min", positions, self.integers(top.prompt.num_embeddings - 1))
        shifted = self.op("Add", self._by_text(states), self.lookup(top.prompt, rows))
        return self.reshape(shifted, -1, self.encoder.shape.width)

    def _by_text(self, states: str) -> str:
        return self.unflatten(states, self._shape, self.encoder.shape.width)

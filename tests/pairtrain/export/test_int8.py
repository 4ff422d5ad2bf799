import numpy as np
import pytest
import torch

from paircore.onnx.runtime import Graph
from pairtrain.export.graph_builder import GraphBuilder
from pairtrain.export.int8 import calibrating, round_rows_in_pairs


@pytest.mark.parametrize("width", [1, 7, 64])
def test_no_neighbours_can_overflow_sixteen_bits(width):
    weights = np.random.default_rng(width).standard_t(3, size=(2000, width))
    levels, steps = round_rows_in_pairs(weights)
    pairs = np.pad(levels.astype(int), [(0, 0), (0, width % 2)]).reshape(2000, -1, 2)
    assert 255 * pairs.clip(min=0).sum(axis=-1).max() <= 32767
    assert 255 * pairs.clip(max=0).sum(axis=-1).min() >= -32768
    assert (np.abs(levels * steps[:, None] - weights) <= steps[:, None] * 0.5001).all()


def test_neighbours_of_opposite_signs_keep_all_their_levels():
    levels, _ = round_rows_in_pairs(np.array([[1.0, -1.0], [1.0, 1.0]]))
    assert levels.tolist() == [[127, -127], [64, 64]]


@pytest.mark.parametrize("precision", ["int8", "int8-blocks"])
@torch.no_grad()
def test_rounding_does_not_shift_all_tokens_alike(tmp_path, precision):
    torch.manual_seed(0)
    layer, (sample, tokens) = torch.nn.Linear(200, 64), torch.randn(2, 4000, 200) + 3
    with calibrating(layer) as calibration:
        for some in sample.split(1500):
            layer(some)
    graph = GraphBuilder(precision, calibration)
    graph.output(
        "y", graph.linear(layer, graph.input("x", ["tokens", 200], graph.float_type)), ["tokens", 64]
    )
    graph.save(tmp_path / "layer.onnx")
    errors = Graph(tmp_path / "layer.onnx", "cpu").run({"x": tokens.numpy()}, "y")[0] - layer(tokens).numpy()
    assert np.abs(errors.mean(axis=0)).mean() < 0.05 * errors.std(axis=0).mean()

import numpy as np
import onnx
import pytest
import torch

from paircore.onnx.runtime import Graph
from pairtrain.backbones.encoder import Encoder, Shape
from pairtrain.export.graph_builder import GraphBuilder
from pairtrain.export.graphs import EncoderGraph, text_graph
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


@torch.no_grad()
def exported(folder, precision, layer, sample, *, steady):
    """The layer's graph as a function, and the kinds of its nodes."""
    with calibrating(layer) as calibration:
        for some in sample.split(1500):
            layer(some)
    graph = GraphBuilder(precision, calibration)
    graph.steady = {layer} if steady else set()
    tokens = graph.input("x", ["tokens", layer.in_features], graph.float_type)
    graph.output("y", graph.linear(layer, tokens), ["tokens", layer.out_features])
    graph.save(folder / "layer.onnx")
    loaded = Graph(folder / "layer.onnx", "cpu")
    kinds = {node.op_type for node in onnx.load(folder / "layer.onnx").graph.node}
    return lambda rows: loaded.run({"x": rows.numpy()}, "y")[0], kinds


@pytest.mark.parametrize(("precision", "steady"), [("int8", False), ("int8", True), ("int8-blocks", False)])
@torch.no_grad()
def test_rounding_does_not_shift_all_tokens_alike(tmp_path, precision, steady):
    torch.manual_seed(0)
    layer, (sample, tokens) = torch.nn.Linear(200, 64), torch.randn(2, 4000, 200) + 3
    errors = exported(tmp_path, precision, layer, sample, steady=steady)[0](tokens) - layer(tokens).numpy()
    assert np.abs(errors.mean(axis=0)).mean() < 0.05 * errors.std(axis=0).mean()


@pytest.mark.parametrize(("count", "measures_tokens"), [(20, True), (2000, False)])
@torch.no_grad()
def test_steps_are_fixed_only_by_enough_tokens_and_allow_for_outlying_channels(
    tmp_path, count, measures_tokens
):
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(200, 64), torch.randn(count + 400, 200)
    rows[:, :3] = rows[:, :3] * 10 - 60
    run, kinds = exported(tmp_path, "int8", layer, rows[:count], steady=True)
    assert ("ReduceMax" in kinds) == measures_tokens
    found, expected = run(rows[count:]), layer(rows[count:]).numpy()
    assert (found - expected).std(axis=0).mean() < 0.03 * expected.std(axis=0).mean()
    np.testing.assert_array_equal(run(rows[count : count + 4]), found[:4])


@pytest.mark.parametrize(
    ("activation", "one_sided"), [(torch.nn.GELU(), True), (torch.relu, True), (torch.nn.SiLU(), False)]
)
@torch.no_grad()
def test_one_sided_activations_are_rounded_closely_whatever_a_tokens_size(tmp_path, activation, one_sided):
    torch.manual_seed(0)
    layer, sizes = torch.nn.Linear(200, 64), torch.tensor([0.5, 2, 40]).repeat(200)
    sample, rows = activation(torch.randn(2, 600, 200) * sizes[:, None])
    run, kinds = exported(tmp_path, "int8", layer, sample[sizes < 40], steady=False)
    assert ("ReduceMin" not in kinds) == one_sided
    found, expected = run(rows), layer(rows).numpy()
    assert ((found - expected).std(axis=1) < 0.04 * expected.std(axis=1)).all()
    np.testing.assert_array_equal(run(rows[:4]), found[:4])


@torch.no_grad()
def test_attention_that_rests_on_one_token_stays_within_the_fixed_steps(tmp_path):
    """In the calibration it is spread over many, whose values cancel out."""
    torch.manual_seed(0)
    encoder = Encoder(Shape(50, 200, 32, 64, 2, 1, "gelu", 1e-12)).eval()
    encoder.positions.weight.mul_(0.1)
    encoder.stack[0].value.weight.mul_(8)
    with calibrating(encoder) as calibration:
        for _ in range(3):
            encoder.hidden_states(torch.randint(50, (200,)).tolist())
    text_graph(EncoderGraph("int8", encoder, calibration), [], with_memory=False).save(tmp_path / "text.onnx")
    ids = np.arange(50).repeat(4).reshape(50, 4)
    found, _ = Graph(tmp_path / "text.onnx", "cpu").run({"ids": ids, "mask": np.ones_like(ids)}, "features")
    expected = [encoder.hidden_states(each)[-1].mean(dim=0) for each in ids.tolist()]
    assert (found - np.stack(expected)).std() < 0.1

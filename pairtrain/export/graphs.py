"""The three ONNX graphs: a text, a text's candidates, and ordinary pairs."""

from collections.abc import Sequence

from onnx import TensorProto

from paircore.onnx.shapes import LENGTH_STEP
from paircore.onnx.text_encoder import WITH_FEATURES
from paircore.settings.schema import NumberFormat
from pairtrain.backbones.encoder import MASKED, Encoder, Layer, MatchHead
from pairtrain.export.generic import TracedModule
from pairtrain.export.graph_builder import OPSET, GraphBuilder, float_type_of
from pairtrain.export.int8 import Calibration
from pairtrain.export.packed_attention import PackedAttention

_OPSET_WITH_ATTENTION = 23


class EncoderGraph(GraphBuilder):
    """Writes the nodes of an encoder's embeddings and layers."""

    def __init__(self, precision: NumberFormat, encoder: Encoder, calibration: Calibration) -> None:
        # Attention's result lies among its values. A text unlike the calibration's takes it much nearer
        # to their extremes than any of those did.
        widened: Calibration = {
            layer.attention_output: calibration[layer.attention_output].reaching(*values.output_range)
            for layer in encoder.stack
            if (values := calibration.get(layer.value))
        }
        opset = _OPSET_WITH_ATTENTION if precision.startswith("int8") else OPSET
        super().__init__(precision, {**calibration, **widened}, opset)
        self.encoder, self.width = encoder, encoder.shape.width
        self.heads, self.head_width = encoder.shape.heads, self.width // encoder.shape.heads
        for layer in encoder.stack:  # These read a layer norm, or a mean of values that come from one.
            self.steady |= {layer.query, layer.key, layer.value, layer.attention_output, layer.intermediate}

    def embed(self, ids: str, positions: str, types: str) -> str:
        encoder = self.encoder
        summed = self.op("Add", self.lookup(encoder.words, ids), self.lookup(encoder.positions, positions))
        return self.norm(encoder.embedding_norm, self.op("Add", summed, self.lookup(encoder.types, types)))

    def bias(self, mask: str, new_axes: list[int]) -> str:
        hidden = self.op("Cast", self.op("Sub", self.integers(1), mask), to=self.float_type)
        return self.op("Unsqueeze", self.op("Mul", hidden, self.floats(MASKED)), self.integers(new_axes))

    def start(self, ids: str, types: str, mask: str) -> str:
        """Whole sequences' embeddings, as one flat list. The methods below use their shape and mask."""
        self._mask, self._shape = mask, self.op("Shape", ids)
        self._shape_by_text = self.op("Concat", self._shape, self.integers([self.width]), axis=0)
        length = self.op("Gather", self._shape, self.integers(1))
        self._positions = positions = self.op("Range", self.integers(0), length, self.integers(1))
        self._bias = self.bias(mask, [1, 2])
        if self.encoder.distance_bias is not None:
            distances = self.op("Sub", self.reshape(positions, 1, -1), self.reshape(positions, -1, 1))
            distances = self.op("Add", distances, self.integers(self.encoder.shape.positions - 1))
            table = self.floats(self.encoder.distance_bias)
            self._bias = self.op("Add", self._bias, self.op("Gather", table, distances, axis=1))
        elif self.precision != "float32":  # A fused node's bias must have a row for every query.
            shape = self.op("Concat", self.op("Shape", ids, start=1), self.integers([1]), axis=0)
            self._bias = self.op("Expand", self._bias, shape)
        return self.reshape(self.embed(ids, positions, types), -1, self.width)

    def by_text(self, states: str) -> str:
        """From the flat list to texts × tokens × width."""
        return self.op("Reshape", states, self._shape_by_text)

    def mean_state(self, states: str) -> str:
        """From texts × tokens × width to texts × 1 × width."""
        weights = self.op("Cast", self.reshape(self._mask, 0, 1, -1), to=self.float_type)
        weights = self.op("Div", weights, self.op("ReduceSum", weights, self.integers([-1])))
        return self.op("MatMul", weights, states)

    def project(self, layer: Layer, states: str) -> list[str]:
        return self.linears({layer.query: self.head_width**-0.5, layer.key: 1, layer.value: 1}, states)

    def whole_layer(self, layer: Layer, states: str) -> str:
        return self.rest_of_layer(layer, states, *self.project(layer, states))

    def first_state(self, layer: Layer, states: str) -> str:
        """The layer's output at each sequence's [CLS], for a sixth of the work on all its tokens."""

        def first_few(value: str, axis: int) -> str:
            """A product with a single row would take another kernel, and round differently."""
            return self.op("Slice", value, *(self.integers([each]) for each in (0, LENGTH_STEP, axis)))

        firsts = self.reshape(first_few(self.by_text(states), 1), -1, self.width)
        (queries,) = self.linears({layer.query: self.head_width**-0.5}, firsts)
        keys, values = self.linears({layer.key: 1, layer.value: 1}, states)
        queries = self.reshape(queries, -1, LENGTH_STEP, self.width)
        context = self._attention(queries, keys, values, first_few(self._bias, 2))
        top = self.reshape(self.feed_forward_block(layer, firsts, context), -1, LENGTH_STEP, self.width)
        return self.op("Gather", top, self.integers(0), axis=1)

    def rest_of_layer(self, layer: Layer, states: str, queries: str, keys: str, values: str) -> str:
        context = self._attention(self.by_text(queries), keys, values, self._bias)
        return self.feed_forward_block(layer, states, context)

    def token_numbers(self) -> str:
        """texts × length: each token's place in the flat list."""
        count = self.op("ReduceProd", self._shape, keepdims=0)
        return self.op("Reshape", self.op("Range", self.integers(0), count, self.integers(1)), self._shape)

    def _attention(self, queries: str, keys: str, values: str, bias: str) -> str:
        """The queries are by text, and the keys and values are flat."""
        inputs, heads = (queries, self.by_text(keys), self.by_text(values)), self.heads
        if self.precision == "float16":
            # The mask is a bias, since a GPU's memory-efficient kernel takes no padding mask.
            context = self.op(
                "MultiHeadAttention",
                *inputs,
                "",
                "",
                bias,
                domain="com.microsoft",
                num_heads=heads,
                scale=1.0,
            )
        elif self.precision == "float32":  # Plain nodes, as a fallback for either device.
            queries, keys, values = (self.reshape(each, 0, 0, heads, self.head_width) for each in inputs)
            scores = self.op("MatMul", self.transpose(queries, 0, 2, 1, 3), self.transpose(keys, 0, 2, 3, 1))
            shares = self.op("Softmax", self.op("Add", scores, bias))
            context = self.transpose(
                self.op("MatMul", shares, self.transpose(values, 0, 2, 1, 3)), 0, 2, 1, 3
            )
        else:  # A CPU's kernel for this node reads each head in place, with no transposes.
            context = self.op("Attention", *inputs, bias, q_num_heads=heads, kv_num_heads=heads, scale=1.0)
        return self.reshape(context, -1, self.width)

    def feed_forward_block(self, layer: Layer, states: str, context: str) -> str:
        attended = self.linear(layer.attention_output, context)
        states = self.norm(layer.attention_norm, self.op("Add", states, attended))
        inner = self.op(self.encoder.shape.activation.capitalize(), self.linear(layer.intermediate, states))
        return self.norm(layer.output_norm, self.op("Add", states, self.linear(layer.output, inner)))

    def match_head(self, head: MatchHead, states: str) -> None:
        pooled = self.op("Tanh", self.linear(head.pool, states))
        terms = self.op("Mul", self.reshape(pooled, 0, 1, -1), self.floats(head.score.weight))
        logits = self.op(
            "Add", self.op("ReduceSum", terms, self.integers([2]), keepdims=0), self.floats(head.score.bias)
        )
        if head.score.out_features > 1:  # As `log_odds_of`. In float16 an exponential could overflow.
            against = self.op("Neg", self.op("Cast", logits, to=TensorProto.FLOAT))
            logits = self.op("Neg", self.op("ReduceLogSumExp", against, self.integers([1])))
        self.output("logits", self.reshape(logits, -1), ["pairs"])


def text_graph(
    graph: EncoderGraph,
    mask_positions: Sequence[int],
    *,
    with_memory: bool,
    pooling: TracedModule | None = None,
) -> EncoderGraph:
    """ids, mask → features, each layer's keys and values as flat lists, and each token's place in those.

    Without a `pooling` of the states and the mask, the features are the mean state and each mask's state.
    """
    ids, mask = graph.input("ids", ["texts", "length"]), graph.input("mask", ["texts", "length"])
    states = graph.start(ids, graph.integers(0), mask)
    *lower, last = graph.encoder.stack
    projected = []
    for layer in lower:
        projected.append(graph.project(layer, states))
        states = graph.rest_of_layer(layer, states, *projected[-1])
    projected.append(graph.project(last, states))
    width = pooling.sizes[0] if pooling else graph.width * (1 + len(mask_positions))

    def pool() -> str:
        top = graph.by_text(graph.rest_of_layer(last, states, *projected[-1]))
        if pooling:
            return pooling.add_to(graph, graph.op("Cast", top, to=TensorProto.FLOAT), mask)
        pooled = [graph.mean_state(top)]
        if mask_positions:
            pooled.append(graph.op("Gather", top, graph.integers(mask_positions), axis=1))
        return graph.reshape(graph.op("Concat", *pooled, axis=1), 0, -1)

    def zeros() -> str:
        shape = graph.op("Concat", graph.op("Shape", ids, end=1), graph.integers([width]), axis=0)
        return graph.op("Expand", graph.floats(0), shape)

    # A reranker reads nothing of the last layer but its keys and values. A GPU would gain little by a branch.
    if with_memory and graph.precision.startswith("int8"):
        features = graph.only_if(graph.input(WITH_FEATURES, [1], TensorProto.BOOL), pool, zeros)
    else:
        features = pool()
    graph.output("features", features, ["texts", width])
    if with_memory:
        graph.output("text_tokens", graph.token_numbers(), ["texts", "length"], TensorProto.INT64)
        for number, (_, keys, values) in enumerate(projected):
            graph.output_as_it_is(f"keys_{number}", keys, ["text_token_count", graph.width])
            graph.output_as_it_is(f"values_{number}", values, ["text_token_count", graph.width])
    return graph


def pair_graph(graph: EncoderGraph, head: MatchHead) -> EncoderGraph:
    """ids, types, mask → a logit for each ordinary pair."""
    states = graph.start(*(graph.input(name, ["pairs", "length"]) for name in ("ids", "types", "mask")))
    *lower, last = graph.encoder.stack
    for layer in lower:
        states = graph.whole_layer(layer, states)
    graph.match_head(head, graph.first_state(last, states))
    return graph


def candidate_graph(graph: EncoderGraph, head: MatchHead, text_precision: NumberFormat) -> EncoderGraph:
    """Packed candidates and their texts' keys and values → a logit for each candidate.

    The tokens lie in one flat list, so padding costs nothing in the dense layers. For attention alone they
    are laid out on a texts × candidates × length grid, where a candidate sees its text and itself.
    """
    encoder = graph.encoder
    ids, positions, types, cells = (
        graph.input(name, ["tokens"]) for name in ("ids", "positions", "types", "cells")
    )
    grid = graph.input("grid", ["asked", "candidates", "candidate_length"])
    seen = graph.input("seen", ["asked", "candidates", "both_lengths"])
    text_rows, starts = graph.input("text_rows", ["asked"]), graph.input("starts", ["pairs"])
    text_tokens = graph.op("Gather", graph.input("text_tokens", ["texts", "length"]), text_rows)
    bias = graph.bias(seen, [1, 3])
    attention = PackedAttention(graph, graph.heads, text_tokens, grid, grid, cells, bias)
    states = graph.embed(ids, positions, types)
    for number, layer in enumerate(encoder.stack):
        keys, values = (
            graph.input(f"{name}_{number}", ["text_token_count", graph.width], float_type_of(text_precision))
            for name in ("keys", "values")
        )
        read = states
        if number == encoder.shape.layers - 1:  # From here on only the [CLS] tokens are read.
            # A product with a single row would take another kernel, and round differently.
            step = graph.integers([LENGTH_STEP])
            asking = graph.op("Slice", grid, graph.integers([0]), step, graph.integers([2]))
            pairs = graph.op("Div", graph.op("Gather", cells, starts), graph.op("Shape", grid, start=2))
            firsts = graph.op("Mul", pairs, step)
            attention = PackedAttention(graph, graph.heads, text_tokens, grid, asking, firsts, bias)
            read = graph.op("Gather", states, starts)
        context = attention.context(graph.project(layer, states), keys, values, graph.head_width)
        states = graph.feed_forward_block(layer, read, graph.reshape(context, -1, graph.width))
    graph.match_head(head, states)
    return graph

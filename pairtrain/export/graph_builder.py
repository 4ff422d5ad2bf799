"""Writing ONNX nodes for torch modules, in float32, float16 or int8.

The graphs are written from the weights rather than traced. That takes seconds, gives every precision
one structure, and leaves no optimiser pass that could silently miss.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import DTypeLike
from onnx import TensorProto, helper
from torch import Tensor, nn

from paircore.settings.schema import NumberFormat
from pairtrain.export.int8 import (
    ACTIVATION_REACH,
    ACTIVATION_ZERO,
    BLOCK,
    FEWEST_TOKENS_FOR_FIXED_STEPS,
    LEVELS,
    MIDDLE,
    Calibration,
    fixed_steps,
    largest_size,
    round_rows,
    round_rows_in_pairs,
    smoothing_factors,
)
from pairtrain.export.onnx_file import write_model

Dimensions = Sequence[int | str]
_Rounded = tuple[str, np.ndarray]
"""A product in 8 bits, and what its rounded weights make of the mean input."""

OPSET = 20
_MOST_WEIGHT_BYTES = 2**31 - 2**22
"""Protobuf's limit, less room for the nodes."""


def float_type_of(precision: NumberFormat) -> int:
    """The ONNX type of the values that pass between a graph's nodes."""
    return int(TensorProto.FLOAT16 if precision == "float16" else TensorProto.FLOAT)


class GraphBuilder:
    """An ONNX graph in the making. Its methods add nodes, and return the names of their values."""

    def __init__(self, precision: NumberFormat, calibration: Calibration, opset: int = OPSET) -> None:
        self._calibration = calibration
        self.precision = precision
        self.float_type = float_type_of(precision)
        self.float = helper.tensor_dtype_to_np_dtype(self.float_type)
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        self._model = onnx.ModelProto(opset_import=opsets, ir_version=10, producer_name="labelpair")
        self._graph = onnx.GraphProto(name="labelpair")
        self._weights: dict[str, np.ndarray] = {}
        self._node_numbers = count()
        self.steady: set[nn.Module] = set()
        """Dense layers whose input varies so little in size that int8 needs no scale for each token."""

    def input(self, name: str, dimensions: Dimensions, kind: int = TensorProto.INT64) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, dimensions))
        return name

    def output(self, name: str, value: str, dimensions: Dimensions, kind: int = TensorProto.FLOAT) -> None:
        self._graph.node.append(helper.make_node("Cast", [value], [name], to=kind))
        self._graph.output.append(helper.make_tensor_value_info(name, kind, dimensions))

    def output_as_it_is(self, name: str, value: str, dimensions: Dimensions) -> None:
        """Renames `value`, which no later node may read. A node that only passed it on would copy it."""
        branches = [each.g for node in self._graph.node if node.op_type == "If" for each in node.attribute]
        for node in (node for graph in (self._graph, *branches) for node in graph.node):
            for names in (node.input, node.output):
                names[:] = [name if each == value else each for each in names]
        self._graph.output.append(helper.make_tensor_value_info(name, self.float_type, dimensions))

    def op(self, kind: str, *inputs: str, output: int = 0, **attributes: Any) -> str:
        """`output` says which of the node's outputs is wanted."""
        name = f"{kind}_{next(self._node_numbers)}"
        outputs = [*[""] * output, name]
        self._graph.node.append(helper.make_node(kind, inputs, outputs, name=name, **attributes))
        return name

    def add(self, node: onnx.NodeProto) -> None:
        self._graph.node.append(node)

    def only_if(self, condition: str, write: Callable[[], str], otherwise: Callable[[], str]) -> str:
        """The value that `write` makes. Where `condition` is false, none of its nodes run."""

        def branch(write: Callable[[], str]) -> onnx.GraphProto:
            first, value = len(self._graph.node), write()
            result = helper.make_tensor_value_info(value, self.float_type, None)
            graph = helper.make_graph(self._graph.node[first:], value, [], [result])
            del self._graph.node[first:]
            return graph

        return self.op("If", condition, then_branch=branch(write), else_branch=branch(otherwise))

    def constant(self, value: np.ndarray) -> str:
        name = f"constant_{len(self._weights)}"
        self._weights[name] = value
        return name

    def integers(self, value: Any) -> str:
        return self.constant(np.array(value, dtype=np.int64))

    def floats(self, value: Any) -> str:
        return self.constant(_as_type(_array(value) if isinstance(value, Tensor) else value, self.float))

    def reshape(self, value: str, *dimensions: int) -> str:
        """As in ONNX, 0 keeps a dimension and -1 takes what is left."""
        return self.op("Reshape", value, self.integers(dimensions))

    def transpose(self, value: str, *order: int) -> str:
        return self.op("Transpose", value, perm=order)

    def split(self, value: str, lengths: str) -> list[str]:
        """In two, along the last axis."""
        names = [f"Split_{next(self._node_numbers)}" for _ in range(2)]
        self._graph.node.append(helper.make_node("Split", [value, lengths], names, axis=-1))
        return names

    def lookup(self, table: nn.Embedding, ids: str) -> str:
        stored = _as_type(_array(table.weight), np.float32 if self.precision == "float32" else np.float16)
        return self.op("Cast", self.op("Gather", self.constant(stored), ids), to=self.float_type)

    def norm(self, norm: nn.LayerNorm, value: str) -> str:
        scale, shift = self.floats(norm.weight), self.floats(norm.bias)
        return self.op("LayerNormalization", value, scale, shift, epsilon=norm.eps)

    def linear(self, linear: nn.Linear, value: str) -> str:
        """Apply a dense layer to a tokens × width matrix."""
        return self.linears({linear: 1.0}, value)[0]

    def exact_linear(self, value: str, weight: Tensor, bias: Tensor) -> str:
        """Never in int8, for a layer too small to gain by it."""
        return self.op("Add", self.op("MatMul", value, self.floats(weight.T)), self.floats(bias))

    def linears(self, scales: Mapping[nn.Linear, float], value: str) -> list[str]:
        """Apply several, each times its scale. Their input is rounded once for all."""
        weights = [
            _array(each.weight if scale == 1 else each.weight * scale) for each, scale in scales.items()
        ]
        biases = [_array(linear.bias) * scale for linear, scale in scales.items()]
        if self.precision in ("float16", "float32"):
            return [
                self.op("Add", self.op("MatMul", value, self.floats(weight.T)), self.floats(bias))
                for weight, bias in zip(weights, biases, strict=True)
            ]
        inputs = [self._calibration[linear] for linear in scales]
        means = [each.mean for each in inputs]
        if self.precision == "int8":
            weight_sizes = np.max([largest_size(_array(each.weight), axis=0) for each in scales], axis=0)
            if self.steady.issuperset(scales) and inputs[0].tokens >= FEWEST_TOKENS_FOR_FIXED_STEPS:
                steps = fixed_steps(inputs, means[0], weight_sizes)
                return self._apply_on_fixed_steps(value, weights, biases, means[0], steps)
            if inputs[0].is_activation:
                rounded = self._multiply_activations(value, weights, means)
            else:
                smoothing = smoothing_factors(np.max([each.size for each in inputs], axis=0), weight_sizes)
                rounded = self._multiply_per_token(value, weights, means, smoothing)
        else:
            rounded = [self._multiply_per_block(value, *each) for each in zip(weights, means, strict=True)]
        products = [product for product, _ in rounded]
        # Much of an input is the same for all tokens. The weights' error on that part shifts every token
        # alike, so attention can't average it away, and it would build up from layer to layer.
        for bias, weight, mean, (_, mean_product) in zip(biases, weights, means, rounded, strict=True):
            bias += weight @ mean - mean_product
        # ONNX Runtime would fuse an Add and a Gelu into BiasGelu, which on a CPU is slower than the two.
        return [self.op("Sub", each, self.floats(-bias)) for each, bias in zip(products, biases, strict=True)]

    def _apply_on_fixed_steps(
        self,
        value: str,
        weights: Sequence[np.ndarray],
        biases: Sequence[np.ndarray],
        mean: np.ndarray,
        input_steps: np.ndarray,
    ) -> list[str]:
        """Nothing is measured, and the product's own kernel scales it and adds the bias."""
        one, middle = self.floats(1), self.constant(np.array(MIDDLE, dtype=np.uint8))
        value = self.op("Mul", self.op("Sub", value, self.floats(mean)), self.floats(1 / input_steps))
        rounded, results = self.op("QuantizeLinear", value, one, middle), []
        for weight, bias in zip(weights, biases, strict=True):
            levels, steps = round_rows_in_pairs(weight * input_steps)
            operands = rounded, self.constant(levels.T), one, self.floats(steps), middle, ""
            shift = self.floats(bias + weight @ mean)
            results.append(self.op("MatMulIntegerToFloat", *operands, shift, domain="com.microsoft"))
        return results

    def _multiply_per_token(
        self, value: str, weights: Sequence[np.ndarray], means: Sequence[np.ndarray], smoothing: np.ndarray
    ) -> list[_Rounded]:
        """Each token is rounded on a scale of its own, so no token's result depends on another's."""
        value, across = self.op("Mul", value, self.floats(1 / smoothing)), self.integers([1])
        highest, lowest = self.op("ReduceMax", value, across), self.op("ReduceMin", value, across)
        largest = self.op("Max", highest, self.op("Neg", lowest), self.floats(1e-12))
        token_steps = self.op("Div", largest, self.floats(LEVELS))
        smoothed = [weight * smoothing for weight in weights], [mean / smoothing for mean in means]
        return self._multiply_on_steps(value, token_steps, MIDDLE, *smoothed)

    def _multiply_activations(
        self, value: str, weights: Sequence[np.ndarray], means: Sequence[np.ndarray]
    ) -> list[_Rounded]:
        """Nearly all the levels lie above zero. That gains as much as smoothing would, for less work."""
        highest = self.op(
            "Max", self.op("ReduceMax", value, self.integers([1])), self.floats(ACTIVATION_REACH)
        )
        token_steps = self.op("Div", highest, self.floats(255 - ACTIVATION_ZERO))
        return self._multiply_on_steps(value, token_steps, ACTIVATION_ZERO, weights, means)

    def _multiply_on_steps(
        self,
        value: str,
        token_steps: str,
        zero_point: int,
        weights: Sequence[np.ndarray],
        means: Sequence[np.ndarray],
    ) -> list[_Rounded]:
        flat_steps = self.reshape(token_steps, -1)
        zero = self.constant(np.array(zero_point, dtype=np.uint8))
        zeros = self.op("Expand", zero, self.op("Shape", flat_steps))
        rounded = self.op("QuantizeLinear", value, flat_steps, zeros, axis=0)
        products = []
        for weight, mean in zip(weights, means, strict=True):
            levels, steps = round_rows_in_pairs(weight)
            operands = rounded, self.constant(levels.T), self.floats(1), self.floats(steps), zero
            product = self.op("MatMulIntegerToFloat", *operands, domain="com.microsoft")
            products.append((self.op("Mul", product, token_steps), levels @ mean * steps))
        return products

    def _multiply_per_block(self, value: str, weight: np.ndarray, mean: np.ndarray) -> _Rounded:
        padded = np.pad(weight, [(0, 0), (0, -weight.shape[1] % BLOCK)])
        levels, steps = round_rows(padded.reshape(len(weight), -1, BLOCK))
        product = self.op(
            "MatMulNBits",
            *(value, self.constant((levels.astype(np.int16) + MIDDLE).astype(np.uint8)), self.floats(steps)),
            domain="com.microsoft",
            N=weight.shape[0],
            K=weight.shape[1],
            bits=8,
            block_size=BLOCK,
            accuracy_level=4,  # Round the activations too, block by block.
        )
        return product, (levels * steps[..., None]).reshape(padded.shape)[:, : weight.shape[1]] @ mean

    def save(self, path: Path) -> None:
        """Past what one file can hold, the weights go into a second."""
        external = sum(weight.nbytes for weight in self._weights.values()) > _MOST_WEIGHT_BYTES
        write_model(path, self._model, self._graph, self._weights, external=external)


def _as_type(value: Any, kind: DTypeLike) -> np.ndarray:
    """In row order. NumPy's own cast to float16 is far slower than torch's."""
    tensor = torch.from_numpy(np.asarray(value))
    return (tensor.half() if kind == np.float16 else tensor.float()).contiguous().numpy()


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()

"""Classification heads, each in torch and as ONNX nodes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pairtrain.export.graph_builder import GraphBuilder

_INNER_WIDTH = 256
_KERNEL = 3
_INITIAL_STD = 0.3
_COSINE_SCALE = 14.0
_SAMPLE_ROWS = 512
_ROWS_A_PROTOTYPE = 32


class Head(nn.Module, ABC):
    """Pools hidden states, as texts × layers × places × width, and maps the vectors to logits linearly."""

    rate = 5.0
    """Times the learning rate, since it starts from nothing."""
    mean_pooled = False
    """Whether it gets just the top layer's mean state, in place of every layer's at the masks or [CLS]."""

    def __init__(self, labels: int, width: int) -> None:
        """`width` is that of the vectors that `pool` gives."""
        super().__init__()
        self.width = width
        self.bias = nn.Parameter(torch.zeros(labels))

    @abstractmethod
    def pool(self, states: Tensor) -> Tensor: ...

    @abstractmethod
    def write_pool(self, graph: GraphBuilder, states: str) -> str: ...

    @abstractmethod
    def linear_weights(self) -> tuple[Tensor, Tensor]:
        """The weights and the bias that turn a pooled vector into logits."""

    def sample(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Which of the shuffled `rows` to give to `centre_on` and `initialise` before the training."""
        return rows[:_SAMPLE_ROWS]

    def centre_on(self, batches: Iterable[Tensor]) -> None:
        """Fit whatever `pool` needs to the sample's states."""

    def initialise(self, vectors: Tensor, targets: Tensor) -> None:
        """Set the first weights from the sample's pooled vectors."""

    def forward(self, vectors: Tensor) -> Tensor:
        with torch.autocast(vectors.device.type, enabled=False):
            return functional.linear(vectors.float(), *self.linear_weights())


class FreshHead(Head):
    """One whose linear map is learnt from scratch."""

    def __init__(self, labels: int, width: int) -> None:
        super().__init__(labels, width)
        self.weight = nn.Parameter(torch.zeros(labels, width))

    def linear_weights(self) -> tuple[Tensor, Tensor]:
        return self.weight, self.bias


class LinearHead(FreshHead):
    """On the top layer."""

    def __init__(self, labels: int, width: int, places: int) -> None:
        super().__init__(labels, width * places)

    def pool(self, states: Tensor) -> Tensor:
        return states[:, -1].flatten(1)

    def write_pool(self, graph: GraphBuilder, states: str) -> str:
        return graph.reshape(graph.op("Gather", states, graph.integers(-1), axis=1), 0, -1)


class PrototypeHead(FreshHead):
    """Cosines of the top layer's mean state with a vector for each label.

    Those start as the labels' means, so the first steps do not undo what a sentence encoder knows.
    """

    mean_pooled = True

    def __init__(self, labels: int, width: int, places: int) -> None:
        super().__init__(labels, width)

    def pool(self, states: Tensor) -> Tensor:
        return functional.normalize(states.flatten(1).float())

    def write_pool(self, graph: GraphBuilder, states: str) -> str:
        vectors = graph.reshape(states, 0, -1)
        return graph.op("Div", vectors, graph.op("ReduceL2", vectors, graph.integers([1])))

    def linear_weights(self) -> tuple[Tensor, Tensor]:
        return _COSINE_SCALE * functional.normalize(self.weight), self.bias

    def sample(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A plain sample would miss the rare labels, whose prototypes need rows as much as any."""
        return np.unique(np.concatenate([rows[carries][:_ROWS_A_PROTOTYPE] for carries in targets[rows].T]))

    def initialise(self, vectors: Tensor, targets: Tensor) -> None:
        # A label with no rows needs some direction too.
        shown = targets | ~targets.any(dim=0)
        self.weight.copy_(functional.normalize(shown.T.float() @ vectors))


class LayersHead(FreshHead):
    """On every layer, less what all texts have in common there.

    That is most of a state. Left in, it pushes all the units one way at once, until none responds.
    """

    centre: Tensor

    def __init__(self, labels: int, width: int) -> None:
        super().__init__(labels, width)
        self.register_buffer("centre", torch.zeros(1))
        # Behind weights of 0, the inner part would hardly learn in a few hundred steps.
        nn.init.normal_(self.weight, std=_INITIAL_STD)

    def centre_on(self, batches: Iterable[Tensor]) -> None:
        self.centre = torch.cat(list(batches)).mean(dim=0)

    def _steps(self, states: Tensor) -> Tensor:
        return (states - self.centre).flatten(2)

    def _write_steps(self, graph: GraphBuilder, states: str) -> str:
        return graph.reshape(graph.op("Sub", states, graph.floats(self.centre)), 0, 0, -1)


class CnnHead(LayersHead):
    """A convolution up the layers, and each channel's highest value."""

    def __init__(self, labels: int, width: int, places: int) -> None:
        super().__init__(labels, _INNER_WIDTH)
        self.convolution = nn.Conv1d(width * places, _INNER_WIDTH, _KERNEL, padding=1)

    def pool(self, states: Tensor) -> Tensor:
        return self.convolution(self._steps(states).mT).relu().amax(dim=2)

    def write_pool(self, graph: GraphBuilder, states: str) -> str:
        weights = graph.floats(self.convolution.weight), graph.floats(self.convolution.bias)
        channels = graph.op(
            "Conv", graph.transpose(self._write_steps(graph, states), 0, 2, 1), *weights, pads=[1, 1]
        )
        return graph.op("ReduceMax", graph.op("Relu", channels), graph.integers([2]), keepdims=0)


class BiLstmHead(LayersHead):
    """Up the layers and down, and the last state of each way."""

    def __init__(self, labels: int, width: int, places: int) -> None:
        super().__init__(labels, 2 * _INNER_WIDTH)
        self.lstm = nn.LSTM(width * places, _INNER_WIDTH, batch_first=True, bidirectional=True)

    def pool(self, states: Tensor) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):  # Not every CPU has a bfloat16 LSTM.
            _, (last, _) = self.lstm(self._steps(states).float())
        return last.transpose(0, 1).flatten(1)

    def write_pool(self, graph: GraphBuilder, states: str) -> str:
        def both_ways(name: str) -> Tensor:
            ways = torch.stack([getattr(self.lstm, f"{name}_l0{way}") for way in ("", "_reverse")])
            # torch's gates are input, forget, cell, output; ONNX's are input, output, forget, cell.
            return ways.unflatten(1, (4, -1))[:, [0, 3, 1, 2]].flatten(1, 2)

        biases = torch.cat([both_ways("bias_ih"), both_ways("bias_hh")], dim=1)
        weights = map(graph.floats, (both_ways("weight_ih"), both_ways("weight_hh"), biases))
        steps = graph.transpose(self._write_steps(graph, states), 1, 0, 2)
        last = graph.op(
            "LSTM", steps, *weights, output=1, direction="bidirectional", hidden_size=_INNER_WIDTH
        )
        return graph.reshape(graph.transpose(last, 1, 0, 2), 0, -1)


FRESH_HEADS: dict[str, Callable[[int, int, int], Head]] = {
    "linear": LinearHead,
    "prototype": PrototypeHead,
    "cnn": CnnHead,
    "bilstm": BiLstmHead,
}
"""By the setting `head`. Each is made from the number of labels, the width and the number of places."""

"""The nodes by which packed candidates attend to their text and to themselves."""

from collections.abc import Sequence

import numpy as np

from pairtrain.export.graph_builder import GraphBuilder


class PackedAttention:
    """Where the packed tokens lie for attention. Gathering by head spares each layer four transposes."""

    def __init__(
        self, graph: GraphBuilder, heads: int, text_tokens: str, grid: str, asking: str, cells: str, bias: str
    ) -> None:
        """`asking` is the part of `grid` whose tokens attend, and `cells` are those of it that are read."""
        op, integers, each_head = graph.op, graph.integers, np.arange(heads)

        def by_head(tokens: str) -> str:
            """texts × heads × candidates × length: rows of a (tokens × heads) × head width matrix."""
            firsts = op("Unsqueeze", op("Mul", tokens, integers(heads)), integers([1]))
            return op("Add", firsts, integers(each_head[:, None, None]))

        text_length, length = op("Shape", text_tokens, start=1), op("Shape", grid, start=2)
        key_length = op("Sub", op("Shape", bias, start=-1), text_length)
        padding = op("Concat", integers([0] * 5), op("Sub", key_length, length), axis=0)
        cells_a_text = op("ReduceProd", op("Shape", asking, start=1))
        cells = graph.reshape(cells, -1, 1)
        blocks = op("Mul", op("Div", cells, cells_a_text), integers(heads))
        firsts = op("Mul", op("Add", blocks, integers(each_head)), cells_a_text)
        self._graph, self._bias = graph, bias
        self._queries, self._keys = by_head(asking), by_head(op("Pad", grid, padding))
        self._text_keys = graph.reshape(by_head(op("Unsqueeze", text_tokens, integers([1]))), 0, 0, -1)
        self._cells_shape = op("Concat", op("Shape", self._queries), integers([-1]), axis=0)
        self._rows_shape = op("Concat", integers([0, 0, -1]), text_length, axis=0)
        self._tokens = op("Add", firsts, op("Mod", cells, cells_a_text))
        """The way back: for each token and head, its row among the queries."""
        self._lengths = op("Concat", text_length, key_length, axis=0)
        """How many of a query's keys are the text's, and how many its own."""

    def context(self, projected: Sequence[str], text_keys: str, text_values: str, head_width: int) -> str:
        """What each token and head reads. `projected` are the tokens' queries, keys and values."""
        graph, op, reshape = self._graph, self._graph.op, self._graph.reshape
        queries, keys, values = (
            op("Gather", reshape(part, -1, head_width), places)
            for part, places in zip(projected, (self._queries, self._keys, self._keys), strict=True)
        )
        # The two types differ only after a fallback. ONNX Runtime drops a cast that changes nothing.
        text_keys, text_values = (
            op("Cast", op("Gather", reshape(part, -1, head_width), self._text_keys), to=graph.float_type)
            for part in (text_keys, text_values)
        )
        on_text = op("MatMul", reshape(queries, 0, 0, -1, head_width), graph.transpose(text_keys, 0, 1, 3, 2))
        on_itself = op("MatMul", queries, graph.transpose(keys, 0, 1, 2, 4, 3))
        scores = op("Concat", op("Reshape", on_text, self._cells_shape), on_itself, axis=-1)
        on_text, on_itself = graph.split(op("Softmax", op("Add", scores, self._bias)), self._lengths)
        from_text = op("MatMul", op("Reshape", on_text, self._rows_shape), text_values)
        context = op("Add", op("Reshape", from_text, self._cells_shape), op("MatMul", on_itself, values))
        return op("Gather", reshape(context, -1, head_width), self._tokens)

"""The cross-encoder in torch, for tuning it and for checking its exports."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelpair_rerank.packing import Candidates, pack
from labelpair_rerank.pair_format import PairFormat
from pairtrain.backbones.backbone import BertBackbone
from pairtrain.backbones.encoder import MASKED
from pairtrain.objective import ForwardPass

KeyValues = Callable[[int], Tensor]
"""Gives a layer's keys and values for a batch of texts: 2 × texts × longest length × width."""

MOST_LOGIT_CHANGE = 0.01
"""Between two forms of a model that both work in float32."""
_STORED_NAMES = {"attention_output": "merge", "intermediate": "widen", "output": "narrow"}
"""What a layer's parts are called in reranker.tuned.safetensors."""


class CrossEncoder(nn.Module, ABC):
    """A copy of a backbone whose top layers and head can be tuned."""

    def __init__(self, pair_format: PairFormat) -> None:
        super().__init__()
        self.format, self.tokens = pair_format, pair_format.text_format.tokens
        self.has_own_head = False
        """Whether it starts out scoring pairs just as a ready-made cross-encoder does."""

    @property
    @abstractmethod
    def stack(self) -> Sequence[nn.Module]:
        """Its layers, from the bottom up."""

    @abstractmethod
    def pairs(self, texts: Sequence[str], candidates: Sequence[Sequence[str]]) -> ForwardPass:
        """Ordinary pairs, in which the text and the candidate read each other."""

    def tuned_weights(self) -> dict[str, np.ndarray]:
        return {name: weight.cpu().numpy() for name, weight in self._tuned().items()}

    def set_tuned_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        for name, weight in self._tuned().items():
            weight.copy_(torch.from_numpy(weights[name]))

    def _tuned(self) -> dict[str, Tensor]:
        return {
            ".".join(_STORED_NAMES.get(part, part) for part in name.split(".")): weight.detach()
            for name, weight in self.named_parameters()
            if weight.requires_grad
        }

    def _tensors(self, arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
        device = next(self.parameters()).device
        return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


class BertCrossEncoder(CrossEncoder):
    """One of the BERT family in our own modules, which can also read packed candidates."""

    def __init__(self, backbone: BertBackbone, pair_format: PairFormat, tuned_layers: int) -> None:
        super().__init__(pair_format)
        self._frozen_layers = max(len(backbone.encoder.stack) - tuned_layers, 0)
        self.encoder = backbone.encoder.tunable_copy(tuned_layers)
        self.head = deepcopy(backbone.head).requires_grad_(True)

    @property
    def stack(self) -> Sequence[nn.Module]:
        return self.encoder.stack

    def pairs(self, texts: Sequence[str], candidates: Sequence[Sequence[str]]) -> ForwardPass:
        tensors = self._tensors(self.format.inputs(texts, candidates))
        bias = self.encoder.attention_bias(tensors["mask"])

        def pool(states: Tensor) -> Tensor:
            for layer in self.encoder.stack[self._frozen_layers :]:
                states = layer(states, bias)
            return states[:, 0]

        return ForwardPass(self.encoder(**tensors, layers=self._frozen_layers)[-1], pool, self.head)

    def packed(
        self,
        text_side: KeyValues,
        lengths: Sequence[int],
        candidates: Candidates,
        frozen: Tensor | None = None,
    ) -> ForwardPass:
        """Each candidate reads its text's keys and values, and itself. `frozen` is from `frozen_states`."""
        packed = self._tensors(pack(candidates, lengths, max(lengths), align=1))
        tuned = range(self._frozen_layers, len(self.encoder.layers))
        return ForwardPass(
            self.frozen_states(text_side, lengths, candidates) if frozen is None else frozen,
            lambda states: self._forward(states, tuned, text_side, packed)[packed["starts"]],
            self.head,
        )

    @torch.no_grad()
    def frozen_states(self, text_side: KeyValues, lengths: Sequence[int], candidates: Candidates) -> Tensor:
        """The candidates' tokens as they leave the frozen layers, which is the same in every epoch."""
        packed = self._tensors(pack(candidates, lengths, max(lengths), align=1))
        states = self.encoder.embed(packed["ids"], packed["positions"], packed["types"])
        return self._forward(states, range(self._frozen_layers), text_side, packed)

    def _forward(
        self, states: Tensor, numbers: range, text_side: KeyValues, packed: Mapping[str, Tensor]
    ) -> Tensor:
        bias = (1 - packed["seen"][:, None, :, None]) * MASKED
        for number in numbers:
            layer = self.encoder.stack[number]
            queries, keys, values = (
                functional.embedding(packed["grid"], part(states).float())
                .unflatten(-1, (layer.heads, -1))
                .movedim(3, 1)
                for part in (layer.query, layer.key, layer.value)
            )
            text_keys, text_values = text_side(number).to(keys).unflatten(-1, (layer.heads, -1)).movedim(3, 2)
            context = _attend(queries, keys, values, text_keys, text_values, bias)
            context = context.movedim(1, 3).flatten(3).flatten(0, 2).index_select(0, packed["cells"])
            if number < len(self.encoder.layers) - 1:
                states = layer.feed_forward_block(states, context)
            else:  # Only the [CLS] tokens are read from the top layer.
                starts = packed["starts"]
                top = layer.feed_forward_block(states[starts], context[starts])
                states = states.index_copy(0, starts, top)
        return states


def _attend(
    queries: Tensor, keys: Tensor, values: Tensor, text_keys: Tensor, text_values: Tensor, bias: Tensor
) -> Tensor:
    """The candidates' tensors are texts × heads × candidates × length × head width."""
    cells = queries.shape[2:4]
    # These products are so small that lower precision only slows them down.
    with torch.autocast(queries.device.type, enabled=False):
        queries = queries * queries.shape[-1] ** -0.5
        on_text = (queries.flatten(2, 3) @ text_keys.mT).unflatten(2, cells)
        shares = (torch.cat([on_text, queries @ keys.mT], dim=-1) + bias).softmax(dim=-1)
        on_text, on_itself = shares.split([text_keys.shape[2], cells[1]], dim=-1)
        return (on_text.flatten(2, 3) @ text_values).unflatten(2, cells) + on_itself @ values

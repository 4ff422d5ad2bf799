"""CBERT's idea: a masked language model replaces words while it sees the text's label.

The label is shown as words before the text, so the model needs no tuning of its own.
"""

import torch

from paircore.errors import SettingsError
from pairtrain.backbones.loading import load_language_model

_MASKED_SHARE = 0.15
_TOP_K = 10
_LABEL_TOKENS = 16
_MOST_TOKENS = 512


class Cbert:
    """Masks some of a text's tokens, and samples others in their place."""

    def __init__(self, backbone: str, device: torch.device, seed: int) -> None:
        self._language = load_language_model(backbone)
        if self._language.word_head is None:
            raise SettingsError(
                f"cbert needs a masked language model, and {backbone!r} has no such head. Give the "
                "classifier a `backbone` such as google-bert/bert-base-chinese, "
                "or take cbert out of `augment`."
            )
        self._language.model.to(device).eval()
        self._random = torch.Generator().manual_seed(seed)

    @torch.no_grad()
    def __call__(self, text: str, label: str) -> str:
        language, tokens, random = self._language, self._language.tokens, self._random
        assert language.word_head and tokens.mask is not None
        lead = [tokens.start, *tokens.encode([label], _LABEL_TOKENS)[0], tokens.end]
        ids, spans = tokens.with_spans(text, min(language.positions, _MOST_TOKENS) - len(lead) - 1)
        if not ids:
            return text
        places = torch.randperm(len(ids), generator=random)[: max(1, round(_MASKED_SHARE * len(ids)))]
        sequence = torch.tensor([*lead, *ids, tokens.end])
        sequence[len(lead) + places] = tokens.mask
        states = language.model.base_model(sequence[None].to(language.model.device)).last_hidden_state
        logits = language.word_head(states[0, len(lead) + places]).cpu()[:, : len(language.tokenizer)]
        logits[:, language.tokenizer.all_special_ids] = -torch.inf
        logits[range(len(places)), torch.tensor(ids)[places]] = -torch.inf
        best = logits.topk(_TOP_K)
        words = best.indices.gather(1, best.values.softmax(dim=1).multinomial(1, generator=random))[:, 0]
        for place, word in sorted(zip(places.tolist(), words.tolist(), strict=True), reverse=True):
            start, end = spans[place]
            text = text[:start] + tokens.decode([word]).strip().removeprefix("##") + text[end:]
        return text

"""Views in training: how each reads a text, and its features, which are worked out once."""

from collections.abc import Sequence

import numpy as np

from paircore.errors import SettingsError
from paircore.method_settings import ViewSettings
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings import EncoderSettings
from paircore.text_encoder import TextFormat
from pairgen.placeholders import fill
from pairgen.templates import default_prompt, detect_language
from pairtrain.backbone import Backbone
from recall.views import View

_SAMPLE = 200
_PADDING = 4
_FEWEST_TEXT_TOKENS = 4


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


class ViewCache:
    def __init__(self, view: View, backbone: Backbone) -> None:
        self.view, self.backbone = view, backbone
        self.known: dict[str, np.ndarray] = {}
        """By the filled template."""

    def features(self, records: Sequence[Record], progress: Progress, title: str) -> np.ndarray:
        texts = [fill(self.view.template, record) for record in records]
        if new := {text: each for text, each in zip(texts, records, strict=True) if text not in self.known}:
            with progress.step(title, len(new)) as advance:
                self.known.update(zip(new, self.view.read(list(new.values()), advance), strict=True))
        return np.stack([self.known[text] for text in texts])

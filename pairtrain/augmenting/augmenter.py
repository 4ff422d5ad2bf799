"""Which rows are copied, how often, and by which method each copy is rewritten."""

from collections.abc import Sequence

import numpy as np
import torch

from paircore.labels import tail_labels
from paircore.progress import Progress
from paircore.settings.methods import ClassifierSettings, Rows
from paircore.settings.schema import Settings
from pairgen.word_edits import WordEditor
from pairtrain.augmenting.back_translation import BackTranslator
from pairtrain.augmenting.cbert import Cbert

_MOST_COPIES = 10
"""Of one row. More would only overfit it."""
_MOST_NEW_ROWS = 20_000


def copied_rows(targets: np.ndarray, which: Rows, seed: int) -> np.ndarray:
    """The source of each new row. A label grows towards the largest, and each chosen row is copied."""
    counts = targets.sum(axis=0)
    rarest = np.where(targets, counts, counts.max()).min(axis=1)
    copies = np.clip(counts.max() // np.maximum(rarest, 1) - 1, 1, _MOST_COPIES)
    if which == "tail":
        copies *= targets[:, tail_labels(targets)].any(axis=1)
    return np.random.default_rng(seed).permutation(np.arange(len(targets)).repeat(copies))[:_MOST_NEW_ROWS]


class Augmenter:
    """Rewrites texts by the methods in a classifier's `augment`."""

    def __init__(
        self, config: ClassifierSettings, backbone: str, settings: Settings, device: torch.device
    ) -> None:
        """Loads all that it needs now, so that a wrong name fails before any long step."""
        self._methods, seed = config.augment, settings.seed
        self._editor = WordEditor(settings.profiles, config.synonyms, seed)
        self._cbert = Cbert(backbone, device, seed) if "cbert" in config.augment else None
        names, prompts = config.translators, config.translator_prompts
        self._translator = BackTranslator(names, prompts, device, seed) if names else None

    def rewrite(self, texts: Sequence[str], labels: Sequence[str], progress: Progress) -> list[str]:
        """The methods take turns. `labels` has the words for each text's labels."""
        rewritten = list(texts)
        with progress.step("Augmenting the rows", len(texts)) as advance:
            for turn, method in enumerate(self._methods):
                own = slice(turn, None, len(self._methods))
                if self._translator and method == "back-translation":
                    rewritten[own] = self._translator(texts[own], advance)
                    continue
                for row in range(len(texts))[own]:
                    if self._cbert and method == "cbert":
                        rewritten[row] = self._cbert(texts[row], labels[row])
                    else:
                        edit = self._editor.eda if method == "eda" else self._editor.swap
                        rewritten[row] = edit(texts[row])
                    advance(1)
        return rewritten

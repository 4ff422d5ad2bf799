"""The backbones of a training run and their frozen text graphs. Folds share one workbench."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from paircore.errors import SettingsError
from paircore.method_settings import ViewSettings
from paircore.model_folder import ModelFolder
from paircore.progress import Progress
from paircore.records import Record
from paircore.runtime import Device, Graph, choose_device
from paircore.settings import Precision, Settings
from paircore.text_encoder import TextEncoder, TextFormat
from pairgen.templates import default_prompt, render
from pairtrain.backbone import Backbone, load_backbone
from pairtrain.loop import training_device
from recall.views import View
from rerank.default_backbones import BACKBONES
from rerank.exporting import Targets, export_text_graphs
from rerank.storage import ENCODER_TEXT, RERANKER_TEXT, VIEW, graph_name, read_text_format, write_text_format
from rerank.stored_features import stored_features
from rerank.text_cache import TextCache
from rerank.view_cache import ViewCache, sample_texts, view_format

_SPECIAL_TOKENS_AND_PADDING = 8
_MOST_DOCUMENT_TOKENS = 256


class Reader:
    """A backbone and the way it reads a text. `cache` is set if its text side runs as a graph."""

    def __init__(self, part: str, backbone: Backbone, prompt: str, settings: Settings) -> None:
        room = (
            backbone.encoder.shape.positions - settings.rerank.candidate_tokens - _SPECIAL_TOKENS_AND_PADDING
        )
        self.part = part
        self.backbone = backbone
        self.format = TextFormat(backbone.tokens, prompt, min(settings.encoder.max_tokens, room))
        self.document_tokens = min(
            _MOST_DOCUMENT_TOKENS, room + settings.rerank.candidate_tokens - self.format.max_tokens
        )
        self.cache: TextCache | None = None
        if self.format.max_tokens < len(self.format.lead) + 4:
            raise SettingsError(
                f"No room is left for the text in {backbone.name}. Shorten `encoder.prompt`, lower "
                "`rerank.candidate_tokens` or raise `encoder.max_tokens`."
            )


class Workbench:
    def __init__(
        self,
        folder: Path,
        records: Sequence[Record],
        settings: Settings,
        device: str,
        progress: Progress,
        *,
        portable: bool,
    ) -> None:
        """A `portable` model gets graphs for both devices; any other, only for the one at hand."""
        self.folder = folder
        self.device: Device = choose_device(device)
        self.training_device = training_device(device)
        self.precision: Precision = settings.export.gpu if self.device == "cuda" else settings.export.cpu
        others: dict[Precision, Device] = {settings.export.cpu: "cpu", settings.export.gpu: self.device}
        self._exports = (others if portable else {}) | {self.precision: self.device}
        self.encoder: Reader | None = None
        self.reranker: Reader | None = None
        self._backbones: dict[str, Backbone] = {}
        with progress.step("Loading the backbone"):
            self.settings = self._load(records, settings)
        packed = self.reranker if self.settings.rerank.layout == "packed" else None
        for reader in _distinct(self.encoder, packed):
            with progress.step("Exporting the encoder"):
                self._export(reader, [render(record) for record in records], with_memory=reader is packed)
        self.views: list[ViewCache] = []
        for number, view in enumerate(settings.views, 1):
            with progress.step(f"Exporting view {number}"):
                self.views.append(self._view(f"{VIEW}-{number}", view, records))

    @property
    def precisions(self) -> list[Precision]:
        return list(self._exports)

    def backbone(self, name: str | None) -> Backbone:
        """By default the encoder's."""
        name = name or str(self.settings.encoder.backbone)
        if name not in self._backbones:
            self._backbones[name] = load_backbone(name)
        return self._backbones[name]

    def targets(self, folder: Path, part: str) -> Targets:
        return [(folder / graph_name(part, each), each, device) for each, device in self._exports.items()]

    def features(
        self, records: Sequence[Record], progress: Progress, remembered: int | None = None
    ) -> np.ndarray | None:
        """The reranker may go on to read the first `remembered` records, which by default is all."""
        if self.encoder is None or self.encoder.cache is None:
            return None
        texts = [render(record) for record in records]
        first, others = texts[:remembered], texts[len(texts) if remembered is None else remembered :]
        with progress.step("Reading the texts", len(records)) as advance:
            parts = [(first, True), (others, False)]
            own = np.concatenate(
                [self.encoder.cache.features(some, advance, remember=keep) for some, keep in parts if some]
            )
        views = [
            view.features(records, progress, f"Reading the texts, view {number}")
            for number, view in enumerate(self.views, 1)
        ]
        return np.hstack([own, *views]) if views else own

    def adopt_features(self, earlier: ModelFolder) -> bool:
        """Whether that model read its texts as this one does, so that they need not be read again."""
        if not (self.encoder and self.encoder.cache and (known := stored_features(earlier))):
            return False
        ours, theirs = self.encoder.format, read_text_format(earlier, ENCODER_TEXT)
        same_format = (ours.prompt, ours.max_tokens) == (theirs.prompt, theirs.max_tokens)
        return same_format and self.encoder.cache.adopt(known)

    def share_features(self, shelf: dict[object, dict[str, np.ndarray]]) -> None:
        """With the other benches of one run whose encoder reads texts in the same way."""
        if (reader := self.encoder) and reader.cache:
            way = reader.backbone.name, reader.format.prompt, reader.format.max_tokens, self.precision
            reader.cache.known = shelf.setdefault(way, reader.cache.known)
        for cache in self.views:
            own = {name: value for name, value in cache.view.entry.items() if name != "part"}
            cache.known = shelf.setdefault((cache.backbone, *own.values(), self.precision), cache.known)

    def copy_into(self, model: Path) -> None:
        for reader in _distinct(self.encoder, self.reranker):
            write_text_format(model, reader.part, reader.format)
            for path, _, _ in self.targets(self.folder, reader.part) if reader.cache else ():
                shutil.copyfile(path, model / path.name)
        for view in (cache.view for cache in self.views if cache.view.part != ENCODER_TEXT):
            write_text_format(model, view.part, view.encoder.format)
            for path, _, _ in self.targets(self.folder, view.part):
                shutil.copyfile(path, model / path.name)

    def _load(self, records: Sequence[Record], settings: Settings) -> Settings:
        """Returns the settings with the choices that were made here."""
        language = settings.language or "other"
        encoder, rerank = settings.encoder, settings.rerank
        torch.manual_seed(settings.seed)  # A checkpoint may lack the head.
        if encoder.enabled:
            backbone = self.backbone(encoder.backbone or BACKBONES[language].recall)
            prompt = encoder.prompt
            if prompt is None:
                prompt = default_prompt(records, language) if backbone.fills_masks else ""
            self.encoder = Reader(ENCODER_TEXT, backbone, prompt, settings)
            encoder = encoder.model_copy(update={"backbone": backbone.name, "prompt": prompt})
        if rerank.enabled:
            name = rerank.backbone or settings.encoder.backbone or BACKBONES[language].reranker
            shared = self.encoder if self.encoder and self.encoder.backbone.name == name else None
            backbone = self.backbone(name)
            layout = rerank.layout or ("packed" if backbone.can_be_split else "pairs")
            if layout == "packed" and not backbone.can_be_split:
                raise SettingsError(
                    f'{name} has relative positions and can\'t be packed. Set `rerank.layout = "pairs"`.'
                )
            self.reranker = (
                shared if shared and layout == "packed" else Reader(RERANKER_TEXT, backbone, "", settings)
            )
            rerank = rerank.model_copy(update={"backbone": name, "layout": layout})
        return settings.model_copy(update={"encoder": encoder, "rerank": rerank})

    def _view(self, part: str, view: ViewSettings, records: Sequence[Record]) -> ViewCache:
        assert self.encoder and self.encoder.cache
        backbone = self.backbone(view.backbone)
        text_format = view_format(view, backbone, self.settings.encoder, records)
        if backbone is self.encoder.backbone and text_format.prompt == self.encoder.format.prompt:
            part, graph = ENCODER_TEXT, self.encoder.cache.encoder.graph
        else:
            targets, texts = self.targets(self.folder, part), sample_texts(view, records)
            export_text_graphs(targets, backbone.encoder, text_format, texts, with_memory=False)
            graph = Graph(self.folder / graph_name(part, self.precision), self.device, bulk=True)
        return ViewCache(
            View(part, view.template, view.windows, TextEncoder(text_format, graph)), backbone.name
        )

    def _export(self, reader: Reader, texts: Sequence[str], *, with_memory: bool) -> None:
        targets = self.targets(self.folder, reader.part)
        export_text_graphs(targets, reader.backbone.encoder, reader.format, texts, with_memory=with_memory)
        graph = Graph(
            self.folder / graph_name(reader.part, self.precision), self.device, bulk=reader is self.encoder
        )
        reader.cache = TextCache(TextEncoder(reader.format, graph), self.folder / f"{reader.part}.spill")


def _distinct(*readers: Reader | None) -> list[Reader]:
    return [reader for reader in dict.fromkeys(readers) if reader]

"""Loading a cascade from a model folder."""

from dataclasses import replace
from typing import Any

from labelpair_recall.features.views import View
from labelpair_recall.scorers.encoder import EncoderScorer
from labelpair_recall.storage import check_versions, read_recall
from labelpair_rerank.candidates import CandidateTexts, Example
from labelpair_rerank.fusion import RerankFusion
from labelpair_rerank.reranker import PackedReranker, PairReranker, Reranker
from paircascade.cascade import Cascade, RerankStage
from paircascade.gates import fit_gates
from paircascade.storage.save import (
    HELD_OUT,
    RERANKER_VERSION,
    read_labels,
    read_training_rows,
)
from paircore.errors import SettingsError
from paircore.labels import LabelSet
from paircore.onnx.runtime import Device, Graph, choose_device
from paircore.onnx.text_encoder import TextEncoder
from paircore.settings.schema import Precision
from paircore.store.graphs import ENCODER_TEXT, PRECISIONS, RERANKER, graph_name, read_text_format
from paircore.store.model_folder import ModelFolder


def load_cascade(
    folder: ModelFolder,
    device: str = "auto",
    precision: Precision | None = None,
    *,
    bulk: bool = False,
    max_loss: float | None = None,
) -> Cascade:
    """`precision` picks one of the folder's exports; otherwise the device does.

    `bulk` trades one text's latency for the rate on many. `max_loss` sets the gates anew.
    """
    if max_loss is not None and not 0 <= max_loss <= 1:
        raise SettingsError(f"The most loss can't be {max_loss}. Give a share from 0 to 1, such as 0.005.")
    cascade = _Loader(folder, device, precision, bulk).cascade()
    if max_loss is None:
        return cascade
    look = cascade.rerank_stage
    rerank_fusion = look.rerank_fusion if look else None
    targets = cascade.labels.targets(read_training_rows(folder))
    gates = fit_gates(
        folder.arrays(HELD_OUT), targets, cascade.recall, rerank_fusion, max_loss, early_exit=True
    )
    look = look and replace(
        look, rerank_fusion=replace(look.rerank_fusion, rerank_margin=gates.rerank_margin)
    )
    return replace(cascade, exit_margin=gates.exit_margin, rerank_stage=look)


def load_encoders(folder: ModelFolder, device: str) -> tuple[TextEncoder, list[View]]:
    """Recall's encoder and views, for many texts at once."""
    loader = _Loader(folder, device, None, bulk=True)
    return loader.text_encoder(ENCODER_TEXT), loader.views()


class _Loader:
    def __init__(self, folder: ModelFolder, device: str, precision: Precision | None, bulk: bool) -> None:
        self.folder = folder
        self.reranker = folder.manifest["reranker"]
        self.kinds = [scorer["type"] for scorer in folder.manifest["scorers"]]
        check_versions(folder)
        if self.reranker and (
            self.reranker["type"] not in ("packed", "pairs") or self.reranker["version"] > RERANKER_VERSION
        ):
            raise folder.too_new(f"the reranker {self.reranker['type']}, version {self.reranker['version']}")
        has_graphs = self.reranker or EncoderScorer.kind in self.kinds
        self.device: Device = choose_device(device) if has_graphs or device != "auto" else "cpu"
        # The lanes are the encoder's.
        self.bulk = bulk and EncoderScorer.kind in self.kinds
        exports = folder.manifest["settings"]["export"]
        wanted = exports["gpu" if self.device == "cuda" else "cpu"]
        self._actual: dict[Precision, dict[str, Precision]] = folder.manifest.get(PRECISIONS) or {wanted: {}}
        # Where no graph for this device passed its check, the other device's serve.
        self.precision: Precision = precision or (
            wanted if wanted in self._actual else next(iter(self._actual))
        )
        self._text_encoders: dict[str, TextEncoder] = {}

    def cascade(self) -> Cascade:
        labels = read_labels(self.folder, profiled=True)
        encoder = self.text_encoder(ENCODER_TEXT) if EncoderScorer.kind in self.kinds else None
        rerank_stage = self.rerank_stage(labels) if self.reranker else None
        recall, exit_margin = read_recall(self.folder, self.view)
        return Cascade(labels, recall, encoder, rerank_stage, exit_margin, views=self.views())

    def views(self) -> list[View]:
        return [self.view(entry) for entry in self.folder.manifest.get("views", ())]

    def view(self, entry: dict[str, Any]) -> View:
        shared = self.text_encoder(entry["part"])
        text_format = replace(shared.format, prompt=entry["prompt"], max_tokens=entry["max_tokens"])
        return View(
            entry["part"], entry["template"], entry["windows"], TextEncoder(text_format, shared.graph)
        )

    def rerank_stage(self, labels: LabelSet) -> RerankStage:
        values = self.folder.json(f"{RERANKER}.json")
        reranker: Reranker
        if self.reranker["type"] == "pairs":
            reranker = PairReranker(
                read_text_format(self.folder, values["text"]),
                self.graph(RERANKER),
                values["candidate_tokens"],
            )
        else:
            text_encoder = self.text_encoder(values["text"])
            reranker = PackedReranker(text_encoder, self.graph(RERANKER), values["candidate_tokens"])
        examples = [Example(**each) for each in values["examples"]]
        return RerankStage(
            reranker,
            CandidateTexts(labels, examples),
            RerankFusion.restore(values["verdict"]),
            values["document_tokens"],
        )

    def text_encoder(self, part: str) -> TextEncoder:
        if part not in self._text_encoders:
            self._text_encoders[part] = TextEncoder(read_text_format(self.folder, part), self.graph(part))
        return self._text_encoders[part]

    def graph(self, part: str) -> Graph:
        name = graph_name(part, self.precision, self._actual.get(self.precision, {}).get(part))
        return Graph(self.folder.file(name), self.device, bulk=self.bulk)

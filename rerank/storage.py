"""Writing a cascade's parts into a model folder, and loading them again."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from paircore.errors import SettingsError
from paircore.labels import Label, LabelSet
from paircore.model_folder import ModelFolder, with_tuples, write_arrays, write_json
from paircore.records import Record
from paircore.runtime import Device, Graph, choose_device
from paircore.settings import Precision, RerankSettings
from paircore.text_encoder import TextEncoder, TextFormat
from paircore.tokens import Tokens
from recall.choosing import Shortlist
from recall.classifier import ClassifierScorer
from recall.encoder import EncoderScorer
from recall.fusion import Fusion
from recall.lexical import LexicalScorer
from recall.model import Recall
from recall.scorer import Scorer, State
from recall.student import Student
from recall.views import View
from rerank.candidate_texts import CandidateTexts
from rerank.cascade import Cascade, SecondLook
from rerank.examples import Example
from rerank.gates import fit_gates
from rerank.reranker import PackedReranker, PairReranker, Reranker
from rerank.verdict import Verdict

ENCODER_TEXT = "text"
RERANKER_TEXT = "reranker-text"
RERANKER = "reranker"
RERANKER_VERSION = 1
VIEW = "view"
CLASSIFIER = ClassifierScorer.kind
HELD_OUT = "held-out.safetensors"
HEADINGS = "headings.json"
PRECISIONS = "precisions"
"""The manifest's key for what each part's graph really is, under each precision that the settings ask for."""

_STUDENT = "student"
_SCORERS: dict[str, type[LexicalScorer | EncoderScorer | Student]] = {
    each.kind: each for each in (LexicalScorer, EncoderScorer, Student)
}
_VERSIONS = {kind: each.version for kind, each in _SCORERS.items()} | {CLASSIFIER: ClassifierScorer.version}


def graph_name(part: str, requested: Precision, actual: Precision | None = None) -> str:
    """A fallback names both, since a float32 reranker differs with the text graph that it reads."""
    return (
        f"{part}.{requested}.onnx" if actual in (None, requested) else f"{part}.{actual}-for-{requested}.onnx"
    )


def write_rows(folder: Path, given: LabelSet, profiled: LabelSet, records: Sequence[Record]) -> None:
    """What the user said about the labels is kept apart from what was learnt, which can be learnt again."""
    write_json(folder / "labels.json", [asdict(label) for label in given])
    write_json(folder / "profiles.json", [asdict(label) for label in profiled])
    if given.headings:
        write_json(folder / HEADINGS, [asdict(label) for label in given.headings])
    write_records(folder / "rows.jsonl", records)


def write_records(path: Path, records: Sequence[Record]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(asdict(record), ensure_ascii=False) + "\n" for record in records)


def read_labels(folder: ModelFolder, *, profiled: bool = False) -> LabelSet:
    """As the user gave them or, if `profiled`, with the keywords and examples that were learnt."""

    def read(name: str) -> list[Label]:
        return [Label(**with_tuples(values)) for values in folder.json(name)]

    headings = read(HEADINGS) if HEADINGS in folder.names else []
    return LabelSet(read("profiles.json" if profiled else "labels.json"), headings)


def read_training_rows(folder: ModelFolder) -> list[Record]:
    rows = map(json.loads, folder.content("rows.jsonl").splitlines())
    return [Record(**row | {"labels": tuple(row["labels"])}) for row in rows]


def write_recall(folder: Path, recall: Recall, exit_margin: float | None) -> dict[str, Any]:
    """Returns the manifest's entries."""

    def write(name: str, scorer: Scorer) -> dict[str, Any]:
        values, arrays = scorer.state()
        if scorer.kind == CLASSIFIER:  # Its weights are in its graph.
            return {"type": scorer.kind, "version": scorer.version, **values}
        write_json(folder / f"{name}.json", values)
        write_arrays(folder / f"{name}.safetensors", arrays)
        return {"type": scorer.kind, "version": scorer.version}

    parts = {name: asdict(getattr(recall, name)) for name in ("fusion", "lexical_fusion", "shortlist")}
    write_json(folder / "recall.json", {**parts, "threshold": recall.threshold, "exit_margin": exit_margin})
    return {
        "scorers": [write(scorer.kind, scorer) for scorer in recall.scorers],
        _STUDENT: recall.student and write(_STUDENT, recall.student),
    }


def write_text_format(folder: Path, part: str, text_format: TextFormat) -> None:
    (folder / f"{part}.tokenizer.json").write_text(text_format.tokens.definition, encoding="utf-8")
    values = {
        "special": text_format.tokens.special,
        "prompt": text_format.prompt,
        "max_tokens": text_format.max_tokens,
    }
    write_json(folder / f"{part}.json", values)


def read_text_format(folder: ModelFolder, part: str) -> TextFormat:
    values = folder.json(f"{part}.json")
    definition = folder.file(f"{part}.tokenizer.json").read_text(encoding="utf-8")
    return TextFormat(Tokens(definition, **values["special"]), values["prompt"], values["max_tokens"])


def write_second_look(
    folder: Path,
    settings: RerankSettings,
    text_part: str,
    document_tokens: int,
    texts: CandidateTexts,
    verdict: Verdict,
) -> dict[str, Any]:
    """Returns the manifest's entry for the reranker."""
    values = {
        "text": text_part,
        "candidate_tokens": settings.candidate_tokens,
        "document_tokens": document_tokens,
        "verdict": asdict(verdict),
    }
    write_json(folder / f"{RERANKER}.json", values | {"examples": [asdict(each) for each in texts.examples]})
    return {"type": settings.layout, "version": RERANKER_VERSION}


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
    look = cascade.second_look
    verdict = look.verdict if look else None
    targets = cascade.labels.targets(read_training_rows(folder))
    gates = fit_gates(folder.arrays(HELD_OUT), targets, cascade.recall, verdict, max_loss, early_exit=True)
    look = look and replace(look, verdict=replace(look.verdict, reach=gates.reach))
    return replace(cascade, exit_margin=gates.exit_margin, second_look=look)


def load_encoders(folder: ModelFolder, device: str) -> tuple[TextEncoder, list[View]]:
    """Recall's encoder and views, for many texts at once."""
    loader = _Loader(folder, device, None, bulk=True)
    return loader.text_encoder(ENCODER_TEXT), loader.views()


def read_verdict(values: dict[str, Any]) -> Verdict:
    fusions: dict[str, Any] = {name: Fusion(**values[name]) for name in ("fusion", "match")}
    return Verdict(**values | fusions)


class _Loader:
    def __init__(self, folder: ModelFolder, device: str, precision: Precision | None, bulk: bool) -> None:
        self.folder = folder
        self.reranker = folder.manifest["reranker"]
        self.kinds = [scorer["type"] for scorer in folder.manifest["scorers"]]
        for scorer in filter(None, [*folder.manifest["scorers"], folder.manifest[_STUDENT]]):
            if scorer["version"] > _VERSIONS.get(scorer["type"], -1):
                raise folder.too_new(f"the scorer {scorer['type']}, version {scorer['version']}")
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
        second_look, values = (
            self.second_look(labels) if self.reranker else None,
            self.folder.json("recall.json"),
        )
        recall = self.recall(values)
        return Cascade(labels, recall, encoder, second_look, values["exit_margin"], views=self.views())

    def views(self) -> list[View]:
        return [self.view(entry) for entry in self.folder.manifest.get("views", ())]

    def view(self, entry: dict[str, Any]) -> View:
        shared = self.text_encoder(entry["part"])
        text_format = replace(shared.format, prompt=entry["prompt"], max_tokens=entry["max_tokens"])
        return View(
            entry["part"], entry["template"], entry["windows"], TextEncoder(text_format, shared.graph)
        )

    def recall(self, values: dict[str, Any]) -> Recall:
        def state(name: str) -> State:
            return self.folder.json(f"{name}.json"), self.folder.arrays(f"{name}.safetensors")

        def scorer(entry: dict[str, Any]) -> Scorer:
            if entry["type"] == CLASSIFIER:
                view = self.view(entry["view"])
                return ClassifierScorer(view, entry["folds"], entry["multi_label"], entry["untaught"])
            return _SCORERS[entry["type"]].restore(*state(entry["type"]))

        student = self.folder.manifest[_STUDENT]
        return Recall(
            list(map(scorer, self.folder.manifest["scorers"])),
            Fusion(**values["fusion"]),
            Fusion(**values["lexical_fusion"]),
            Shortlist(**values["shortlist"]),
            values["threshold"],
            _SCORERS[student["type"]].restore(*state(_STUDENT)) if student else None,
        )

    def second_look(self, labels: LabelSet) -> SecondLook:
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
        return SecondLook(
            reranker,
            CandidateTexts(labels, examples),
            read_verdict(values["verdict"]),
            values["document_tokens"],
        )

    def text_encoder(self, part: str) -> TextEncoder:
        if part not in self._text_encoders:
            self._text_encoders[part] = TextEncoder(read_text_format(self.folder, part), self.graph(part))
        return self._text_encoders[part]

    def graph(self, part: str) -> Graph:
        name = graph_name(part, self.precision, self._actual.get(self.precision, {}).get(part))
        return Graph(self.folder.file(name), self.device, bulk=self.bulk)

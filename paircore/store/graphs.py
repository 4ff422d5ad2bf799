"""The graphs of a model folder, and how each reads a text."""

from pathlib import Path
from typing import Final

from paircore.onnx.text_encoder import TextFormat
from paircore.onnx.tokens import Tokens
from paircore.settings.schema import Precision
from paircore.store.model_folder import ModelFolder, write_json

ENCODER_TEXT = "text"
RERANKER_TEXT = "reranker-text"
RERANKER = "reranker"
VIEW = "view"
PRECISIONS: Final = "precisions"
"""The manifest's key for what each part's graph really is, under each precision that the settings ask for."""


def graph_name(part: str, requested: Precision, actual: Precision | None = None) -> str:
    """A fallback names both, since a float32 reranker differs with the text graph that it reads."""
    return (
        f"{part}.{requested}.onnx" if actual in (None, requested) else f"{part}.{actual}-for-{requested}.onnx"
    )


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

"""What decides a row's result, beside the model and the row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from paircore.model_folder import ModelFolder
from paircore.records import Record
from paircore.runtime import DeviceChoice, choose_device
from rerank.cascade import Cascade, RerankMode, Scores
from rerank.storage import load_cascade


@dataclass(frozen=True)
class Scoring:
    """It is recorded with a job and sent to Ray's workers. Each field is a JSON value named as its option."""

    rerank: RerankMode = "auto"
    device: DeviceChoice = "auto"
    max_loss: float | None = None

    def settled(self, folder: ModelFolder, has_gpu: bool | None = None) -> "Scoring":
        """With the device that `auto` means: on this machine, or on others that do or don't have a GPU."""
        if self.device != "auto":
            return self
        if not has_encoder(folder) or has_gpu is False:
            return replace(self, device="cpu")
        return replace(self, device="cuda" if has_gpu else choose_device("auto"))

    def load(self, folder: ModelFolder) -> Cascade:
        cascade = load_cascade(folder, self.device, bulk=True, max_loss=self.max_loss)
        cascade.check_mode(self.rerank)
        return cascade

    def score(self, cascade: Cascade, records: Sequence[Record], advance: Callable[[int], None]) -> Scores:
        return cascade.score(records, self.rerank, advance)


def has_encoder(folder: ModelFolder) -> bool:
    return any(name.endswith(".onnx") for name in folder.names)

"""What decides a row's result, beside the model and the row."""

from dataclasses import dataclass, replace

from paircore.model_folder import ModelFolder
from paircore.runtime import DeviceChoice, choose_device
from rerank.cascade import RerankMode


@dataclass(frozen=True)
class Scoring:
    """It is recorded with a job and sent to Ray's workers. Each field is a JSON value named as its option."""

    rerank: RerankMode = "auto"
    device: DeviceChoice = "auto"
    max_loss: float | None = None
    precision: float | None = None
    report: bool = False
    """The parts then keep each row's whole prediction too."""

    def settled(self, folder: ModelFolder, has_gpu: bool | None = None) -> "Scoring":
        """With the device that `auto` means: on this machine, or on others that do or don't have a GPU."""
        if self.device != "auto":
            return self
        if not has_encoder(folder) or has_gpu is False:
            return replace(self, device="cpu")
        return replace(self, device="cuda" if has_gpu else choose_device("auto"))


def has_encoder(folder: ModelFolder) -> bool:
    return any(name.endswith(".onnx") for name in folder.names)

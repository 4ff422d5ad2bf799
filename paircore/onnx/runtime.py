"""ONNX Runtime: choosing a device and running a graph on it."""

import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import numpy as np

from paircore.errors import ModelError, SettingsError, SetupError
from paircore.extras import install_command
from paircore.onnx.shapes import Shapes
from paircore.threads import MAX_THREADS, cores

Device = Literal["cpu", "cuda"]
DeviceChoice = Literal["auto", "cpu", "cuda"]

# A CPU is quickest while a batch fits its cache; a GPU needs far more to keep it busy.
_SHAPES = {"cpu": Shapes(batch_tokens=512), "cuda": Shapes(batch_tokens=16_384, fixed=True)}
_GPU_THREADS = 3
"""While one thread's batch is on the device, the others prepare theirs."""
_CUDA = "CUDAExecutionProvider"
_CPU = "CPUExecutionProvider"
# Two one-node graphs for probing the machine, as bytes because predicting does not need the onnx package.
_MULTIPLY_INTEGERS = bytes.fromhex(
    "080a3a3e0a180a01610a0162120179220d4d61744d756c496e74656765721201705a090a016112040a02"
    "08025a090a016212040a02080362090a017912040a02080642040a001014"
)
_COPY_A_FLOAT = bytes.fromhex(
    "080a3a370a100a017812017922084964656e746974791201705a0f0a0178120a0a08080112040a020801"
    "620f0a0179120a0a08080112040a02080142040a001014"
)


def _installed(distribution: str) -> bool:
    return next(iter(metadata.distributions(name=distribution)), None) is not None


@cache
def onnx_runtime() -> Any:
    if _installed("onnxruntime") and _installed("onnxruntime-gpu"):
        raise SetupError(
            "Both onnxruntime and onnxruntime-gpu are installed, and they overwrite each other. Run: "
            f"pip uninstall -y onnxruntime onnxruntime-gpu && {install_command('gpu')} (or the cpu extra)."
        )
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError as error:
        raise SetupError(
            f"This needs ONNX Runtime. Run: {install_command('cpu')}\n"
            f"Or, with an NVIDIA GPU: {install_command('gpu')}"
        ) from error
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)
    return onnxruntime


@cache
def _cuda_works() -> bool:
    runtime = onnx_runtime()
    if _CUDA not in runtime.get_available_providers():
        return False
    with redirect_stdout(sys.stderr):  # It prints what it fails to load, and stdout is for results.
        runtime.preload_dlls()
    try:
        # Without a usable GPU the provider is still listed; only a session tells the truth.
        session = runtime.InferenceSession(_COPY_A_FLOAT, providers=[_CUDA], enable_fallback=False)
        session.run(None, {"x": np.ones(1, dtype=np.float32)})
    except Exception:  # ONNX Runtime's errors share no narrower base.
        return False
    return bool(session.get_providers()[0] == _CUDA)


@cache
def _int8_overflows() -> bool:
    """Our weights are rounded so that neighbours can't saturate a sum. A kernel might pair them otherwise."""
    session = onnx_runtime().InferenceSession(_MULTIPLY_INTEGERS, providers=[_CPU])
    weights = np.tile(np.array([[127, 1], [1, 127]], dtype=np.int8), (32, 32))
    (sums,) = session.run(None, {"a": np.full((8, 64), 255, dtype=np.uint8), "b": weights})
    return bool((sums != 32 * 255 * 128).any())


def choose_device(choice: str) -> Device:
    if choice not in ("auto", "cpu", "cuda"):
        raise SettingsError(f"Unknown device {choice!r}. Use auto, cpu or cuda.")
    if choice != "cpu" and _cuda_works():
        return "cuda"
    if choice == "cuda":
        raise SetupError(
            "The device is cuda, but ONNX Runtime finds no usable GPU. Use --device cpu, or check the driver "
            f"with nvidia-smi and run: pip uninstall -y onnxruntime && {install_command('gpu')}"
        )
    return "cpu"


class Graph:
    """One loaded graph. Its results are ONNX Runtime values that can feed another graph where they lie."""

    def __init__(self, path: Path, device: Device, *, bulk: bool = False) -> None:
        """A `bulk` graph expects `threads` runs at once. Any other gives all the cores to one run."""
        self.device = device
        self.threads = min(cores(), MAX_THREADS if device == "cpu" else _GPU_THREADS) if bulk else 1
        self.shapes = _SHAPES[device]
        runtime = onnx_runtime()
        options = runtime.SessionOptions()
        if bulk and device == "cpu":
            options.intra_op_num_threads = cores() - self.threads + 1
        # Our graphs take turns; a pool that kept spinning after its run would take cores from the next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if _int8_overflows():
            options.add_session_config_entry("session.x64quantprecision", "1")
        # Every batch has its own shape, so a plan made for one is of no use to the next.
        options.enable_mem_pattern = False
        # TF32 would round float32 graphs to ten bits.
        providers = [(_CUDA, {"use_tf32": 0}), _CPU] if device == "cuda" else [_CPU]
        try:
            self._session = runtime.InferenceSession(path, options, providers, enable_fallback=False)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ModelError(f"ONNX Runtime can't load {path}: {error}\nTry upgrading it.") from error
        if device == "cuda" and self._session.get_providers()[0] != _CUDA:
            raise SetupError(f"{path.name} could not be placed on the GPU. Free it, or use --device cpu.")
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]

    def run(self, inputs: Mapping[str, Any], fetch: str) -> tuple[np.ndarray, dict[str, Any]]:
        """The output `fetch` as an array, and the other outputs, which stay on the device."""
        binding = self._session.io_binding()
        for name, value in inputs.items():
            if isinstance(value, np.ndarray):
                binding.bind_cpu_input(name, np.ascontiguousarray(value))
            else:
                binding.bind_ortvalue_input(name, value)
        for name in self.outputs:
            binding.bind_output(name, "cpu" if name == fetch else self.device)
        try:
            self._session.run_with_iobinding(binding)
        except RuntimeError as error:
            raise SetupError(
                f"ONNX Runtime failed on {self.device}: {error}\nCheck its free memory."
            ) from error
        results = dict(zip(self.outputs, binding.get_outputs(), strict=True))
        fetched = results.pop(fetch).numpy().copy()
        if not np.isfinite(fetched).all():
            raise ModelError(
                'The model overflowed. Use --device cpu, or train it with `export.gpu = "float32"`.'
            )
        return fetched, results

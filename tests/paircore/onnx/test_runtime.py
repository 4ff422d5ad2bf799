import os
import sys

import pytest

from paircore.errors import SetupError
from paircore.onnx import runtime


@pytest.fixture
def unprobed():
    runtime.onnx_runtime.cache_clear()
    runtime._cuda_problem.cache_clear()
    runtime._explain_fallback.cache_clear()
    yield
    runtime.onnx_runtime.cache_clear()
    runtime._cuda_problem.cache_clear()
    runtime._explain_fallback.cache_clear()


def test_a_listed_gpu_that_falls_back_to_the_cpu_is_an_error(monkeypatch, unprobed):
    onnxruntime = runtime.onnx_runtime()
    real_session = onnxruntime.InferenceSession
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
    )
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(
        onnxruntime,
        "InferenceSession",
        lambda graph, **_: real_session(graph, providers=["CPUExecutionProvider"]),
    )
    assert runtime.choose_device("auto") == "cpu"
    with pytest.raises(SetupError, match="no usable GPU"):
        runtime.choose_device("cuda")


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_library_that_fails_to_load_leaves_stdout_to_the_results(monkeypatch, unprobed, capsys):
    onnxruntime = runtime.onnx_runtime()
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load cudnn64_9.dll"))
    runtime.choose_device("auto")
    out, err = capsys.readouterr()
    assert (out, "Failed to load" in err) == ("", True)


def test_auto_says_once_why_a_gpu_build_runs_on_the_cpu(monkeypatch, unprobed, capsys):
    def refuse(*_, **__):
        raise RuntimeError("cuda_call.cc:129 void CudaCall(int) CUDA failure 35: the driver is old ; GPU=-1")

    onnxruntime = runtime.onnx_runtime()
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", refuse)
    assert (runtime.choose_device("cpu"), *capsys.readouterr()) == ("cpu", "", "")
    assert [runtime.choose_device("auto") for _ in range(2)] == ["cpu", "cpu"]
    out, err = capsys.readouterr()
    assert (out, err.count("no usable GPU: CUDA failure 35: the driver is old. Check")) == ("", 1)
    with pytest.raises(SetupError, match="the driver is old"):
        runtime.choose_device("cuda")


def test_the_cpu_build_runs_on_the_cpu_without_a_word(monkeypatch, unprobed, capsys):
    monkeypatch.setattr(runtime.onnx_runtime(), "get_available_providers", lambda: ["CPUExecutionProvider"])
    assert (runtime.choose_device("auto"), *capsys.readouterr()) == ("cpu", "", "")
    with pytest.raises(SetupError, match=r"CPU build is installed.*\[gpu\]"):
        runtime.choose_device("cuda")


def test_two_builds_of_onnx_runtime_are_refused(monkeypatch, unprobed):
    monkeypatch.setattr(runtime, "_installed", lambda _: True)
    with pytest.raises(SetupError, match="pip uninstall -y onnxruntime onnxruntime-gpu"):
        runtime.onnx_runtime()


def test_a_missing_onnx_runtime_gives_the_install_command(monkeypatch, unprobed):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SetupError, match=r"pip install .*\[cpu\]"):
        runtime.onnx_runtime()


def test_telemetry_is_off(monkeypatch, unprobed):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    runtime.onnx_runtime()
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"

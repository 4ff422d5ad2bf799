import json

import pytest

from benchmarks.gpu import host_feed, model, suite
from benchmarks.gpu.inputs import Workspace

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(suite, "_SECONDS", 3600)
    monkeypatch.setattr(suite, "PARTS", {name: (part, 900) for name, (part, _) in suite.PARTS.items()})


def results(work):
    return json.loads((work / "results.json").read_bytes())


def test_every_part_runs_on_the_cpu_at_a_tiny_size(tmp_path, monkeypatch):
    suite.main(["--tiny", "--work", str(tmp_path)])
    found, shares = results(tmp_path), {"ngrams": 0.25, "title": 0.55, "abstract": 0.2, "reranked": 0.1}
    assert {stage: found["model"]["shares"][stage] for stage in shares} == pytest.approx(shares, abs=0.01)
    assert found["batch"]["rows"] == 300
    loads = [found["server"][f"{route}, {n} clients"] for route in ("rerank", "classify") for n in (1, 8, 64)]
    assert all(list(each["statuses"]) == ["200"] and each["p99_ms"] >= each["p50_ms"] for each in loads)
    nodes = found["placement"]["text.float16.onnx"]
    assert (nodes["on_the_gpu"], len(nodes["on_the_cpu"]["Range"])) == ({}, 2)
    assert 0 < found["parity"]["int8_on_the_cpu"]["median_difference"] < 0.01
    assert found["baselines"]["batch"]["rows_a_second"] > 0

    monkeypatch.setattr(host_feed, "_outputs", lambda whole=host_feed._outputs: whole()[:, : 3 * 32])
    workspace = Workspace(tmp_path, "cuda")
    with host_feed.stand_in_device():
        model.set_gates(workspace)
    fed = host_feed._measure(workspace)["shares"]
    assert fed == pytest.approx({"lexical": 0.25, "recall": 0.65, "rerank": 0.1}, abs=0.01)


def test_a_part_that_fails_or_hangs_costs_only_its_own_figures(tmp_path):
    suite.PARTS["inputs"] = (None, 0.01)
    with pytest.raises(SystemExit, match="failed: inputs, encoder"):
        suite.main(["inputs", "encoder", "machine", "--tiny", "--work", str(tmp_path)])
    found = results(tmp_path)
    assert "was stopped" in found["inputs"]["failed"]
    assert "not a model folder" in found["encoder"]["last_lines"][-1]
    assert "torch" in found["machine"]["versions"]

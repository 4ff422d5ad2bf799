"""Uses an installed labelpair with the stored models. `test-wheel` runs this beside a copy of them."""

import csv
import json
import math
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from python_calamine import CalamineWorkbook

from tests.released.compare import RELEASED, check_predictions

LABELPAIR = Path(sys.executable).absolute().with_name("labelpair")


def run(command: str) -> None:
    subprocess.run([LABELPAIR, *command.split()], check=True)


def check_model(name: str, options: str = "", stored_as: str = "") -> None:
    run(f"predict models/{name} new.csv -o {stored_as or name}.jsonl {options}")
    lines = Path(f"{stored_as or name}.jsonl").read_bytes().splitlines()
    check_predictions([json.loads(line) for line in lines], stored_as or name)


def column(workbook: str, name: str) -> list[Any]:
    header, *rows = CalamineWorkbook.from_path(workbook).get_sheet_by_index(0).to_python()
    return [row[header.index(name)] for row in rows]


def fast() -> None:
    """What needs no extra."""
    assert not find_spec("onnxruntime")
    for name in ("fast", "multi-label", "zero-shot"):
        check_model(name)
    run("pairs export.csv -o new-pairs")
    run("train tagged.xlsx --preset fast -o trained")
    run("predict trained new.csv -o trained.xlsx --report trained.html")
    assert column("trained.xlsx", "labels")[4:6] == ["电池", "污水处理"]


def predict() -> None:
    assert not find_spec("torch") and not find_spec("transformers")
    check_model("pool")
    check_model("pool", "--rerank always", "pool-rerank-always")
    check_model("classifier")
    check_model("fast", "--precision 0.8", "fast-precision-0.8")
    run("predict models/pool many.xlsx --keep-columns -o kept.xlsx")
    for name in ("id", "年份", "labelpair_labels"):
        assert column("kept.xlsx", name) == column("predictions/kept.xlsx", name)
    run("labels remove models/pool 光伏 -o fewer")


@contextmanager
def server(model: str) -> Iterator[str]:
    command = [LABELPAIR, "serve", model, "--host", "127.0.0.1", "--port", "0"]
    variables = os.environ | {"LABELPAIR_API_KEY": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8", env=variables) as process:
        try:
            for line in process.stderr:
                print(line, end="")
                if ready := re.search(r"Ready on (\S+)", line):
                    yield ready[1]
                    return
            raise SystemExit("The server stopped before it was ready.")
        finally:
            process.terminate()


def call(url: str, **body: Any) -> bytes:
    request = Request(url, json.dumps(body).encode() if body else None, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=120) as reply:
        return reply.read()


def serve() -> None:
    with Path("new.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    expected = json.loads(Path("predictions/rerank.json").read_bytes())
    with server("models/pool") as url:
        classified = json.loads(call(f"{url}/v1/classify", inputs=rows, rerank="always"))
        check_predictions(classified["results"], "pool-rerank-always")
        reranked = call(f"{url}/v2/rerank", query=expected["query"], documents=expected["documents"])
        results = sorted(json.loads(reranked)["results"], key=lambda each: each["index"])
        for result, score in zip(results, expected["scores"], strict=True):
            assert math.isclose(result["relevance_score"], score, abs_tol=0.002), results
        assert len(json.loads(call(f"{url}/v1/labels"))["labels"]) == 6
        assert b"page.js" in call(url) and b"/v1/classify" in call(f"{url}/openapi.json")


if __name__ == "__main__":
    os.chdir(RELEASED)
    for step in sys.argv[1:]:
        {"fast": fast, "predict": predict, "serve": serve}[step]()
        print(f"Passed: {step}")

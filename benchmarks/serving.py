"""The server over HTTP on loopback. Run these with nothing else going on."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import aiohttp
import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.load import Call, load, scores, summary
from benchmarks.servers import INFINITY_VARIABLE, Server, infinity_server, labelpair_server
from paircore.io.read.records import read_records

_CHINESE = "google-bert/bert-base-chinese"
_READY_MADE = "cross-encoder/ms-marco-MiniLM-L6-v2"
_QUERY_TOKENS, _CANDIDATES, _CANDIDATE_TOKENS = 128, 10, 20
_BODIES = 20
_SECONDS_BY_CLIENTS = {1: 20, 8: 20, 64: 30}
_SOAK_SECONDS, _SOAK_CLIENTS, _SOAK_QUEUE = 120, 64, 48


def latency(data: Path, work: Path) -> Figures:
    """The server and its baselines take turns, request by request, so that both meet the same machine."""
    from benchmarks.plain_loop import PlainLoop

    bodies, cross_encoder = _bodies(data / "patents/unlabeled.jsonl", _CHINESE), _cross_encoder(_CHINESE)
    patents = list(read_records(data / "patents/unlabeled.jsonl", labels="ignore"))[::30]
    plain_loop = PlainLoop()
    with labelpair_server(work / "server.log", work / "patents") as server:
        rerank_url = f"{server.url}/v1/rerank"
        figures: Figures = {
            "rerank": _against(rerank_url, bodies, lambda turn: cross_encoder(bodies[turn])),
            "classify": _against(
                f"{server.url}/v1/classify",
                [{"inputs": [patent.fields]} for patent in patents],
                lambda turn: plain_loop([patents[turn].text]),
            ),
        }
        loads = _loads(rerank_url, bodies)
    # This holds the client's time too, so the server's is less.
    figures["outside_the_model_ms"] = median(call.ms - call.model_ms for call in loads[1])
    return figures | {f"{clients} clients": summary(calls) for clients, calls in loads.items()}


def soak(data: Path, work: Path) -> Figures:
    """More clients than the queue holds, so that some are refused."""
    bodies = _bodies(data / "patents/unlabeled.jsonl", _CHINESE)
    with labelpair_server(work / "server.log", work / "patents", "--max-queue", _SOAK_QUEUE) as server:
        alone = [scores(call) for call in asyncio.run(load(f"{server.url}/v1/rerank", bodies, 1))]
        calls, health_ms, megabytes = asyncio.run(_watched_load(server, bodies))
    return summary(calls) | {
        "answers_that_differ": sum(scores(call) != alone[call.body] for call in calls if call.status == 200),
        "slowest_health_ms": max(health_ms),
        "most_mb_by_quarter": [quarter.max() for quarter in np.array_split(megabytes, 4)],
    }


def ready_made(data: Path, work: Path) -> Figures:
    bodies, log = _bodies(data / "banking77/test.csv", _READY_MADE), work / "server.log"
    expected = np.array(list(map(_cross_encoder(_READY_MADE), bodies)))
    servers = {
        precision: labelpair_server(log, "--reranker", _READY_MADE, "--precision", precision)
        for precision in ("float32", "int8")
    }
    if INFINITY_VARIABLE in os.environ:
        servers["infinity"] = infinity_server(log, _READY_MADE)
    figures = {}
    for name, starting in servers.items():
        with starting as server:
            found = np.array([scores(call) for call in asyncio.run(load(f"{server.url}/rerank", bodies, 1))])
            loads = _loads(f"{server.url}/rerank", bodies)
        figures[name] = {
            "largest_difference": f"{np.abs(found - expected).max():.1e}",
            "share_with_the_same_best": (found.argmax(axis=1) == expected.argmax(axis=1)).mean(),
            **{f"{clients} clients": summary(calls) for clients, calls in loads.items()},
        }
    return figures


def _bodies(texts: Path, backbone: str) -> list[dict[str, Any]]:
    """Requests cut from running text, so that they have the stated numbers of tokens."""
    from transformers import AutoTokenizer

    text = " ".join(record.text for record in read_records(texts, labels="ignore"))[:100_000]
    spans = iter(
        AutoTokenizer.from_pretrained(backbone)(text, return_offsets_mapping=True).offset_mapping[1:]
    )

    def cut(tokens: int) -> str:
        own = [next(spans) for _ in range(tokens)]
        return text[own[0][0] : own[-1][1]]

    return [
        {"query": cut(_QUERY_TOKENS), "documents": [cut(_CANDIDATE_TOKENS) for _ in range(_CANDIDATES)]}
        for _ in range(_BODIES)
    ]


def _cross_encoder(backbone: str) -> Callable[[dict[str, Any]], np.ndarray]:
    import torch
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(backbone, num_labels=1, activation_fn=torch.nn.Sigmoid())
    return lambda body: np.asarray(model.predict([(body["query"], each) for each in body["documents"]]))


def _against(url: str, bodies: Sequence[Any], baseline: Callable[[int], object]) -> Figures:
    ours, theirs = [], []
    baseline(0)
    for turn, body in enumerate(bodies):
        (call,) = asyncio.run(load(url, [body], 1))
        if call.status != 200:
            raise SystemExit(f"{url} answered {call.status}: {call.reply}")
        started = time.perf_counter()
        baseline(turn)
        ours.append(call.ms)
        theirs.append((time.perf_counter() - started) * 1000)
        time.sleep(0.05)  # torch's threads spin on for a moment.
    return {"p50_ms": median(ours), "baseline_p50_ms": median(theirs), "times": median(theirs) / median(ours)}


def _loads(url: str, bodies: Sequence[Any]) -> dict[int, list[Call]]:
    return {
        clients: asyncio.run(load(url, bodies, clients, seconds))
        for clients, seconds in _SECONDS_BY_CLIENTS.items()
    }


async def _watched_load(server: Server, bodies: Sequence[Any]) -> tuple[list[Call], list[float], list[float]]:
    calls = asyncio.create_task(load(f"{server.url}/v1/rerank", bodies, _SOAK_CLIENTS, _SOAK_SECONDS))
    health_ms, megabytes = [], []
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        while not (await asyncio.wait([calls], timeout=1))[0]:
            started = time.perf_counter()
            async with session.get(f"{server.url}/health"):
                health_ms.append((time.perf_counter() - started) * 1000)
            megabytes.append(server.process.memory_info().rss / 1e6)
    return calls.result(), health_ms, megabytes

"""The same work by transformers and sentence-transformers in float16. No time includes start-up."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.gpu.inputs import PatentGenerator, Workspace
from benchmarks.gpu.model import SHARE_RERANKED, SHARES_STOPPING, first_patents
from benchmarks.gpu.parts import rerank_bodies
from paircore.records import Preprocessing
from pairgen.templates import default_prompt, render

_BATCH = 256
_FEWEST_CANDIDATES = 2
_PLAIN_LOOP_SHARE = 0.05


def measure(workspace: Workspace) -> Figures:
    """They get the transformer's share of the cascade's work: no n-grams, kernels, reading or writing."""
    import torch
    from sentence_transformers import CrossEncoder
    from transformers import AutoModel, AutoTokenizer

    from benchmarks.plain_loop import PlainLoop

    backbone, device = str(workspace.backbone), workspace.device
    dtype = torch.float16 if device == "cuda" else torch.float32
    tokenizer = AutoTokenizer.from_pretrained(backbone)
    encoder = AutoModel.from_pretrained(backbone, dtype=dtype).to(device).eval()
    cross_encoder = CrossEncoder(backbone, num_labels=1, device=device, model_kwargs={"dtype": dtype})

    @torch.inference_mode()
    def encode(texts: list[str]) -> None:
        texts = sorted(texts, key=len)
        for start in range(0, len(texts), _BATCH):
            inputs = tokenizer(texts[start : start + _BATCH], padding=True, return_tensors="pt")
            encoder(**inputs.to(device)).last_hidden_state.mean(dim=1).cpu()

    records = Preprocessing(condensed=True)(first_patents(workspace, workspace.rows))
    prompt, rows = default_prompt(records, "zh"), len(records)
    titles = [prompt + each.title for each in records[: round(rows * (1 - SHARES_STOPPING[0]))]]
    abstracts = [prompt + render(each) for each in records[: round(rows * (1 - sum(SHARES_STOPPING)))]]
    names = PatentGenerator().names[:_FEWEST_CANDIDATES]
    pairs = [(text, name) for text in abstracts[: round(rows * SHARE_RERANKED)] for name in names]
    predict = partial(cross_encoder.predict, batch_size=_BATCH, show_progress_bar=False)
    seconds = {
        "transformers_seconds": _warm_seconds(encode, titles + abstracts),
        "cross_encoder_seconds": _warm_seconds(predict, pairs),
    }
    requests = [[(body["query"], each) for each in body["documents"]] for body in rerank_bodies()]
    predict(requests[0])
    request_ms = [_seconds(predict, each) * 1000 for each in requests]
    whole = [each.text for each in records[: round(rows * _PLAIN_LOOP_SHARE)]]
    return {
        "dtype": str(dtype),
        "batch": seconds | {"rows_a_second": rows / sum(seconds.values())},
        "rerank_without_http": {f"p{share}_ms": np.percentile(request_ms, share) for share in (50, 99)},
        "float32_plain_loop_rows_a_second": len(whole) / _warm_seconds(PlainLoop(backbone), whole),
    }


def _seconds(work: Callable[[list], object], items: list) -> float:
    started = time.perf_counter()
    work(items)
    return time.perf_counter() - started


def _warm_seconds(work: Callable[[list], object], items: list) -> float:
    work(items[:_BATCH])
    return _seconds(work, items)

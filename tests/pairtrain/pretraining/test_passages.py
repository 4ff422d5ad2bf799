from itertools import islice

import numpy as np
import pytest

from pairtrain.backbones.loading import load_backbone
from pairtrain.pretraining.passages import cut_passages, endless_batches, mask_tokens


@pytest.fixture(scope="module")
def tokens(backbone):
    return load_backbone(backbone).tokens


def test_a_long_text_is_cut_evenly_and_whole(tokens):
    text = "锂极液充放芯膜" * 3
    passages = cut_passages([text, "\u200b"], tokens, 10)
    assert [len(each) for each in passages] == [7, 7, 7]
    assert np.concatenate(passages).tolist() == tokens.encode([text], 100)[0]


@pytest.mark.parametrize("count", [2, 8, 9, 333])
def test_each_pass_has_every_passage_once(count):
    passages = [np.full(1 + number % 7, number) for number in range(count)]
    batches = endless_batches(passages, 8, seed=0)
    for _ in range(2):
        one_pass = list(islice(batches, -(-count // 8)))
        assert sorted(passage[0] for batch in one_pass for passage in batch) == list(range(count))
        assert max(map(len, one_pass)) <= 8


def test_fifteen_in_a_hundred_tokens_are_asked_for_and_never_a_special_one(tokens):
    random = np.random.default_rng(0)
    passages = [random.integers(5, 90, size) for size in [100, 40, 1] * 200]
    batch = mask_tokens(passages, tokens, 1, random)
    assert batch.predicted.sum(axis=1)[:3].tolist() == [15, 6, 1]
    assert (batch.ids[batch.predicted] == tokens.mask).mean() == pytest.approx(0.8, abs=0.02)
    assert (batch.ids[batch.predicted] == batch.labels).mean() == pytest.approx(0.1, abs=0.02)
    assert batch.labels.min() >= 5
    batch.ids[batch.predicted] = batch.labels
    for ids, attention_mask, passage in zip(batch.ids, batch.attention_mask, passages, strict=True):
        assert ids[attention_mask].tolist() == [tokens.start, *passage, tokens.end]

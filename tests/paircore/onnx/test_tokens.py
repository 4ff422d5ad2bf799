"""These hold for every version of tokenizers. `.ci/test-wheel` runs them with the newest, too."""

import json
import random
from pathlib import Path

from paircore.onnx.text_encoder import TextFormat
from paircore.onnx.tokens import Tokens

DEFINITION = json.loads((Path(__file__).parents[2] / "released/models/pool/text.tokenizer.json").read_bytes())
WORDS = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", "电", "池", "[", "]", "sep", "cell", "##s", "anode"]


def tokens(**changes):
    model = DEFINITION["model"] | {"vocab": {word: number for number, word in enumerate(WORDS)}}
    definition = json.dumps(DEFINITION | {"model": model} | changes)
    return Tokens(definition, start=2, end=3, mask=4, ends_between=1)


def spelt(ids):
    return [WORDS[each] for each in ids]


def test_a_special_token_in_a_text_is_text():
    assert spelt(tokens().encode(["电[SEP]池"], 9)[0]) == ["电", "[", "sep", "]", "池"]


def test_a_prompts_masks_are_masks():
    assert spelt(tokens().encode_prompt("电[MASK][MASK]池")) == ["电", "[MASK]", "[MASK]", "池"]


def test_a_backbones_own_padding_and_truncation_are_off():
    padding = {"strategy": {"Fixed": 9}, "direction": "Right", "pad_to_multiple_of": None}
    padding |= {"pad_id": 1, "pad_type_id": 0, "pad_token": "[PAD]"}
    truncation = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}
    found = tokens(padding=padding, truncation=truncation).encode(["电池 cells", "池", ""], 9)
    assert list(map(spelt, found)) == [["电", "池", "cell", "##s"], ["池"], []]


def test_a_head_ends_with_its_last_token():
    heads = [tokens().head("电池 Cells  anode ", limit) for limit in (1, 3, 4, 5, 6)]
    assert heads == ["电", "电池 Cell", "电池 Cells", "电池 Cells  anode ", "电池 Cells  anode "]


def test_a_head_has_the_first_tokens_of_its_text():
    own, rng = tokens(), random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices(["电", "池", "cell", "s", "anode", " ", "水", "[SEP]"], k=12))
        head = own.head(text, limit := rng.randint(1, 8))
        assert text.startswith(head) and own.encode([head], limit) == own.encode([text], limit)


def test_ids_become_text_again():
    assert tokens().decode([2, 10, 11, 12, 3]) == "cells anode"


def test_a_text_that_loses_its_start_keeps_its_prompt():
    for joined in (True, False):
        short, long = TextFormat(tokens().keeping_ends(), "anode ", 6, joined).sequences(
            ["电", "cells 电池电"]
        )
        assert spelt(short) == ["[CLS]", "anode", "电", "[SEP]"]
        assert spelt(long) == ["[CLS]", "anode", "电", "池", "电", "[SEP]"]
    (spanning,) = TextFormat(tokens().keeping_ends(), "cell", 9, joined=True).sequences(["s 电"])
    assert spelt(spanning) == ["[CLS]", "cell", "##s", "电", "[SEP]"]

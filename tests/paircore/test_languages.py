"""Traditional Chinese is read as simplified wherever a text is read, and no other text changes."""

import random
from dataclasses import replace

import pytest

from labelpair_recall.features import ngrams
from labelpair_recall.features.ngrams import Ngrams
from paircore.languages import to_simplified, traditional_characters
from paircore.onnx.tokens import Tokens
from paircore.settings.schema import ProfileSettings
from pairgen.words import WordSplitter
from tests.released.compare import RELEASED

TRADITIONAL = "一種用於鋰離子電池的正極材料，乾燥後顯著提高循環壽命"
SIMPLIFIED = "一种用于锂离子电池的正极材料，干燥后显著提高循环寿命"


def test_traditional_text_is_simplified():
    assert to_simplified(TRADITIONAL) == SIMPLIFIED
    assert to_simplified("電池 AND LED") == "电池 AND LED"


@pytest.mark.parametrize(
    "text",
    [SIMPLIFIED, "乾隆", "噁唑", "福州昇立旅游制品有限公司", "電動航空機の制御装置", "Größe", "배터리", ""],
)
def test_other_text_is_unchanged(text):
    assert to_simplified(text) == text


def test_every_character_keeps_its_place():
    chance = random.Random(0)
    for _ in range(50):
        text = "".join(chance.choices(traditional_characters() + "a 。\n" * 100, k=40))
        assert [each.isascii() for each in to_simplified(text)] == [each.isascii() for each in text]


def test_words_and_tokens_are_those_of_the_simplified_text():
    assert WordSplitter(ProfileSettings()).words("鋰離子電池") == ["锂离子", "电池"]
    definition = (RELEASED / "backbone" / "tokenizer.json").read_text(encoding="utf-8")
    special = {"start": 2, "end": 3, "mask": 4, "ends_between": 1}
    traditional, simplified = Tokens(definition, **special).encode([TRADITIONAL, SIMPLIFIED], 99)
    assert traditional == simplified
    assert Tokens(definition, **special, simplifies=False).encode([TRADITIONAL], 99) != [simplified]


@pytest.mark.parametrize("learnt", [TRADITIONAL, SIMPLIFIED])
@pytest.mark.parametrize("is_recorded", [True, False])
def test_ngrams_read_both_alike(learnt, is_recorded):
    fitted = replace(Ngrams.fit([learnt, "污水处理"], 2, 1000), simplified=is_recorded)
    rows = fitted.transform([TRADITIONAL, SIMPLIFIED])
    assert rows[0].multiply(rows[1]).sum() == pytest.approx(1)


def test_a_vocabulary_of_traditional_ngrams_still_finds_them(monkeypatch):
    with monkeypatch.context() as as_released:
        as_released.setattr(ngrams, "to_simplified", str)
        released = replace(Ngrams.fit([TRADITIONAL, "污水處理"], 2, 1000), simplified=False)
    assert released.transform([TRADITIONAL]).power(2).sum() == pytest.approx(1)

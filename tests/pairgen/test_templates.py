import pytest

from paircore.records import Record
from pairgen.templates import default_prompt, detect_language, render


def records(*texts):
    return [Record("", {"text": text}) for text in texts]


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (["一种LED灯", "本发明涉及5G基站"], "zh"),
        (["where is my parcel?", "the screen is cracked"], "en"),
        (["Wo ist mein Paket?", "Der Bildschirm ist kaputt"], "other"),
        (["半導体装置の製造方法", "画像を処理する装置"], "other"),
        (["一种电池", "a battery for the car"], "other"),
    ],
)
def test_language(texts, language):
    assert detect_language(records(*texts)) == language


def test_patents_get_their_own_prompt():
    assert "本发明" in default_prompt(records("一种电池", "本实用新型涉及灯具"), "zh")
    assert "本发明" not in default_prompt(records("今天下雨", "球队赢了"), "zh")


def test_fields_become_sentences_and_empty_ones_vanish():
    assert render(Record("", {"title": "电池", "assignee": "", "abstract": "耐用"})) == "电池。耐用"
    assert render(Record("", {"title": "A cell", "abstract": "It lasts"})) == "A cell. It lasts"

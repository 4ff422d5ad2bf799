import pytest

from paircore.records import Record
from pairgen.condensing import condensed
from pairgen.templates import render


@pytest.mark.parametrize(
    ("title", "abstract", "gist"),
    [
        ("一种固态电池", "本发明公开了一种固态电池，所述电池包括正极。", "电池包括正极。"),
        ("A rotor blade", "The invention relates to a spar in said blade.", "a spar in  blade."),
        ("泵", "泵的叶轮", "泵的叶轮"),
        ("一二三四", "字" * 500, "字" * 48),
        ("长" * 80, "word " * 500, "word " * 24),
    ],
)
def test_the_title_and_stock_phrases_go_and_the_start_stays(title, abstract, gist):
    assert condensed(abstract, title) == gist


def test_only_a_marked_record_with_a_title_is_condensed():
    fields = {"title": "固态电池", "abstract": "本发明涉及电极"}
    assert render(Record("", fields)) == "固态电池。本发明涉及电极"
    assert render(Record("", fields, condensed=True)) == "固态电池。电极"
    assert render(Record("", fields | {"title": ""}, condensed=True)) == "本发明涉及电极"

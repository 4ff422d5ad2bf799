import csv
import html
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.io.columns.options import Columns
from paircore.io.read.markup import strip_markup
from paircore.io.read.records import read_input, read_records
from paircore.records import Record
from tests.paircore.sheets import read_with_rows

INPUTS = Path(__file__).parents[3] / "inputs"


@pytest.mark.parametrize(
    ("marked", "plain"),
    [
        ('<p id="p-0001" num="0000">减少CO<sub>2</sub>排放&amp;能耗。</p>', "减少CO2排放&能耗。"),
        ("<P>One</P>\n<P>two<BR>three<br/>four", "One two three four"),
        ("<ul><li>one<li>two</ul><td nowrap>three<font color=red>s", "one two threes"),
        ("<claim-text>A pump</claim-text><claim-text>with a seal</claim-text>", "A pump with a seal"),
        ("<jats:p>H<jats:sub>2</jats:sub>O</jats:p>", "H2O"),
        ('a<style>p {x: 1}</style><script async src="x">if (a<b) c("<p>")</script>b', "a b"),
        ('<?xml version="1.0"?><!DOCTYPE html><!-- <p>note</p> -->pump', "pump"),
        ("<abstract><![CDATA[R&D of CO<sub>2</sub>]]></abstract>", "R&D of CO2"),
        ("5&nbsp;&micro;m, 30&#176;C, &#x7535;池, 0&lt;x&lt;1", "5\xa0µm, 30°C, 电池, 0<x<1"),
        ("CO&lt;sub&gt;2&lt;/sub&gt; &amp;amp; CO&amp;lt;sub&amp;gt;2", "CO2 & CO2"),
        ("<p>a<b and c>d, <b>x<5</b> and y>3, <SEQ ID NO:1></p>", "a<b and c>d, x<5 and y>3, <SEQ ID NO:1>"),
        ("<i>R&D</i> at x?a=1&copy=2", "R&D at x?a=1&copy=2"),
        ('see<img file="1.tif" he="3"/>here', "see here"),
        ("<div>" * 5000 + "deep", "deep"),
        ("(CN1234567)\nBattery separator", "Battery separator"),
        ("(WO2020/123456 A1) Pump", "Pump"),
        ("<p>(KR10-2020-0012345)<br/>Pump</p>", "Pump"),
    ],
    ids=lambda text: text[:20],
)
def test_markup_goes(marked, plain):
    assert strip_markup(marked) == plain
    assert strip_markup(plain) == plain


@pytest.mark.parametrize(
    "text",
    [
        "a<b",
        "a<b and c>d",
        "0<p and q>1",
        "x<5 and y>3",
        "if a<b x=1 and y>3",
        "the peptide <SEQ ID NO:1>  binds\n",
        "<a> dislocations along <111>, List<T>, <EOS>",
        "<ann@example.com> <https://example.com/>",
        "AT&T; R&D; a &unknown; b",
        "(ISO14001) audits",
        "(1) A pump, as in (CN1234567)",
        "(CN1234567)",
    ],
)
def test_plain_text_stays(text):
    assert strip_markup(text) is text


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(["a", "b", "伞", " ", "<", ">", "&", "=", "5", "x<y", ";"]), max_size=12))
def test_a_paragraph_reads_as_its_text_escaped_or_not(pieces):
    text = "".join(pieces).strip()
    assert strip_markup(f"<p>{text}</p>") == strip_markup(f"<p>{html.escape(text)}</p>") == text


def test_every_kind_of_data_is_stripped():
    marked = "<p>CO<sub>2</sub>&nbsp;pump</p>"
    for data in (
        [marked],
        [{"text": marked}],
        [Record("1", {"text": marked})],
        pd.DataFrame({"text": [marked]}),
    ):
        assert [record.text for record in read_records(data, labels="ignore")] == ["CO2 pump"]
    assert {read_input(item, 1, Columns()).text for item in (marked, {"abstract": marked})} == {"CO2 pump"}


def test_ids_labels_groups_and_kept_cells_are_not_stripped():
    row = {"id": "<i>1</i>", "text": "<p>pump</p>", "label": "R&amp;D", "family": "(CN1234567) a"}
    ((record, cells),) = read_with_rows([row], Columns(group="family"))
    assert record == Record("<i>1</i>", {"text": "pump"}, ("R&amp;D",), "(CN1234567) a")
    assert cells == row


def test_a_tagged_text_gets_the_scores_of_the_plain_one(cli, tmp_path):
    cli("train", INPUTS / "html-abstract.csv", "-o", tmp_path / "m", "--preset", "fast")
    cli(
        "predict",
        tmp_path / "m",
        INPUTS / "html-abstract-new.csv",
        "-o",
        tmp_path / "a.csv",
        "--keep-columns",
    )
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        plain, tagged = csv.DictReader(file)
    assert {name for name in plain if plain[name] != tagged[name]} == {
        "id",
        "abstract",
        "labelpair_first_in_family",
    }
    assert (tagged["labelpair_labels"], tagged["abstract"][:2]) == ("农机", "<p")

from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.schema import ProfileSettings
from pairgen.profiles import Profiles

LABELS = LabelSet([Label("power"), Label("radio")])
RADIO = [("device antenna signal", "radio"), ("device antenna band", "radio"), ("device modem", "radio")]


def record(text, labels, group=None):
    return Record("", {"text": text}, tuple(labels.split()), group)


def profile(rows, labels=LABELS, **options):
    records = [row if isinstance(row, Record) else record(*row) for row in rows]
    return Profiles(records, labels, ProfileSettings(**options), seed=0)


def test_keywords_set_a_label_apart():
    power = [("device battery anode 42", "power"), ("device battery 42", "power"), ("device fuse", "power")]
    labels = profile([*power, *RADIO]).labels
    assert labels.ids == LABELS.ids
    assert labels[0].keywords == ("battery", "anode", "fuse")
    assert labels[1].keywords[0] == "antenna"


def test_titles_count_more_and_assignees_not_at_all():
    patent = Record("", {"title": "cell", "assignee": "Acme", "abstract": "electrolyte"}, ("power",))
    assert profile([patent, *RADIO]).labels[0].keywords == ("cell", "electrolyte")


def test_keywords_do_not_repeat_each_other():
    rows = [("锂电池，电池", "power"), ("锂电池，charge，charged", "power"), *RADIO]
    assert profile(rows).labels[0].keywords == ("锂电池", "charged")


def test_words_of_texts_that_none_fits_are_no_keywords():
    rows = [("court battery", "power"), *RADIO, *[(f"court {number}", "") for number in range(20)]]
    assert profile(rows).labels[0].keywords == ("battery",)


def test_examples_are_distinct_typical_and_of_one_label_first():
    texts = ["battery anode", "Battery  anode", "battery anode cell", "lawn mower", "battery cell " * 999, ""]
    rows = [("battery anode cell antenna", "power radio"), *[(text, "power") for text in texts], *RADIO]
    examples = profile(rows, examples=9).labels[0].examples
    assert examples[0] == "battery anode cell"
    assert examples[2:] == ("lawn mower", "battery cell " * 999, "battery anode cell antenna")


def test_given_keywords_and_examples_are_kept():
    labels = LabelSet(
        [Label("power", keywords=("volt",)), Label("radio", examples=("a mast",)), Label("new")]
    )
    profiles = profile([("battery", "power"), *RADIO], labels)
    assert profiles.labels[0] == Label("power", keywords=("volt",), examples=("battery",))
    assert profiles.keywords_without(0, 0) == ("volt",)
    assert profiles.labels[1].examples == ("a mast",)
    assert profiles.labels[2] == Label("new")


def test_a_huge_group_does_not_crowd_out_the_other_texts():
    rows = [(f"battery {number}", "power", "one file") for number in range(3000)]
    profiles = profile([*rows, ("fuse", "power"), *RADIO])
    assert {profiles.keywords_without(0, row) for row in range(3000)} == {("fuse",)}
    assert "fuse" in profiles.labels[0].examples


texts = st.lists(st.sampled_from(["anode", "band", "cell", "dish", "fuse", "grid"]), max_size=4).map(" ".join)
rows = st.tuples(texts, st.sampled_from(["power", "radio", "power radio", ""]), st.sampled_from([None, "a"]))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(rows, min_size=2, max_size=12, unique_by=lambda row: row[0]))
def test_keywords_without_a_row_equal_those_learnt_without_its_group(rows):
    profiles = profile(rows)
    rest = profile(
        [row for row, group in zip(rows, profiles.groups, strict=True) if group != profiles.groups[0]]
    )
    for column in range(2):
        source = rest if profiles.keywords_depend_on(column, 0) else profiles
        assert profiles.keywords_without(column, 0) == source.labels[column].keywords
        if rows[0][0] and profiles.targets[0, column]:
            assert source is rest


def test_a_given_example_is_known_as_a_near_copy_of_its_row():
    labels = LabelSet([Label("power", examples=("a fuse",)), Label("radio", examples=("Device modem!",))])
    profiles = profile(RADIO, labels)
    assert (profiles.row_of("Device modem!"), profiles.row_of("a fuse")) == (2, None)

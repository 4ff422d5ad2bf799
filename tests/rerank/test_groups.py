import numpy as np

from labelpair_rerank.candidate_texts import CandidateTexts
from labelpair_rerank.training.groups import TrainingCandidates, groups_from_pairs
from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.schema import ProfileSettings
from pairgen.profiles import Profiles
from pairgen.sampling import Pair

RECORDS = [
    Record("a", {"title": "zinc anode", "abstract": "zinc plating"}, ("0",), "family"),
    Record("b", {"title": "zinc anode foil", "abstract": "zinc plating bath"}, ("0",), "family"),
    Record("c", {"title": "lithium cathode", "abstract": "lithium oxide"}, ("0",)),
    Record("d", {"title": "seed drill", "abstract": "seed hopper"}, ("1",)),
]
PROFILES = Profiles(RECORDS, LabelSet([Label("0"), Label("1", "farming")]), ProfileSettings(), 0)
TEXTS = CandidateTexts.gather(PROFILES.labels, RECORDS, 0)


def test_a_nameless_label_is_its_keywords_and_its_nearest_title():
    nameless, named = TEXTS.of(Record("new", {"title": "lithium cathodes"}), [0, 1])
    assert "zinc" in nameless
    assert nameless.endswith("lithium cathode")
    assert named == "farming"


def test_a_training_text_meets_neither_its_own_words_nor_its_groups():
    group = TrainingCandidates(RECORDS, PROFILES, TEXTS).group(0, np.array([True, True]))
    assert "zinc" not in group.candidates[0]
    assert group.candidates[0].endswith("lithium cathode")
    assert group.matches == [True, False]


def test_pairs_are_dealt_evenly_and_held_out_texts_are_left_out_on_both_sides():
    pairs = [Pair("text", f"other {number}", int(number > 5), "", "", "") for number in range(8)]
    pairs += [Pair("text", "Held", 1, "", "", ""), Pair("held", "other 1", 1, "", "", "")]
    training_groups = list(groups_from_pairs(pairs, [], {"held"}, size=4))
    assert [(each.text, each.matches) for each in training_groups] == [
        ("text", [True, False, False, False])
    ] * 2


def test_a_rivals_keywords_lack_a_text_as_the_true_labels_do():
    (rival,) = TrainingCandidates(RECORDS, PROFILES, TEXTS).group(3, np.array([True, False])).candidates
    assert (
        [rival] == TEXTS.of(RECORDS[3], [0], [PROFILES.keywords_without(0, 0)]) != TEXTS.of(RECORDS[3], [0])
    )


def test_a_nameless_label_with_no_rows_is_its_given_example():
    labels = LabelSet([*PROFILES.labels, Label("2", examples=("rocket nozzle",))])
    assert CandidateTexts.gather(labels, RECORDS, 0).of(RECORDS[0], [2]) == ["rocket nozzle"]

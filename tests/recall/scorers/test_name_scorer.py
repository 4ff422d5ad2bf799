import numpy as np

from labelpair_recall.scorers.names import NameScorer
from labelpair_recall.training_set import TrainingSet
from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.schema import Settings

SETTINGS = Settings()
NAMES = {"1": "Metals: Gold", "2": "Metals: Tin", "3": "Used batteries", "4": "抚养费"}
LABELS = LabelSet(Label(*each) for each in NAMES.items())
ROWS = {"gold from scrap": ("1",), "a battery": ("3",), "used paper": (), "melting a metal": ()}


def gathered(multi_label=True, labels=LABELS):
    records = [Record("", {"text": f"{text} {at}"}, own) for text, own in ROWS.items() for at in range(6)]
    return TrainingSet.gather(records, labels, multi_label=multi_label)


def scores(*texts):
    scorer = NameScorer.restore(*NameScorer.fit(gathered(), None, SETTINGS).state())
    return scorer.score([Record("", {"text": text}) for text in texts])


def test_it_applies_to_several_labels_whose_names_are_in_their_texts():
    assert NameScorer.applies(gathered(), None, SETTINGS)
    assert not NameScorer.applies(gathered(multi_label=False), None, SETTINGS)
    assert not NameScorer.applies(gathered(labels=LabelSet(map(Label, NAMES))), None, SETTINGS)


def test_rows_show_which_words_of_a_name_count():
    batteries, used = scores("Batteries", "used")[:, 2]
    assert batteries > 0.8 > 0.1 > used


def test_a_label_with_no_row_goes_by_its_rarer_words_and_only_whole_ones():
    tin, metal, melting = scores("tin", "metal", "melting")[:, 1]
    assert tin > 3 * metal > melting == 0
    np.testing.assert_allclose(scores("支付抚养费", "抚养", "付费")[:, 3], [0.6, 0.3, 0])

import numpy as np

from labelpair_recall.training_set import TrainingSet
from paircore.labels import Label, LabelSet
from paircore.records import Record

LABELS = LabelSet([Label("a"), Label("b")])


def test_pseudo_labelled_copies_and_families_are_held_out_together():
    known = TrainingSet.gather([Record("1", {"text": "wing"}, ("a",))], LABELS, multi_label=False)
    texts = [("rotor", None), ("Rotor", None), ("cell", "family"), ("battery", "family"), ("brake", None)]
    pool = [Record(text, {"text": text}, group=group) for text, group in texts]
    groups = known.with_pseudo_labels(pool, np.ones((5, 2), dtype=bool), 3).groups
    assert (groups[1], groups[3]) == (groups[2], groups[4])
    assert len(set(groups)) == 4
    assert known.with_pseudo_labels([], np.ones((0, 2), dtype=bool), 3).groups.dtype == groups.dtype

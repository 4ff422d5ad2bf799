import random

import numpy as np
import pytest

import labelpair
from labelpair_recall.rescaling import rare_label_rescaling
from labelpair_recall.training_set import TrainingSet
from paircore.labels import Label, LabelSet
from paircore.records import Record


def gains(counts, boost, names=()):
    labels = LabelSet([Label(each, each if each in names else "") for each in counts])
    records = [Record("", {"text": f"{each}{at}"}, (each,)) for each in counts for at in range(counts[each])]
    rescaling = rare_label_rescaling(TrainingSet.gather(records, labels, multi_label=True), [None] * 2, boost)
    return rescaling(np.ones((1, len(counts), 2)))[0, :, 0].tolist()


def test_the_fewer_examples_a_label_has_the_more_its_scores_are_stretched():
    assert gains({"1": 29, "2": 5, "3": 1}, 8) == pytest.approx([1, 2 / 1.25, 3 / 1.25])
    assert gains({"1": 29, "2": 5}, 0) == [1, 1]
    assert gains({"1": 5, "2": 5}, 8) == [1, 1]
    assert gains({"1": 29, "wind": 0}, 8, names=["wind"]) == [1, 1]


def rows_of(counts, seed):
    """A text has a few of its label's twelve letters, so a few examples teach only some of them."""
    rng = random.Random(seed)

    def text(label):
        own = rng.sample(range(12 * label, 12 * label + 12), 4)
        return " ".join(chr(0x5000 + letter) for letter in own + rng.sample(range(100), 5))

    return [
        {"text": text(label), "labels": [str(label)] if label else []}
        for label, count in enumerate(counts)
        for _ in range(count)
    ]


def test_more_texts_of_a_rare_label_are_found_and_those_of_the_common_ones_still_are():
    tested = rows_of([50] * 5, seed=1)

    def share_right(**recall):
        model = labelpair.train(
            rows_of([100, 80, 80, 4, 4], seed=0), preset="fast", config={"task": "multi", "recall": recall}
        )
        right = [
            each.labels == row["labels"] for each, row in zip(model.predict(tested), tested, strict=True)
        ]
        return np.mean(right[:150]), np.mean(right[150:])

    (common, rare), (common_before, rare_before) = share_right(rare_boost=8), share_right(rare_boost=0)
    assert rare > rare_before + 0.3
    assert common > common_before - 0.05
    # The default finds still more, at a price that must stay small beside the gain.
    common_by_default, rare_by_default = share_right()
    assert rare_by_default >= rare
    assert common_before - common_by_default < (rare_by_default - rare_before) / 5

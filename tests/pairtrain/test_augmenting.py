from collections import Counter

import numpy as np
import torch

from paircore.settings.schema import ProfileSettings
from pairgen.word_edits import WordEditor
from pairtrain.augmenting.augmenter import copied_rows
from pairtrain.augmenting.cbert import Cbert

WORDS = [f"w{letter}" for letter in "abcdefghijklmnopqrst"]


def test_rare_labels_grow_to_the_size_of_the_largest():
    targets = np.eye(3, dtype=bool)[[0] * 12 + [1] * 4 + [2]]
    assert targets[copied_rows(targets, "tail", 0)].sum(axis=0).tolist() == [0, 8, 10]
    assert targets[copied_rows(targets, "all", 0)].sum(axis=0).tolist() == [12, 8, 10]
    with_empty_labels = np.pad(targets, [(0, 0), (0, 40)])
    assert copied_rows(with_empty_labels, "tail", 0).tolist() == copied_rows(targets, "tail", 0).tolist()


def test_eda_makes_one_of_four_edits_to_a_tenth_of_the_words(tmp_path):
    (tmp_path / "synonyms.txt").write_text("WA, first one\n\nwb second\n")
    editor, kinds = WordEditor(ProfileSettings(), tmp_path / "synonyms.txt", 0), Counter()
    for _ in range(80):
        words = editor.eda(" ".join(WORDS)).replace("first one", "first").split()
        kinds[len(words), "".join(sorted(set(words) - set(WORDS)))] += 1
        assert len(words) != 18 or words == sorted(words)
    assert set(kinds) == {(20, ""), (18, ""), (20, "firstsecond"), (22, "firstsecond")}


def test_swaps_move_words_only_to_their_neighbours_places():
    editor = WordEditor(ProfileSettings(), None, 0)
    for _ in range(20):
        words = editor.swap(" ".join(WORDS)).split()
        assert sorted(words) == WORDS != words
        assert max(abs(at - WORDS.index(word)) for at, word in enumerate(words)) <= 2
    assert sorted(editor.swap("LED灯，包括：灯座（1）")) == sorted("LED灯，包括：灯座（1）")
    assert editor.swap("电池隔膜") == "隔膜电池"
    assert [editor.swap("电池"), editor.eda("电池"), editor.eda("")] == ["电池", "电池", ""]


def test_cbert_replaces_15_percent_of_the_tokens_by_what_suits_the_label(backbone):
    text = "锂极液充放芯膜钠硅碳频波站号线网射码信道"

    def rewritten(label):
        cbert = Cbert(backbone, torch.device("cpu"), 0)
        return [cbert(text, label) for _ in range(10)]

    for new in rewritten("电池"):
        assert sum(one != other for one, other in zip(text, new, strict=True)) == 3
    assert rewritten("电池") == rewritten("电池") != rewritten("医疗针管血术")

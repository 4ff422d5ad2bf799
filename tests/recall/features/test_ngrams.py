import unicodedata

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from labelpair_recall.features.ngrams import Ngrams, _Index, _normalised


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.text("ab电池𠀀", max_size=12), max_size=8), st.integers(1, 4))
def test_cosines_are_those_of_sublinear_tf_idf(texts, longest):
    texts = [*texts, "a"]
    ours = Ngrams.fit(texts, longest, 10_000).transform(texts)
    theirs = TfidfVectorizer(analyzer="char", ngram_range=(1, longest), sublinear_tf=True).fit_transform(
        texts
    )
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


def test_unknown_ngrams_count_towards_a_texts_length():
    rows = Ngrams.fit(["a", "b"], 1, 10).transform(["a", "ax", "x", ""])
    np.testing.assert_allclose(rows.sum(axis=1).A1, [1, 0.5**0.5, 0, 0], atol=1e-6)


def test_case_and_full_width_forms_are_the_same_text():
    rows = Ngrams.fit(["led 5g"], 2, 100).transform(["led 5g", "ＬＥＤ　５Ｇ"]).toarray()
    np.testing.assert_array_equal(rows[0], rows[1])


def test_more_rows_than_one_run_holds_stay_apart():
    texts = ["ab", "cd"] * 2500
    rows = Ngrams.fit(texts, 2, 100).transform(texts).toarray()
    np.testing.assert_array_equal(rows, np.tile(rows[:2], (2500, 1)))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(0, 2**52 - 1) | st.integers(0, 9), max_size=40), st.integers(0, 40))
def test_the_index_finds_what_a_binary_search_does(numbers, kept):
    wanted = np.array(numbers, dtype=np.uint64)
    hashes = np.unique(wanted[:kept])
    places, known = _Index(hashes).find(wanted)
    np.testing.assert_array_equal(places, np.searchsorted(hashes, wanted))
    np.testing.assert_array_equal(known, np.isin(wanted, hashes))


@settings(derandomize=True, max_examples=200)
@given(st.text(st.sampled_from("e\u0301\u0323é，Ａ㎏ｶﾞ\u1100\u1161한\u3000电ẛ") | st.characters()))
def test_texts_are_normalised_as_nfkc(text):
    assert _normalised(text) == " ".join(unicodedata.normalize("NFKC", text).casefold().split())

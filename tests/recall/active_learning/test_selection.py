import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelpair_recall.active_learning import diversity, uncertainty
from labelpair_recall.active_learning.diversity import diverse_sample, embed_texts
from labelpair_recall.fusion import Fusion
from paircore.records import Record
from tests.tiny import single_label_rows


def clusters(sizes):
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    embeddings = np.eye(8)[cluster] + np.random.default_rng(0).normal(0, 0.03, (len(cluster), 8))
    return (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).astype(np.float32), cluster


def test_the_measures_of_uncertainty():
    probabilities = np.array([[0.5, 0.5], [0.9, 0.1], [1.0, 0.0]])
    assert uncertainty.least_confidence(probabilities, multi_label=False) == pytest.approx([0.5, 0.1, 0])
    assert uncertainty.least_confidence(probabilities, multi_label=True) == pytest.approx([0.75, 0.19, 0])
    assert uncertainty.entropy(probabilities, multi_label=False)[[0, 2]] == pytest.approx([np.log(2), 0])
    assert uncertainty.entropy(probabilities, multi_label=True)[[0, 2]] == pytest.approx([np.log(4), 0])


@pytest.mark.parametrize("multi_label", [False, True])
def test_sure_members_disagree_only_where_they_differ(multi_label):
    one, other = np.array([[1.0, 0], [1, 0]]), np.array([[1.0, 0], [0, 1]])
    assert uncertainty.disagreement([one, one, other], multi_label=multi_label) == pytest.approx([0, 2 / 3])


def test_each_member_of_the_committee_has_its_own_opinion():
    members = uncertainty.lone_probabilities(Fusion([1.0, 9.0], 0.0, False), np.array([[[1.0, 0], [0, 1]]]))
    assert [member.argmax() for member in members] == [0, 1]
    embeddings, cluster = clusters([3, 3])
    votes = uncertainty.neighbour_probabilities(embeddings, embeddings[[0, 5]], np.eye(2, dtype=bool))
    assert (votes.argmax(axis=1) == cluster).all()


def test_a_likely_rare_label_is_worth_more():
    common, rare, neither = uncertainty.rare_label_weight(
        np.array([[0.9, 0.1], [0.1, 0.9], [0, 0]]), np.array([100, 2])
    )
    assert rare > 1.5 * common
    assert neither == 1


def test_every_cluster_gets_a_pick_before_any_gets_two_and_the_largest_comes_first():
    embeddings, cluster = clusters([20, 100, 40, 30])
    assert cluster[diverse_sample(embeddings, np.ones(190), 4, seed=0)].tolist() == [1, 2, 3, 0]


def test_an_uncertain_cluster_comes_before_a_larger_sure_one():
    embeddings, cluster = clusters([100, 10])
    assert cluster[diverse_sample(embeddings, np.where(cluster, 0.9, 0.01), 1, seed=0)] == [1]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.sampled_from([0, 0.5, 1]), min_size=1, max_size=30), st.integers(1, 40))
def test_picks_are_distinct_and_as_many_as_can_be(utility, count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diversity, "_CANDIDATES", 7)
        patch.setattr(diversity, "_PICKS_AT_ONCE", 3)
        picks = diverse_sample(np.ones((len(utility), 1), dtype=np.float32), np.array(utility), count, seed=0)
    assert len(set(picks.tolist())) == len(picks) == min(count, len(utility))


def test_the_embeddings_put_texts_of_one_topic_together():
    rows = single_label_rows(80)
    embeddings = embed_texts([Record("", {"text": row["text"]}) for row in rows], None, seed=0)
    nearest = (embeddings @ embeddings.T - 9 * np.eye(80)).argmax(axis=1)
    assert np.mean(nearest % 4 == np.arange(80) % 4) > 0.8

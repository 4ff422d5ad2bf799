from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax

from labelpair_recall.early_exits import STUDENT_COLUMN, EarlyExit
from labelpair_recall.fusion import Fusion
from labelpair_recall.model import Recall
from labelpair_recall.shortlist import Shortlist, answers, margins
from labelpair_rerank.fusion import RerankFusion, fit_rerank_fusion
from paircascade.expected_losses import spread_of_change
from paircascade.gates import Gates, fit_gates
from paircascade.scores import HeldOutScores, RerankScores
from paircore.settings.schema import RerankSettings

HELD, ROWS = slice(1000), 20_000
NO_ZERO_SHOT = np.zeros(6, dtype=bool)


def two_scorers(threshold=None, first=0):
    multi = threshold is not None
    lexical = Fusion([1], 0, multi)
    fusions, exits = (Fusion([1, 1], 0, multi), lexical), [EarlyExit([first], lexical)]
    return Recall([None, None], *fusions, Shortlist(0, 2, 6), threshold, exits=exits)


def draw(threshold=None, useful=True):
    """What the first stage knows, what only the next one does, and the truth."""
    rng = np.random.default_rng(0)
    known, hidden = rng.normal(size=(2, ROWS, 6)) * [[[3]], [[1]]]
    odds = known + hidden * useful
    if threshold:
        return known, hidden, rng.random(odds.shape) < expit(odds)
    return known, hidden, rng.multinomial(1, softmax(odds, axis=1)).astype(bool)


def draw_calibrated(threshold=None):
    """The first stage is calibrated by itself, as recall is. The next adds a log likelihood ratio."""
    known, noise, targets = draw(threshold, useful=False)
    return known, targets - 0.5 + noise, targets


def gates_for(held_out, targets, recall, rerank_fusion, max_loss, for_speed=True, zero_shot=NO_ZERO_SHOT):
    return fit_gates(
        held_out, targets, recall, rerank_fusion, max_loss, for_speed=for_speed, zero_shot=zero_shot
    )


def with_reranker(known, hidden, targets):
    """Held-out scores where the n-grams copy recall exactly, and the reranker's fusion."""
    recalled, shortlisted = softmax(known, axis=1)[HELD], np.ones(known.shape, dtype=bool)[HELD]
    rerank = RerankScores(np.arange(1000), targets[HELD], recalled, recalled, shortlisted, hidden[HELD])
    rerank_fusion = fit_rerank_fusion(
        recalled, shortlisted, rerank.logits, rerank.targets, np.ones(6), None, RerankSettings()
    )
    return HeldOutScores(np.stack([known, 0 * known], axis=-1)[:3000], rerank=rerank), rerank_fusion


def test_a_margin_is_the_way_to_another_answer():
    probabilities = np.array([[0.6, 0.3, 0.1], [0.2, 0.4, 0.4]])
    assert margins(probabilities, None) == pytest.approx([np.log(2), 0])
    assert margins(probabilities, 0.5) == pytest.approx([np.log(1.5), np.log(1.5)])


@pytest.mark.parametrize("threshold", [None, 0.5])
@pytest.mark.parametrize("max_loss", [0.002, 0.01, 0.03])
def test_the_early_exit_spends_its_loss_and_no_more_on_new_rows(threshold, max_loss):
    known, hidden, targets = draw(threshold)
    recall, scorer_scores = two_scorers(threshold), np.stack([known, hidden], axis=-1)
    gates = gates_for(HeldOutScores(scorer_scores[:4000]), targets[:4000], recall, None, max_loss)
    lexical_prediction, full = (
        recall.lexical_fusion.probabilities(known[..., None]),
        recall.fusion.probabilities(scorer_scores),
    )
    gated = np.where(
        margins(lexical_prediction, threshold)[:, None] >= gates.exits[0].margin, lexical_prediction, full
    )

    def micro_f1(probabilities):
        answered = answers(probabilities, threshold)
        return 2 * (answered & targets).sum() / (answered.sum() + targets.sum())

    assert micro_f1(full) - micro_f1(gated) == pytest.approx(max_loss, abs=0.002, rel=0.25)


def test_there_is_no_gate_unasked_or_on_too_few_rows():
    *scores, targets = draw()
    for rows, asked_for in ((ROWS, False), (29, True)):
        held = HeldOutScores(np.stack(scores, axis=-1)[:rows])
        assert gates_for(held, targets[:rows], two_scorers(), None, 0.1, asked_for) == Gates(
            two_scorers().exits, None
        )


def test_a_zero_shot_label_rules_out_the_early_exit_but_not_the_rerankers_gate():
    known, hidden, targets = draw()
    held, rerank_fusion = with_reranker(known, hidden, targets)
    arguments = held, targets[:3000], two_scorers(), rerank_fusion, 1
    assert gates_for(*arguments).exits[0].margin == 0
    assert gates_for(*arguments, zero_shot=np.arange(6) == 5) == Gates(two_scorers().exits, 0)


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_a_student_that_knows_other_things_than_recall_is_charged_only_where_it_is_likely_wrong(threshold):
    one, other = 2 * np.random.default_rng(1).normal(size=(2, ROWS, 6))
    truth = expit(one + other) if threshold else softmax(one + other, axis=1)
    rng = np.random.default_rng(2)
    targets = rng.random(truth.shape) < truth if threshold else rng.multinomial(1, truth).astype(bool)
    held = HeldOutScores(np.stack([one, 0 * one], axis=-1), other[..., None])
    recall = two_scorers(threshold, STUDENT_COLUMN)
    gates = gates_for(held, targets, recall, None, 0.01)
    recalled, lexical_prediction = (
        recall.fusion.probabilities(held.recall),
        recall.lexical_fusion.probabilities(held.student),
    )
    lost = (
        (truth - (threshold or 0))
        * (1.0 * answers(recalled, threshold) - answers(lexical_prediction, threshold))
    ).sum(axis=1)
    stopped = margins(lexical_prediction, threshold) >= gates.exits[0].margin
    assert lost[stopped].clip(min=0).sum() / targets.sum() == pytest.approx(0.01, abs=0.002)


@pytest.mark.parametrize("useful", [True, False])
def test_the_rerankers_gate_skips_what_it_can_and_loses_little_on_new_rows(useful):
    known, hidden, targets = draw(useful=useful)
    recalled, shortlisted = softmax(known, axis=1), np.ones(known.shape, dtype=bool)
    held, rerank_fusion = with_reranker(known, hidden, targets)
    gates = gates_for(held, targets[:3000], two_scorers(), rerank_fusion, 0.0005, for_speed=False)
    asked = replace(rerank_fusion, rerank_margin=gates.rerank_margin).within_margin(
        recalled, shortlisted, None
    )
    auto, always = (
        targets[answers(rerank_fusion.probabilities(recalled, mask, hidden), None)].mean()
        for mask in (asked, shortlisted)
    )
    assert always - auto < 0.005
    assert 0.4 < asked.any(axis=1).mean() < 0.85 if useful else asked.any(axis=1).mean() < 0.25


@pytest.mark.parametrize("max_loss", [0, 0.005, 0.03])
def test_an_early_exit_pays_for_the_reranker_that_it_skips(max_loss):
    """All that an exit loses is the reranker's."""
    known, hidden, targets = draw_calibrated()
    recalled, shortlisted = softmax(known, axis=1), np.ones(known.shape, dtype=bool)
    held, rerank_fusion = with_reranker(known, hidden, targets)
    gates = gates_for(held, targets[:3000], two_scorers(), rerank_fusion, max_loss)
    asked = replace(rerank_fusion, rerank_margin=gates.rerank_margin).within_margin(
        recalled, shortlisted, None
    )
    asked[margins(recalled, None) >= (np.inf if gates.exits[0].margin is None else gates.exits[0].margin)] = (
        False
    )
    auto, always = (
        targets[answers(rerank_fusion.probabilities(recalled, mask, hidden), None)].mean()
        for mask in (asked, shortlisted)
    )
    assert always - auto < max_loss * 1.25 + 0.002
    assert (gates.exits[0].margin is None) == (max_loss == 0)
    assert max_loss or asked.all()


@pytest.mark.parametrize("max_loss", [0.005, 0.02])
def test_two_exits_share_the_loss_and_save_more_than_either(max_loss):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(ROWS, 6, 3)) * [3, 1.5, 1]
    targets = rng.multinomial(1, softmax(scores.sum(axis=-1), axis=1)).astype(bool)
    exits = [EarlyExit([0], Fusion([0.7], 0, False)), EarlyExit([0, 1], Fusion([1, 1], 0, False), True)]

    def work_and_loss(own):
        recall = replace(two_scorers(), fusion=Fusion([1, 1, 1], 0, False), exits=own)
        gated, work = (full := recall.fusion.probabilities(scores)), np.full(ROWS, 1.45)
        for each in gates_for(HeldOutScores(scores[:4000]), targets[:4000], recall, None, max_loss).exits[
            ::-1
        ]:
            early = each.fusion.probabilities(scores[..., each.scorers])
            stops = margins(early, None) >= (np.inf if each.margin is None else each.margin)
            gated, work[stops] = np.where(stops[:, None], early, gated), 0.45 * each.reads_title
        return work.mean(), targets[answers(full, None)].mean() - targets[answers(gated, None)].mean()

    work, loss = work_and_loss(exits)
    assert loss == pytest.approx(max_loss, abs=0.003, rel=0.25)
    assert work < min(work_and_loss([each])[0] for each in exits)


@pytest.mark.parametrize("useful", [True, False])
def test_a_reranker_that_shows_no_gain_is_not_run(useful):
    known, hidden, targets = draw(useful=useful)
    held, rerank_fusion = with_reranker(known, hidden, targets)
    gates = gates_for(held, targets[:3000], two_scorers(), rerank_fusion, 0.0005, for_speed=False)
    assert (rerank_fusion.helps, gates.rerank_margin != 0) == (useful, useful)


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_a_rerank_margin_from_a_hundred_rows_keeps_its_promise_on_new_ones(threshold):
    known, logits, targets = draw_calibrated(threshold)
    recall, shortlisted = replace(two_scorers(threshold), exits=[]), np.ones(known.shape, dtype=bool)
    scores, recalled = np.dstack([known, 0 * known]), recall.lexical_fusion.probabilities(known[..., None])
    rerank_fusion = RerankFusion(recall.fusion, True, recall.lexical_fusion, None)
    truth, arrays = rerank_fusion.probabilities(recalled, shortlisted, logits), (targets, recalled, recalled)
    for rows in np.arange(1000).reshape(10, 100):
        rerank = RerankScores(rows, *(each[rows] for each in (*arrays, shortlisted, logits)))
        held = HeldOutScores(scores[HELD], rerank=rerank)
        margin = gates_for(held, targets[HELD], recall, rerank_fusion, 0.002).rerank_margin
        asked = replace(rerank_fusion, rerank_margin=margin).within_margin(recalled, shortlisted, threshold)
        auto = rerank_fusion.probabilities(recalled, asked, logits)
        forgone = 1.0 * answers(truth, threshold) - answers(auto, threshold)
        assert 0.0001 < ((truth - (threshold or 0)) * forgone).sum() / targets.sum() < 0.002


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_a_useless_reranker_that_shows_a_gain_by_chance_gets_little_weight(threshold):
    known, hidden, targets = draw(threshold, useful=False)
    recalled = two_scorers(threshold).lexical_fusion.probabilities(known[..., None])
    arrays, others = (recalled, np.ones(known.shape, dtype=bool), hidden, targets), (np.ones(6), threshold)
    samples = [[each[rows] for each in arrays] for rows in np.arange(6000).reshape(-1, 60)]
    judged, unjudged = (
        [fit_rerank_fusion(*each, *others, RerankSettings(), fewest) for each in samples]
        for fewest in (50, 61)
    )
    lucky = [at for at, each in enumerate(judged) if each.helps]
    shrunk, fitted = ([own[at].fusion.weights[1] for at in lucky] for own in (judged, unjudged))
    assert 0 < len(lucky) < 10 and np.mean(shrunk) < 0.5 * np.mean(fitted)


def test_an_exit_from_a_hundred_rows_keeps_its_promise_on_new_ones():
    known, logits, targets = draw_calibrated()
    recall, scores = two_scorers(), np.dstack([known, logits])
    early, full = recall.lexical_fusion.probabilities(known[..., None]), recall.fusion.probabilities(scores)
    lost = full.max(axis=1) - full[answers(early, None)]
    for rows in np.arange(2000).reshape(20, 100):
        (early_exit,) = gates_for(HeldOutScores(scores[rows]), targets[rows], recall, None, 0.003).exits
        assert 0 < lost[margins(early, None) >= early_exit.margin].sum() / ROWS < 0.003


def test_an_exit_keeps_its_promise_where_a_hundred_rows_underrate_the_next_stage():
    known, noise, targets = draw(useful=False)
    scores = np.dstack([known, 0.3 * (0.3 * (targets - 0.5) + noise)])
    recall = replace(two_scorers(), fusion=Fusion([1, 1 / 3], 0, False))
    early, full, truth = (softmax(scores @ [1, weight], axis=1) for weight in (0, 1 / 3, 1))
    lost = truth[answers(full, None)] - truth[answers(early, None)]
    for rows in np.arange(2000).reshape(20, 100):
        (early_exit,) = gates_for(HeldOutScores(scores[rows]), targets[rows], recall, None, 0.002).exits
        assert lost[margins(early, None) >= early_exit.margin].sum() / ROWS < 0.002


def test_candidates_that_a_stage_did_not_score_do_not_hide_its_spread():
    known, logits, _ = draw_calibrated()
    before, after = softmax(known, axis=1), softmax(known + logits, axis=1)
    scored = np.broadcast_to(np.arange(ROWS)[:, None] % 2 == 0, known.shape)
    partly = spread_of_change(before, np.where(scored, after, before), two_scorers(), scored)
    assert partly == pytest.approx(spread_of_change(before, after, two_scorers()), abs=0.03)

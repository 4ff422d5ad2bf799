import math

import pytest
import torch

from pairtrain.losses import simcse_loss, softmax_terms


def softmax_loss(logits, targets, counts):
    terms = softmax_terms(logits, targets, counts)
    return terms.losses @ terms.shares


def test_with_one_match_it_is_cross_entropy():
    logits = torch.tensor([1.0, 2.0, 0.5, -1.0, 3.0])
    expected = -(logits[:3].log_softmax(0)[0] + logits[3:].log_softmax(0)[1]) / 2
    assert softmax_loss(logits, torch.tensor([1, 0, 0, 0, 1]).bool(), [3, 2]).item() == pytest.approx(
        expected.item()
    )


def test_matches_do_not_compete_with_each_other():
    loss = softmax_loss(torch.tensor([0.0, 30.0, 0.0]), torch.tensor([1, 1, 0]).bool(), [3])
    assert loss.item() == pytest.approx(math.log(2) / 2)


@pytest.mark.parametrize("match", [False, True])
def test_a_text_with_nothing_to_compare_still_teaches(match):
    logits = torch.tensor([0.0, 0.0], requires_grad=True)
    softmax_loss(logits, torch.tensor([match, match]), [2]).backward()
    assert logits.grad.tolist() == [-0.25 if match else 0.25] * 2


def test_simcse_asks_each_text_for_its_own_other_view():
    views = torch.eye(3)
    assert simcse_loss(views, 5 * views).item() == pytest.approx(0, abs=1e-6)
    assert simcse_loss(views, views.roll(1, 0)).item() == pytest.approx(20)
    assert simcse_loss(views, torch.ones(3, 3)).item() == pytest.approx(1.0986, abs=1e-4)

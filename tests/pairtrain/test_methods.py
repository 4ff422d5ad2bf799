"""Each method against values worked out from its formula."""

import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from paircore.settings.methods import Methods
from pairtrain.loop import Trainer
from pairtrain.methods.long_tail import Experts, MemoryBank, expert_weight
from pairtrain.methods.loss_weights import GradientHarmoniser, class_weights
from pairtrain.methods.regularisation import divergences, dropped_samples, layer_rates, mixed
from pairtrain.objective import ForwardPass, Objective, Targets

LOGITS = torch.tensor([[0.8, 0.1, 0.1], [0.5, 0.25, 0.25]]).log()
TARGETS = Targets(torch.tensor([[1, 0, 0], [0, 1, 0]]).bool(), [3, 3])
log = math.log


def loss(logits=LOGITS, targets=TARGETS, competing=True, **methods):
    return Objective(Methods(**methods), competing=competing).loss_of(logits, targets).item()


def test_class_weights_are_the_largest_count_over_the_labels_own():
    targets = np.array([[1, 0], [1, 0], [1, 0], [0, 1]], dtype=bool)
    assert class_weights(targets, multi_label=False).tolist() == [[1, 1]] * 3 + [[3, 3]]
    assert class_weights(targets, multi_label=True).tolist() == [[1, 1]] * 3 + [[1, 3]]
    weighted = Targets(TARGETS.values, [3, 3], torch.tensor([[1.0] * 3, [3.0] * 3]))
    assert loss(targets=weighted) == pytest.approx(-(log(0.8) + 3 * log(0.25)) / 2)


def test_focal_loss():
    assert loss(focal=2) == pytest.approx(-(0.2**2 * log(0.8) + 0.75**2 * log(0.25)) / 2)
    logits, targets = torch.tensor([0.9, 0.4]).logit(), Targets(torch.tensor([True, False]), [2])
    expected = -(0.1**2 * log(0.9) + 0.4**2 * log(0.6)) / 2
    assert loss(logits, targets, competing=False, focal=2) == pytest.approx(expected, rel=1e-5)


def test_a_focal_power_below_one_has_a_slope_where_the_answer_is_certain():
    logits = torch.tensor([[90.0, 0.0, 0.0], [0.0, 90.0, 0.0]], requires_grad=True)
    Objective(Methods(focal=0.5), competing=True).loss_of(logits, TARGETS).backward()
    assert logits.grad.isfinite().all()


def test_ghm_weighs_by_the_inverse_density_of_gradient_norms():
    harmoniser, easy, hard = GradientHarmoniser(), -log(0.95), -log(0.45)
    assert harmoniser(torch.tensor([easy, easy, easy, hard])).tolist() == pytest.approx([2 / 3] * 3 + [2])
    # The running counts become 0.75 × 0.75 + 0.25 and 0.75 × 0.25 + 0.25.
    first, second = harmoniser(torch.tensor([easy, hard])).tolist()
    assert first / second == pytest.approx(0.4375 / 0.8125)
    targets = Targets(torch.ones(4, dtype=torch.bool), [4])
    found = loss(torch.tensor([0.95, 0.95, 0.95, 0.45]).logit(), targets, competing=False, ghm=True)
    assert found == pytest.approx((easy + hard) / 2, rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_label_smoothing_is_torchs(seed):
    torch.manual_seed(seed)
    logits, labels = torch.randn(6, 5), torch.randint(5, (6,))
    targets = Targets(functional.one_hot(labels, 5).bool(), [5] * 6)
    expected = functional.cross_entropy(logits, labels, label_smoothing=0.2)
    assert loss(logits, targets, smoothing=0.2) == pytest.approx(expected.item(), rel=1e-5)
    expected = functional.binary_cross_entropy_with_logits(logits, 0.8 * targets.values + 0.1)
    assert loss(logits, targets, competing=False, smoothing=0.2) == pytest.approx(expected.item(), rel=1e-5)


def test_r_drop_is_the_mean_of_both_kl_divergences():
    kl = (0.8 * log(0.8 / 0.5) + 0.2 * log(0.2 / 0.5) + 0.5 * log(0.5 / 0.8) + 0.5 * log(0.5 / 0.2)) / 2
    one, other = torch.tensor([0.8, 0.2]), torch.tensor([0.5, 0.5])
    assert divergences(one.log() + 3, other.log(), [2], competing=True).item() == pytest.approx(kl, rel=1e-5)
    assert divergences(one.logit(), other.logit(), [2], competing=False).item() == pytest.approx(kl, rel=1e-5)


@pytest.mark.parametrize("r_drop_rows", [None, [True, False], [False, False]])
def test_r_drop_adds_the_divergence_of_two_passes_for_the_chosen_rows(r_drop_rows):
    passes = iter([LOGITS, LOGITS.flip(0)])
    targets = Targets(TARGETS.values, [3, 3], r_drop_rows=r_drop_rows and torch.tensor(r_drop_rows))
    forward_pass = ForwardPass(torch.zeros(1), lambda _: next(passes), nn.Identity())
    kl = (0.3 * log(0.8 / 0.5) + 2 * 0.15 * log(0.25 / 0.1)) / 2
    expected = -log(0.8 * 0.25 * 0.5 * 0.1) / 4 + 3 * kl * np.mean(r_drop_rows or [True])
    found = Objective(Methods(r_drop=3), competing=True)(forward_pass, targets).loss
    assert found.item() == pytest.approx(expected, rel=1e-5)


def test_multi_sample_dropout_has_five_rates_and_averages_their_losses():
    torch.manual_seed(0)
    rates = [(sample == 0).float().mean().item() for sample in dropped_samples(torch.ones(20_000))]
    assert rates == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5], abs=0.01)
    torch.manual_seed(1)
    expected = np.mean([loss(sample) for sample in dropped_samples(LOGITS)])
    torch.manual_seed(1)
    objective = Objective(Methods(multi_sample_dropout=True), competing=True)
    assert objective(ForwardPass(LOGITS, nn.Identity(), nn.Identity()), TARGETS).loss.item() == pytest.approx(
        expected
    )


def test_fgm_adds_the_loss_of_states_moved_up_the_gradient():
    # The logit 3a + 4b falls by 5 for a step of length 1 against (3, 4).
    forward_pass = ForwardPass(
        torch.tensor([[1.0, 0.0]]), nn.Identity(), lambda own: own @ torch.tensor([3.0, 4.0])
    )
    found = Objective(Methods(fgm=0.5), competing=False)(
        forward_pass, Targets(torch.tensor([True]), [1])
    ).loss
    assert found.item() == pytest.approx(log(1 + math.exp(-3)) + log(1 + math.exp(-0.5)))


def test_each_layer_moves_by_its_own_rate():
    layers = nn.ModuleList(nn.Linear(1, 1, bias=False) for _ in range(3))
    for layer in layers:
        nn.init.zeros_(layer.weight)
    trainer = Trainer(layers, torch.device("cpu"), 1, 1e-3, rates=layer_rates(list(layers), 0.5))
    trainer.run([0], lambda _: -sum(layer.weight.sum() for layer in layers), lambda _: None)
    assert [layer.weight.item() / 1e-3 for layer in layers] == pytest.approx([0.25, 0.5, 1], abs=1e-3)


def test_mixup_blends_partners_by_a_beta_share():
    torch.manual_seed(0)
    mixture, partners, share = mixed(torch.eye(5), 0.25)
    assert sorted(partners.tolist()) == [0, 1, 2, 3, 4]
    assert torch.allclose(mixture, share * torch.eye(5) + (1 - share) * torch.eye(5)[partners])
    shares = [mixed(torch.eye(2), 0.25)[2] for _ in range(2000)]
    assert (np.mean(shares), np.var(shares)) == pytest.approx((0.5, 1 / (4 * (2 * 0.25 + 1))), abs=0.02)


def test_the_memory_bank_keeps_running_means_and_scores_against_them():
    bank, first_two = MemoryBank(3, 2), torch.eye(3).bool()[:2]
    assert bank(torch.tensor([[2.0, 1.0], [0.0, 1.0]]), first_two).item() == 0
    # From the centre (1, 1), (-2, 5) has a cosine of -0.6 with its own label and 0.6 with the other.
    right = 1 / (1 + math.exp(6))
    found = bank(torch.tensor([[-2.0, 5.0]]), first_two[:1])
    assert found.item() == pytest.approx(-((1 - right) ** 2) * log(right), rel=1e-5)
    assert bank.means.flatten().tolist() == pytest.approx([1.6, 1.4, 0, 1, 0, 0])


def test_an_experts_weight_falls_as_the_student_catches_up():
    weights = [expert_weight(student, 0.5) for student in (0, 0.4, 0.45, 0.5, 0.9)]
    assert weights == pytest.approx([1, 1, 0.5, 0, 0])


def test_lfme_weighs_rows_by_confidence_and_distils_at_a_temperature_of_two():
    said = torch.tensor([[0.9, 0.1, 1, 1], [0.4, 0.6, 1, 1], [1, 1, 0.8, 0.2]]).log()
    head = torch.tensor([True, True, False, False])
    experts, rows = Experts(said, torch.eye(4).bool()[:3], [head, ~head]), torch.arange(3)
    assert experts.row_weights(rows, 0).tolist() == pytest.approx([0.45, 0.3, 0.8])
    assert experts.row_weights(rows, 0.5).tolist() == pytest.approx([0.725, 0.65, 0.9])
    # At that temperature the expert's odds of 9 become 3, and the student's of 4 become 2.
    found = experts(torch.tensor([[4.0, 1, 7, 7]]).log(), rows[:1])
    assert found.item() == pytest.approx(-(0.75 * log(2 / 3) + 0.25 * log(1 / 3)))

import pytest
import torch

from pairtrain.loop import Trainer


def rates(steps, count):
    """With a constant slope, Adam moves a weight by just the rate."""
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    places = [0.0]
    trainer = Trainer(model, torch.device("cpu"), steps, 1e-3)
    trainer.run(range(count), lambda _: -model.weight.sum(), lambda _: places.append(model.weight.item()))
    return (torch.tensor(places).diff() / 1e-3).tolist()


def test_the_rate_warms_up_and_falls_over_a_known_number_of_steps():
    assert rates(20, 20) == pytest.approx([0.5, 1, *(n / 18 for n in range(18, 0, -1))], abs=0.01)


def test_the_rate_can_follow_the_share_that_is_done():
    shares = iter([0.05, 0.1, 0.55, 1.2])
    assert rates(lambda: next(shares), 4) == pytest.approx([0.5, 1, 0.5, 0], abs=0.01)

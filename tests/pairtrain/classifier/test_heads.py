import pytest
import torch

from pairtrain.backbones.loading import load_backbone
from pairtrain.classifier.heads import FRESH_HEADS
from pairtrain.classifier.model import FoldClassifier, FrozenLayers

SEQUENCES = [[2, 7, 8, 3], [2, 9, 3], [2, 10, 11, 12, 3]]


@pytest.mark.parametrize("head", ["cnn", "bilstm"])
def test_a_head_on_every_layer_ignores_what_all_texts_have_in_common(backbone, head):
    """Left in, that kept such a head from learning anything on a real BERT."""
    frozen_layers = FrozenLayers(load_backbone(backbone).encoder, 1, [0], torch.device("cpu"))
    model = FoldClassifier(frozen_layers, 1, FRESH_HEADS[head](4, 32, 1))
    model.centre_on(SEQUENCES)
    before = model.vectors(SEQUENCES)
    model.stack[-1].output_norm.bias.data += 5
    model.centre_on(SEQUENCES)
    assert model.vectors(SEQUENCES).numpy() == pytest.approx(before.numpy(), abs=1e-4)
    assert before.std(dim=0).max() > 0.01


@torch.no_grad()
def test_a_prototype_head_gives_scaled_cosines_with_each_labels_mean():
    head = FRESH_HEADS["prototype"](3, 2, 1)
    vectors = head.pool(torch.tensor([[5.0, 0], [0, 2], [-3, 4]])[:, None, None])
    head.initialise(vectors, torch.tensor([[1, 0, 0], [1, 0, 0], [0, 1, 0]]).bool())
    # The third label has no rows, and starts from the sum of all three: (0.4, 1.8).
    cosines = [0.5**0.5, -0.6, 0.4 / 3.4**0.5]
    assert head(vectors)[0].tolist() == pytest.approx([14 * each for each in cosines])


def test_a_prototype_head_reads_the_mean_state_and_no_padding(backbone):
    encoder, short = load_backbone(backbone).encoder, [2, 7, 9, 3]
    frozen_layers = FrozenLayers(encoder, 1, [0], torch.device("cpu"))
    with frozen_layers.exactly():
        vector = FoldClassifier(frozen_layers, 1, FRESH_HEADS["prototype"](4, 32, 1)).vectors(
            [short, [2, *range(5, 20), 3]]
        )[0]
    ids = torch.tensor([short])
    mean = encoder(ids, torch.zeros_like(ids), torch.ones_like(ids))[-1][0].mean(dim=0)
    assert vector.tolist() == pytest.approx((mean / mean.norm()).tolist(), abs=1e-5)

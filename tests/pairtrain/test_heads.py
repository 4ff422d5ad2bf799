import pytest
import torch

from pairtrain.backbone import load_backbone
from pairtrain.classifier.heads import FRESH_HEADS
from pairtrain.classifier.stem import Stem
from pairtrain.classifier.top import Top

SEQUENCES = [[2, 7, 8, 3], [2, 9, 3], [2, 10, 11, 12, 3]]


@pytest.mark.parametrize("head", ["cnn", "bilstm"])
def test_a_head_on_every_layer_ignores_what_all_texts_have_in_common(backbone, head):
    """Left in, that kept such a head from learning anything on a real BERT."""
    stem = Stem(load_backbone(backbone).encoder, 1, [0], torch.device("cpu"))
    top = Top(stem, 1, FRESH_HEADS[head](4, 32, 1))
    top.centre_on(SEQUENCES)
    before = top.vectors(SEQUENCES)
    top.stack[-1].output_norm.bias.data += 5
    top.centre_on(SEQUENCES)
    assert top.vectors(SEQUENCES).numpy() == pytest.approx(before.numpy(), abs=1e-4)
    assert before.std(dim=0).max() > 0.01

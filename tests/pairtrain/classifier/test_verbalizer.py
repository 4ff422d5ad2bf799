import pytest
import torch
import transformers

from paircore.labels import Label, LabelSet
from paircore.onnx.text_encoder import TextFormat
from pairtrain.backbones.loading import load_backbone
from pairtrain.classifier.model import FoldClassifier, FrozenLayers
from pairtrain.classifier.verbalizer import MlmHead, VerbalizerHead
from tests.tiny import save_backbone

LABELS = LabelSet([Label("a", "电池", keywords=("锂极", "鑫", "膜")), Label("b", keywords=("鑫", "频波"))])


@pytest.mark.parametrize("architecture", ["bert", "ernie", "roberta"])
def test_pet_starts_as_the_language_models_own_logits_of_the_words(tmp_path, architecture):
    backbone = load_backbone(save_backbone(tmp_path, architecture))
    text_format, mlm_head = TextFormat(backbone.tokens, "这是[MASK][MASK]。", 32), MlmHead.of(backbone)
    words = mlm_head.words({"b": ["网", "通信"]}, LABELS, many=False)
    frozen_layers = FrozenLayers(backbone.encoder, 1, text_format.mask_positions, torch.device("cpu"))
    model = FoldClassifier(frozen_layers, 1, VerbalizerHead(mlm_head, words, 2, knowledgeable=False))
    sequences = text_format.sequences(["锂极液充"])
    theirs = transformers.AutoModelForMaskedLM.from_pretrained(tmp_path)(torch.tensor(sequences)).logits
    first, second = theirs[0, text_format.mask_positions].detach()

    def fit(word):
        one, other = backbone.tokens.encode([word], 2)[0]
        return (first[one] + second[other]).item() / 2

    expected = [fit("电池"), (fit("网网") + fit("通信")) / 2]
    assert model.logits(sequences)[0].tolist() == pytest.approx(expected, abs=0.02)


def test_words_are_names_and_keywords_that_the_vocabulary_can_spell(backbone):
    mlm_head = MlmHead.of(load_backbone(backbone))

    def spelt(many):
        words = mlm_head.words({}, LABELS, many=many)
        return [[mlm_head.tokens.decode(ids).replace(" ", "") for ids in own] for own in words]

    assert spelt(False) == [["电池"], ["频波"]]
    assert spelt(True) == [["电池", "锂极", "膜"], ["频波"]]


def test_kpt_drops_rare_and_unrelated_words_and_calibrates_the_rest(backbone):
    head = VerbalizerHead(MlmHead.of(load_backbone(backbone)), [[[5]] * 3, [[6]] * 2], 1, knowledgeable=True)
    head.word_vectors.zero_()
    head.word_vectors[..., 0] = torch.tensor([[2.0, -1, 1], [-1, -3, 0]])
    head.word_biases.copy_(torch.tensor([[5.0, 1, -9], [2, 4, 0]]))
    vectors = torch.zeros(2, 32)
    vectors[:, 0] = torch.tensor([1.0, -1])
    head.initialise(vectors, torch.eye(2).bool())
    assert head.used.tolist() == [[True, False, False], [True, True, False]]
    assert head(vectors).flatten().tolist() == pytest.approx([2, -2, -2, 2])

from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import save_file

from labelpair_rerank.packing import candidate_sequences
from labelpair_rerank.training.cross_encoder import CrossEncoder
from paircore.errors import ModelError
from paircore.onnx.text_encoder import TextFormat
from pairtrain.backbones.loading import load_backbone
from tests.tiny import save_backbone


@pytest.mark.parametrize("architecture", ["bert", "bert-cross"])
def test_an_untuned_pair_scores_as_the_checkpoints_own_head_does(tmp_path, architecture):
    folder = save_backbone(tmp_path, architecture)
    backbone = load_backbone(folder)
    text = TextFormat(backbone.tokens, "", 64).sequences(["锂极液"])
    ours = CrossEncoder(backbone, 0).pairs(text, [candidate_sequences(backbone.tokens, ["电池"], 8)]).logits()
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(
        "锂极液", "电池", return_tensors="pt", return_token_type_ids=True
    )
    if architecture == "bert":
        follows, unrelated = transformers.BertForNextSentencePrediction.from_pretrained(folder)(
            **inputs
        ).logits[0]
        theirs = follows - unrelated
    else:
        theirs = transformers.BertForSequenceClassification.from_pretrained(folder)(**inputs).logits[0, 0]
    torch.testing.assert_close(ours[0], theirs)


def test_special_tokens_in_a_text_are_text_and_only_the_prompt_has_masks(backbone):
    text_format = TextFormat(load_backbone(backbone).tokens, "关于[MASK][MASK]的", 32)
    (sequence,) = text_format.sequences(["锂[MASK][SEP]" + "极" * 100_000])
    assert text_format.mask_positions == [3, 4]
    assert (
        len(sequence),
        sequence.count(text_format.tokens.mask),
        sequence.count(text_format.tokens.end),
    ) == (32, 2, 1)


def test_capitals_are_lowered_for_a_vocabulary_without_them(backbone):
    capital, small = load_backbone(backbone).tokens.encode(["A", "a"], 4)
    assert capital == small


def test_only_a_masked_language_model_gets_a_prompt(tmp_path, backbone):
    assert load_backbone(backbone).fills_masks
    save_backbone(tmp_path)
    (tmp_path / "modules.json").write_text("[]")
    assert not load_backbone(str(tmp_path)).fills_masks


def test_a_failed_download_names_the_ways_out():
    with pytest.raises(ModelError, match=r"(?s)nobody/nothing.*--preset fast"):
        load_backbone("nobody/nothing")


def test_another_architecture_is_refused_by_name(tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="is a gpt2 model"):
        load_backbone(str(tmp_path))


def test_a_backbone_with_cut_off_or_missing_weights_is_refused(tmp_path):
    weights = Path(save_backbone(tmp_path)) / "model.safetensors"
    save_file({"unrelated": torch.zeros(1)}, weights)
    with pytest.raises(ModelError, match="lacks weights"):
        load_backbone(str(tmp_path))
    weights.unlink()
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(ModelError, match="Can't load the backbone"):
        load_backbone(str(tmp_path))

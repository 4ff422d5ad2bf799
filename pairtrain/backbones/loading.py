"""Loading a pretrained checkpoint into our own encoder.

docs/internals/extending.md says how to add an architecture.
"""

import json
import re
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers

from paircore.errors import ModelError
from paircore.onnx.tokens import Tokens
from paircore.store.backbone_identity import weights_checksum
from pairtrain.backbones.encoder import MASKED, Encoder, MatchHead, Shape
from pairtrain.pretraining.language_model import LanguageModel
from pairtrain.pretraining.run_folder import is_unfinished

ARCHITECTURES = ("bert", "ernie", "longformer", "mpnet", "roberta", "xlm-roberta")

_LAYER_PARTS = {
    "attention.self.query": "query",
    "attention.self.key": "key",
    "attention.self.value": "value",
    "attention.output.dense": "attention_output",
    "attention.output.LayerNorm": "attention_norm",
    "attention.attn.q": "query",
    "attention.attn.k": "key",
    "attention.attn.v": "value",
    "attention.attn.o": "attention_output",
    "attention.LayerNorm": "attention_norm",
    "intermediate.dense": "intermediate",
    "output.dense": "output",
    "output.LayerNorm": "output_norm",
}


@dataclass
class Backbone:
    """A pretrained model in our own modules: its tokenizer, its frozen encoder and a head for pairs."""

    name: str
    tokens: Tokens
    encoder: Encoder
    head: MatchHead
    """From the checkpoint's cross-encoder or next-sentence head, where it has one."""
    fills_masks: bool
    """Whether it was last trained as a masked language model, so that a prompt's masks mean something."""

    @property
    def can_be_packed(self) -> bool:
        """Whether it can rerank in the packed layout, which an attention bias by distance rules out."""
        return self.encoder.distance_bias is None

    @cached_property
    def checksum(self) -> str:
        configuration = astuple(self.encoder.shape), self.tokens.special, self.tokens.definition
        weights = (weight.cpu().numpy() for weight in self.encoder.state_dict().values())
        return weights_checksum(configuration, weights)


def load_backbone(name: str) -> Backbone:
    """Load a Hugging Face model by its name or from a folder."""
    tokenizer, checkpoint, _ = _from_pretrained(
        name, "give --backbone a folder that holds the model, or use --preset fast, which downloads nothing"
    )
    kinds = " ".join(checkpoint.config.architectures or ())
    fills_masks = tokenizer.mask_token_id is not None and ("MaskedLM" in kinds or "PreTraining" in kinds)
    tokens = _backbone_tokens(name, tokenizer)
    return _as_backbone(name, tokens, checkpoint, fills_masks and not _is_sentence_encoder(name))


def load_language_model(name: str) -> LanguageModel:
    """A backbone to train further. It reads a text just as `load_backbone`'s will."""
    tokenizer, checkpoint, missing = _from_pretrained(
        name, "or give --backbone a folder that holds the model"
    )
    if hasattr(checkpoint, "classifier"):
        raise ModelError(
            f"{name!r} is a cross-encoder or a classifier, whose head pre-training would spoil. "
            "Give --backbone a masked language model, such as google-bert/bert-base-chinese."
        )
    tokens = _backbone_tokens(name, tokenizer)
    # Copying also refuses, before the long run, a variant that `train` would refuse after it.
    positions = _as_backbone(name, tokens, checkpoint, fills_masks=False).encoder.shape.positions
    weights = {key: weight for key, weight in checkpoint.state_dict().items() if key not in missing}
    if tokens.mask is not None and not _is_sentence_encoder(name):
        model, loading = transformers.AutoModelForMaskedLM.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True
        )
        if not any("dense" in key for key in loading["missing_keys"]):
            prefix = f"{model.base_model_prefix}." if checkpoint is checkpoint.base_model else ""
            heads = {prefix + key: weights[key] for key in weights if re.search("pooler|seq_relation", key)}
            word_head = model.cls if hasattr(model, "cls") else model.lm_head
            return LanguageModel(model, word_head, tokenizer, tokens, positions, heads, set())
    return LanguageModel(checkpoint, None, tokenizer, tokens, positions, {}, missing)


def load_cross_encoder(name: str) -> tuple[Backbone, int]:
    """A pretrained cross-encoder just as it is, and the most tokens that it reads of a pair."""
    tokenizer, checkpoint, _ = _from_pretrained(name, "or give a folder that holds the model")
    if not hasattr(checkpoint, "classifier") or checkpoint.config.num_labels > 2:
        raise ModelError(
            f"{name!r} is not a cross-encoder: it has no head that gives a pair one score. "
            "Use a reranking model, such as cross-encoder/ms-marco-MiniLM-L6-v2."
        )
    tokens = _copy_tokenizer(name, tokenizer, lowercase=False)
    backbone = _as_backbone(name, tokens, checkpoint, fills_masks=False)
    return backbone, min(tokenizer.model_max_length, backbone.encoder.shape.positions)


def _from_pretrained(name: str, other_ways: str) -> tuple[Any, Any, set[str]]:
    """The tokenizer, the model, and the weights that its files lack, which are random."""
    if is_unfinished(Path(name)):
        raise ModelError(f"The pre-training in {name} is unfinished. Run its `labelpair pretrain` again.")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name)
        _check_architecture(name, config)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        checkpoint, loading = _model_class(config).from_pretrained(
            name, dtype=torch.float32, output_loading_info=True
        )
    except ModelError:
        raise
    except Exception as error:  # A cut-off download fails in as many ways as it has file formats.
        raise ModelError(
            f"Can't load the backbone {name!r}: {first_line(error)}\n"
            f"Check the name and the connection to huggingface.co (HF_ENDPOINT sets a mirror), {other_ways}."
        ) from error
    if missing := sorted(key for key in loading["missing_keys"] if re.search(r"(embeddings|encoder)\.", key)):
        raise ModelError(f"The backbone {name!r} lacks weights such as {missing[0]}. Download it again.")
    return tokenizer, checkpoint, set(loading["missing_keys"])


def first_line(error: Exception) -> str:
    return (str(error).strip() or repr(error)).splitlines()[0]


def _as_backbone(name: str, tokens: Tokens, checkpoint: Any, fills_masks: bool) -> Backbone:
    encoder = _copy_encoder(checkpoint.base_model)
    _check_copy(name, encoder, checkpoint.base_model)
    return Backbone(name, tokens, encoder, _copy_head(checkpoint), fills_masks)


def _check_architecture(name: str, config: Any) -> None:
    windows = getattr(config, "attention_window", 0)
    uneven = isinstance(windows, list) and len(set(windows)) > 1
    if config.model_type not in ARCHITECTURES or config.hidden_act not in ("gelu", "relu") or uneven:
        raise ModelError(
            f"The backbone {name!r} is a {config.model_type} model that labelpair can't export. "
            f"Use one of these architectures, with GELU or ReLU: {', '.join(ARCHITECTURES)}."
        )


def _model_class(config: Any) -> Any:
    if any("SequenceClassification" in kind for kind in config.architectures or ()):
        return transformers.AutoModelForSequenceClassification
    if config.model_type in ("bert", "ernie"):
        return transformers.AutoModelForNextSentencePrediction
    return transformers.AutoModel


def _is_sentence_encoder(name: str) -> bool:
    """Sentence encoders often keep their ancestor's configuration, but list their modules beside it."""
    if Path(name).is_dir():
        return (Path(name) / "modules.json").exists()
    found = transformers.utils.cached_file(
        name,
        "modules.json",
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )
    return found is not None


def _backbone_tokens(name: str, tokenizer: Any) -> Tokens:
    # bert-base-chinese keeps capitals but has none in its vocabulary: "LED" would be unknown.
    return _copy_tokenizer(name, tokenizer, lowercase="A" not in tokenizer.get_vocab())


def _copy_tokenizer(name: str, tokenizer: Any, *, lowercase: bool) -> Tokens:
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ModelError(f"The backbone {name!r} has no vocabulary. Add its tokenizer.json or vocab.txt.")
    definition = json.loads(tokenizer.backend_tokenizer.to_str())
    normalizer = definition.get("normalizer") or {}
    if lowercase and normalizer.get("type") == "BertNormalizer":
        normalizer["lowercase"] = True
    a_pair = tokenizer("a", "a")["input_ids"]
    return Tokens(
        json.dumps(definition, ensure_ascii=False),
        start=tokenizer.cls_token_id,
        end=tokenizer.sep_token_id,
        mask=tokenizer.mask_token_id,
        ends_between=a_pair.count(tokenizer.sep_token_id) - 1,
    )


@torch.no_grad()
def _copy_encoder(model: Any) -> Encoder:
    config, embeddings = model.config, model.embeddings
    # The others count positions from just after their padding id.
    first_position = 0 if config.model_type in ("bert", "ernie") else embeddings.padding_idx + 1
    positions = embeddings.position_embeddings.weight[first_position:]
    types = torch.zeros(2, config.hidden_size)
    if hasattr(embeddings, "token_type_embeddings"):
        types += embeddings.token_type_embeddings.weight[:2]
    if getattr(config, "use_task_id", False):
        types += embeddings.task_type_embeddings.weight[0]
    weights = {
        "words.weight": embeddings.word_embeddings.weight,
        "positions.weight": positions,
        "types.weight": types,
        "embedding_norm.weight": embeddings.LayerNorm.weight,
        "embedding_norm.bias": embeddings.LayerNorm.bias,
    }
    for key, weight in model.encoder.state_dict().items():
        if found := re.fullmatch(r"layer\.(\d+)\.(.+)\.(weight|bias)", key):
            weights[f"layers.{found[1]}.{_LAYER_PARTS.get(found[2])}.{found[3]}"] = weight
    shape = Shape(
        vocabulary=len(embeddings.word_embeddings.weight),
        positions=len(positions),
        width=config.hidden_size,
        inner_width=config.intermediate_size,
        heads=config.num_attention_heads,
        layers=config.num_hidden_layers,
        activation=config.hidden_act,
        epsilon=config.layer_norm_eps,
    )
    with torch.device("meta"):
        encoder = Encoder(shape)
    encoder.load_state_dict(weights, strict=False, assign=True)
    if config.model_type == "mpnet":
        buckets = model.encoder.relative_position_bucket(torch.arange(1 - shape.positions, shape.positions))
        encoder.distance_bias = model.encoder.relative_attention_bias(buckets).T.contiguous()
    if config.model_type == "longformer":
        # Its sliding window, and no global attention, which no checkpoint has learnt before fine-tuning.
        distances = torch.arange(1 - shape.positions, shape.positions).abs()
        encoder.distance_bias = MASKED * (distances[None] > config.attention_window[0] // 2)
    return encoder.eval().requires_grad_(False)


@torch.no_grad()
def _check_copy(name: str, encoder: Encoder, model: Any) -> None:
    ids = torch.arange(5, 17)[None] % encoder.shape.vocabulary
    ours = encoder.hidden_states(ids[0].tolist())[-1]
    if not torch.allclose(ours, model(input_ids=ids).last_hidden_state, atol=1e-3):
        raise ModelError(f"The backbone {name!r} is a variant that labelpair can't reproduce. Use another.")


@torch.no_grad()
def _copy_head(checkpoint: Any) -> MatchHead:
    head = MatchHead(checkpoint.config.hidden_size)
    classifier = getattr(checkpoint, "classifier", None)
    if classifier is not None and hasattr(classifier, "out_proj"):
        pool, classifier = classifier.dense, classifier.out_proj
    else:
        pool = checkpoint.base_model.pooler.dense
    head.pool.load_state_dict(pool.state_dict())
    if hasattr(checkpoint, "cls"):
        classifier, signs = checkpoint.cls.seq_relationship, [1.0, -1.0]  # Class 0 is "follows".
    elif classifier is not None and classifier.out_features <= 2:
        signs = [-1.0, 1.0][-classifier.out_features :]
    else:
        return head
    head.score.weight.copy_(torch.tensor([signs]) @ classifier.weight)
    head.score.bias.copy_(torch.tensor([signs]) @ classifier.bias)
    return head

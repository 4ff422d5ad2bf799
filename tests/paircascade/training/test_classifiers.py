"""Every method trains, exports and loads again."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

import labelpair
from paircascade.storage.load import load_cascade
from paircascade.storage.save import HELD_OUT
from paircascade.training import classifiers
from paircore.errors import LabelpairError
from paircore.progress import SILENT
from paircore.records import Record
from paircore.settings.methods import ClassifierSettings
from paircore.settings.schema import Settings
from paircore.store.model_folder import ModelFolder
from pairtrain.augmenting import back_translation
from pairtrain.augmenting.augmenter import Augmenter
from pairtrain.classifier import fitting
from pairtrain.classifier.heads import PrototypeHead
from tests.tiny import TOPICS, multi_label_rows, save_backbone, single_label_rows, wordy_rows

pytestmark = pytest.mark.slow

ROWS = [row for at, row in enumerate(single_label_rows(96)) if at % 4 < 2 or at < 32]
UNSEEN = single_label_rows(40, seed=5)
QUICK = {"folds": 2, "epochs": 100, "max_steps": 40, "batch_size": 8, "learning_rate": 0.005}
METHODS = {
    "linear": {},
    "prototype": {"head": "prototype"},
    "cnn": {"head": "cnn"},
    "bilstm": {"head": "bilstm", "learning_rate": 0.002},
    "pet": {"head": "pet"},
    "kpt": {"head": "kpt"},
    "p-tuning": {"head": "pet", "p_tuning": True},
    "all layers": {"tuned_layers": 12, "layer_decay": 0.5, "prompt": ""},
    "class weights": {"class_weights": True},
    "focal": {"focal": 2},
    "ghm": {"ghm": True},
    "smoothing": {"smoothing": 0.1},
    "r-drop": {"r_drop": 1, "r_drop_rows": "tail"},
    "multi-sample dropout": {"multi_sample_dropout": True},
    "fgm": {"fgm": 0.5},
    "mixup": {"mixup": 0.25},
    "memory bank": {"memory_bank": 1},
    "lfme": {"lfme": True},
    "augmentation": {"augment": ["eda", "swap", "cbert"]},
    "windows": {"max_tokens": 22, "windows": 2},
}
TOGETHER = {"focal": 2, "smoothing": 0.1, "r_drop": 1, "multi_sample_dropout": True, "fgm": 0.5}


def train(folder, backbone, *classifiers, rows=ROWS, export="float32", rerank=None, **options):
    config = {
        "classifiers": [QUICK | own for own in classifiers],
        "rerank": rerank or {"enabled": False},
        "export": {"cpu": export, "gpu": "float32" if export == "float32" else "float16"},
    }
    labelpair.train(rows, backbone=backbone, config=config, device="cpu", **options).save(folder)
    return ModelFolder(folder)


def own_scores(folder, rows=UNSEEN):
    scorer = load_cascade(folder, "cpu").recall.scorers[-1]
    return scorer.score([Record("", {"text": row["text"]}) for row in rows], None)


def own_accuracy(folder):
    ids = np.array(load_cascade(folder, "cpu").labels.ids)
    return np.mean(ids[own_scores(folder).argmax(axis=1)] == [row["label"] for row in UNSEEN])


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    """With random weights of the usual size, next to nothing of a text reaches the masks."""
    folder = save_backbone(tmp_path_factory.mktemp("attentive"))
    model = transformers.BertForPreTraining.from_pretrained(folder)
    model.bert.embeddings.word_embeddings.weight.data *= 4
    for layer in model.bert.encoder.layer:
        layer.attention.self.value.weight.data *= 10
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def plain(backbone, tmp_path_factory):
    return train(tmp_path_factory.mktemp("plain") / "model", backbone, {})


@pytest.mark.parametrize("name", list(METHODS)[1:])
def test_a_method_changes_the_classifier_and_it_still_learns(tmp_path, backbone, plain, name):
    folder = train(tmp_path / "model", backbone, METHODS[name])
    assert own_accuracy(folder) >= 0.6
    assert np.abs(own_scores(folder) - own_scores(plain)).max() > 1e-3


@pytest.mark.parametrize("head", ["linear", "prototype", "cnn", "bilstm", "kpt"])
def test_several_labels_to_a_text_with_many_methods_in_int8_and_float16(tmp_path, backbone, head):
    own = TOGETHER | {
        "head": head,
        "class_weights": True,
        "mixup": 0.25,
        "mixup_rows": "all",
        "memory_bank": 1,
    }
    own |= {"p_tuning": head == "cnn", "learning_rate": 0.003 if head in ("cnn", "bilstm") else 0.01}
    folder = train(tmp_path / "model", backbone, own, rows=multi_label_rows(90), export="int8")
    unseen, ids = multi_label_rows(45, seed=3), load_cascade(folder, "cpu").labels.ids
    scores, truth = own_scores(folder, unseen), np.array([np.isin(ids, row["labels"]) for row in unseen])
    assert np.mean(scores[truth][:, None] > scores[~truth]) >= 0.7
    assert own_scores(folder, unseen[7:8]) == pytest.approx(scores[7:8], abs=1e-5)


@pytest.mark.parametrize("head", ["prototype", "cnn", "bilstm", "kpt"])
def test_the_methods_work_in_mixed_precision(tmp_path, backbone, monkeypatch, head):
    monkeypatch.setattr("pairtrain.loop._mixed_precision", lambda _: torch.bfloat16)
    own = TOGETHER | {"head": head, "lfme": True, "mixup": 0.25, "memory_bank": 1, "max_steps": 10}
    folder = train(tmp_path / "model", backbone, own, rerank=TOGETHER | {"epochs": 1})
    assert np.ptp(own_scores(folder), axis=0).min() > 0


def test_classifiers_of_two_backbones_are_fused_before_the_reranker(tmp_path, backbone):
    other = {"backbone": save_backbone(tmp_path / "longformer", "longformer")}
    folder = train(tmp_path / "model", backbone, {}, other, rerank={"epochs": 1}, dev=UNSEEN[:20])
    assert [each["type"] for each in folder.manifest["scorers"]] == [
        "lexical",
        "encoder",
        *["classifier"] * 2,
    ]
    assert folder.arrays(HELD_OUT)["recall"].shape == (len(ROWS) + 20, 4, 4)
    found = labelpair.load(folder.path, device="cpu").predict(UNSEEN, rerank="always")
    assert [each.labels for each in found] == [[row["label"]] for row in UNSEEN]


def test_no_fold_learns_from_its_own_rows_their_copies_or_their_groups(tmp_path, backbone, monkeypatch):
    learnt, scored = [], []

    def fit_fold(new_model, dataset, *rest):
        learnt.append([sorted(each) for each in dataset.sequences])
        return fitting.fit_fold(new_model, dataset, *rest)

    def scores(self, models, records, training_data, real=classifiers.ClassifierTrainer.scores):
        scored.append((records, [sorted(each) for each in self.format.sequences(self.texts(records))]))
        return real(self, models, records, training_data)

    monkeypatch.setattr(classifiers, "fit_fold", fit_fold)
    monkeypatch.setattr(classifiers.ClassifierTrainer, "scores", scores)
    rows = [row | {"family": str(at // 2)} for at, row in enumerate(ROWS)]
    own = {"augment": ["swap"], "augment_rows": "all", "max_steps": 1}
    train(tmp_path / "model", backbone, own, rows=rows, group_col="family")
    # A swap keeps a text's tokens, so a copy is known by them.
    for dataset, (_, held) in zip(learnt, scored, strict=False):
        assert len(dataset) >= 2 * (len(ROWS) - len(held))
        assert not [each for each in held if each in dataset]
    first, second = ({record.group for record in records} for records, _ in scored[:2])
    assert not first & second and len(first | second) == len(ROWS) // 2


def test_each_fold_learns_from_pseudo_labels_at_a_lower_weight(tmp_path, backbone, monkeypatch):
    datasets = []
    monkeypatch.setattr(
        classifiers,
        "fit_fold",
        lambda new_model, dataset, *rest: (
            datasets.append(dataset),
            fitting.fit_fold(new_model, dataset, *rest),
        )[1],
    )
    pool = [row["text"] for row in wordy_rows(400, 2)]
    rerank = {"epochs": 1, "token_budget": 2000}
    folder = train(
        tmp_path / "m", backbone, {"max_steps": 2}, rows=wordy_rows(80, 1), unlabeled=pool, rerank=rerank
    )
    assert [sorted(set(dataset.weights.tolist())) for dataset in datasets] == [[1 / 3, 1]] * 2
    assert folder.manifest["student"]


def test_a_prototype_starts_from_its_labels_rows_however_few_they_are(tmp_path, backbone, monkeypatch):
    studied = []
    monkeypatch.setattr("pairtrain.classifier.heads._SAMPLE_ROWS", 2)
    monkeypatch.setattr("pairtrain.classifier.heads._ROWS_A_PROTOTYPE", 3)
    real = PrototypeHead.initialise
    monkeypatch.setattr(
        PrototypeHead, "initialise", lambda *own: (studied.append(own[2].sum(0).tolist()), real(*own))
    )
    train(tmp_path / "model", backbone, {"head": "prototype", "max_steps": 1})
    assert studied == [[3, 3, 3, 3]] * 2


def test_each_translator_gets_its_own_prompt(monkeypatch, backbone):
    loaded, tokenizer = [], transformers.AutoTokenizer.from_pretrained(backbone)
    echo = SimpleNamespace(device="cpu", generate=lambda input_ids, **_: input_ids)
    monkeypatch.setattr(
        back_translation, "_load", lambda name, _: (loaded.append(name), (tokenizer, echo))[1]
    )
    own = ClassifierSettings(
        augment=["back-translation"], translators=["both ways"] * 2, translator_prompts=["电", "网"]
    )
    augmenter = Augmenter(own, backbone, Settings(), torch.device("cpu"))
    assert augmenter.rewrite(["针", "种耕"], ["", ""], SILENT) == ["网 电 针", "网 电 种 耕"]
    assert loaded == ["both ways"]


def test_back_translation_goes_through_both_models(tmp_path, backbone, monkeypatch):
    tokenizer = transformers.AutoTokenizer.from_pretrained(backbone)
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    for name, word in (("out", "电"), ("back", "网")):
        config = transformers.T5Config(
            vocab_size=len(tokenizer), decoder_start_token_id=1, eos_token_id=3, **sizes
        )
        model = transformers.T5ForConditionalGeneration(config)
        model.generation_config.suppress_tokens = [n for w, n in tokenizer.get_vocab().items() if w != word]
        model.save_pretrained(tmp_path / name)
        tokenizer.save_pretrained(tmp_path / name)
    copies = []
    real = classifiers.AugmentedTexts
    monkeypatch.setattr(classifiers, "AugmentedTexts", lambda *own: (copies.extend(own[0]), real(*own))[1])
    own = {"augment": ["back-translation"], "translators": [str(tmp_path / "out"), str(tmp_path / "back")]}
    assert own_accuracy(train(tmp_path / "model", backbone, own)) >= 0.6
    assert len(copies) == 32 and set("".join(copies)) == {"网", " "}


@pytest.mark.parametrize("layout", ["packed", "pairs"])
def test_the_rerankers_methods_each_change_what_it_learns(tmp_path, backbone, layout):
    found = []
    methods = {"ghm": True, "layer_decay": 0.5} | TOGETHER
    for number, own in enumerate([{}, *({name: value} for name, value in methods.items())]):
        own |= {"loss": "binary"}
        rerank = {"layout": layout, "epochs": 2, "learning_rate": 0.01, **own}
        folder = train(tmp_path / str(number), backbone, rows=ROWS[:24], rerank=rerank)
        found.append(labelpair.load(folder.path, device="cpu").rerank("锂极液", list(TOPICS)))
    assert len({json.dumps([each.score for each in own]) for own in found}) == len(found)


@pytest.mark.parametrize(
    ("own", "options", "message"),
    [
        ({"focal": 2, "ghm": True}, {}, "`focal` and `ghm`"),
        ({"lfme": True, "class_weights": True}, {}, "`lfme`.*`class_weights`"),
        ({"verbalizer": {"电池": ["电"]}}, {}, "linear has no use for a `verbalizer`"),
        ({"head": "pet", "verbalizer": {"电池": ["鑫"]}}, {}, "'电池' the word '鑫'"),
        ({"head": "pet", "verbalizer": {"电": ["电"]}}, {}, "'电', which is no label"),
        ({"head": "pet", "prompt": "这是"}, {}, r"reads the \[MASK\]s"),
        ({"p_tuning": True, "prompt": ""}, {}, "`p_tuning` learns"),
        ({"head": "kpt", "backbone": "bert-encoder"}, {}, "need a masked language model"),
        ({"augment": ["cbert"], "backbone": "bert-encoder"}, {}, "cbert needs a masked language model"),
        ({"augment": ["back-translation"]}, {}, "two `translators`"),
        ({"augment": ["back-translation"], "translators": ["/none", "/none"]}, {}, "translator '/none'"),
        ({"translator_prompts": ["To German:"]}, {}, "one prompt for each of the `translators`"),
        ({"augment": ["eda"], "synonyms": "/none.txt"}, {}, "`classifiers.synonyms`"),
        ({"template": "{abstract}"}, {}, "which no row has"),
        ({"lfme": True}, {"rows": UNSEEN}, "`lfme` needs two labels"),
        ({"lfme": True}, {"task": "multi"}, "`lfme` needs one label"),
        ({"folds": 5}, {"rows": ROWS[:4]}, "5 folds needs as many groups"),
        ({"tuned_layer": 2}, {}, "Did you mean `classifiers.tuned_layers`"),
        ({"augment": "eda"}, {}, "in square brackets"),
        ({}, {"preset": "fast"}, "build on the encoder"),
    ],
)
def test_what_cannot_be_trained_is_refused_by_name(tmp_path, backbone, own, options, message):
    if "backbone" in own:
        own = own | {"backbone": save_backbone(tmp_path / "other", own["backbone"])}
    with pytest.raises(LabelpairError, match=message):
        train(tmp_path / "model", backbone, own, **options)


def test_labels_too_small_and_methods_with_nothing_to_do_get_a_warning(tmp_path, backbone):
    with pytest.warns(UserWarning) as caught:
        train(tmp_path / "model", backbone, {"mixup": 0.25, "max_steps": 1}, rows=ROWS[:4])
    said = " ".join(str(each.message) for each in caught)
    assert "needs two rows of a label" in said and "`mixup` does nothing" in said


def test_a_change_of_labels_never_costs_a_model_its_classifier(tmp_path, plain, cli):
    outcome = cli("labels", "remove", plain.path, "农机")
    assert outcome.status == 2 and "with -o" in outcome.err
    outcome = cli("labels", "remove", plain.path, "农机", "-o", tmp_path / "fewer")
    assert outcome.status == 0 and "no fine-tuned classifier" in " ".join(outcome.err.split())
    assert not list((tmp_path / "fewer").glob("classifier*"))
    assert labelpair.load(tmp_path / "fewer").predict(["锂极液充放"])[0].labels == ["电池"]


def test_a_label_without_examples_gets_the_other_labels_mean_probability(tmp_path, backbone):
    (tmp_path / "labels.csv").write_text("id\n" + "\n".join([*TOPICS, "网线"]))
    with pytest.warns(UserWarning, match="These have fewer: 网线"):
        folder = train(tmp_path / "model", backbone, {}, labels=tmp_path / "labels.csv")
    probabilities = np.exp(10 * (own_scores(folder) - 1))
    assert probabilities[:, 4] == pytest.approx(probabilities[:, :4].mean(axis=1))


def test_a_verbalizer_follows_a_change_of_labels_and_shared_words_are_pointed_out(tmp_path, backbone, cli):
    own = {"head": "pet", "verbalizer": {"电池": ["锂"], "农机": ["锂"]}, "max_steps": 1}
    with pytest.warns(UserWarning, match="same words, or none: (电池, 农机|农机, 电池)"):
        folder = train(tmp_path / "model", backbone, own)
    assert cli("labels", "rename", folder.path, "电池", "B").status == 0
    assert cli("labels", "remove", folder.path, "农机", "-o", tmp_path / "fewer").status == 0
    assert cli("train", "--from", tmp_path / "fewer", "-o", tmp_path / "again").status == 0
    manifest = ModelFolder(tmp_path / "again").manifest
    assert manifest["settings"]["classifiers"][0]["verbalizer"] == {"B": ["锂"]}
    assert manifest["scorers"][-1]["type"] == "classifier"

from dataclasses import replace

import pytest

from paircascade.training.data import TrainingData
from paircascade.training.fingerprint import fingerprint
from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.loading import load_settings

TRAINING_DATA = TrainingData([Record("1", {"text": "a cell"}, ("a",))], LabelSet([Label("a")]))


def test_the_same_training_has_the_same_name():
    assert fingerprint(TRAINING_DATA, load_settings()) == fingerprint(replace(TRAINING_DATA), load_settings())


def test_a_rule_or_a_code_renames_it():
    with_rule = replace(TRAINING_DATA, labels=LabelSet([Label("a", rule="cell")]))
    with_code = replace(TRAINING_DATA, records=[replace(TRAINING_DATA.records[0], codes=("H01M4/00",))])
    assert len({fingerprint(each, load_settings()) for each in (TRAINING_DATA, with_rule, with_code)}) == 3


@pytest.mark.parametrize(
    "config", [{"rerank": {"folds": 2}}, {"rerank": {"warm_up": False}}, {"unlabeled": {"prevalence": True}}]
)
def test_so_does_a_setting(config):
    assert fingerprint(TRAINING_DATA, load_settings(config)) != fingerprint(TRAINING_DATA, load_settings())


def test_so_do_the_prompts_of_translators():
    plain = {"augment": ["back-translation"], "translators": ["out", "back"]}
    both = [
        load_settings({"classifiers": [own]}) for own in (plain, plain | {"translator_prompts": ["a", "b"]})
    ]
    assert fingerprint(TRAINING_DATA, both[0]) != fingerprint(TRAINING_DATA, both[1])


@pytest.mark.parametrize("file", ["config.json", "1_Pooling/config.json"])
def test_so_does_any_file_of_a_backbone_in_the_home_folder(tmp_path, monkeypatch, file):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "encoder/1_Pooling").mkdir(parents=True)
    settings, names = load_settings({"encoder": {"backbone": "~/encoder"}}), set()
    for content in ("{}", '{"pooling_mode": "cls"}'):
        (tmp_path / "encoder" / file).write_text(content)
        names.add(fingerprint(TRAINING_DATA, settings))
    assert len(names) == 2

import pytest

from paircascade.training.data import TrainingData
from paircascade.training.fingerprint import fingerprint
from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.loading import load_settings

TRAINING_DATA = TrainingData([Record("1", {"text": "a cell"}, ("a",))], LabelSet([Label("a")]))


@pytest.mark.parametrize(
    ("config", "name"),
    [
        ({"preset": "fast"}, "40e303bd9d943ac7c86b6b1e"),
        ({"preset": "balanced"}, "49ae80cd3483962a58a86506"),
        ({"preset": "best"}, "c32cc01d39c47965cc44aab0"),
        ({"classifiers": [{}]}, "022db95347d98108a78e9c2c"),
    ],
)
def test_a_new_setting_that_is_left_alone_does_not_rename_the_work_that_users_have_kept(
    config, name, monkeypatch
):
    monkeypatch.setattr("paircascade.training.fingerprint.version", lambda _: "0")
    assert fingerprint(TRAINING_DATA, load_settings(config)) == name


@pytest.mark.parametrize(
    "config", [{"rerank": {"folds": 2}}, {"rerank": {"warm_up": False}}, {"unlabeled": {"prevalence": True}}]
)
def test_one_that_is_given_does(config):
    assert fingerprint(TRAINING_DATA, load_settings(config)) != fingerprint(TRAINING_DATA, load_settings())


def test_so_do_the_prompts_of_translators():
    plain = {"augment": ["back-translation"], "translators": ["out", "back"]}
    both = [
        load_settings({"classifiers": [own]}) for own in (plain, plain | {"translator_prompts": ["a", "b"]})
    ]
    assert fingerprint(TRAINING_DATA, both[0]) != fingerprint(TRAINING_DATA, both[1])

import pytest

from paircore.config import load_settings
from paircore.labels import Label, LabelSet
from paircore.records import Record
from rerank.fingerprint import fingerprint
from rerank.material import Material

MATERIAL = Material([Record("1", {"text": "a cell"}, ("a",))], LabelSet([Label("a")]))


@pytest.mark.parametrize(
    ("preset", "name"), [("fast", "40e303bd9d943ac7c86b6b1e"), ("balanced", "49ae80cd3483962a58a86506")]
)
def test_a_new_setting_that_is_left_alone_does_not_rename_the_work_that_users_have_kept(
    preset, name, monkeypatch
):
    monkeypatch.setattr("rerank.fingerprint.version", lambda _: "0")
    assert fingerprint(MATERIAL, load_settings(preset=preset)) == name


@pytest.mark.parametrize(
    "config", [{"rerank": {"folds": 2}}, {"rerank": {"warm_up": False}}, {"unlabeled": {"prevalence": True}}]
)
def test_one_that_is_given_does(config):
    assert fingerprint(MATERIAL, load_settings(config)) != fingerprint(MATERIAL, load_settings())

import pytest

from paircore.errors import SettingsError
from paircore.settings.loading import load_settings
from paircore.settings.methods import ClassifierSettings, Section
from paircore.settings.schema import Settings

SECTIONS = [ClassifierSettings, *(type(each) for _, each in Settings() if isinstance(each, Section))]


def test_options_beat_the_file_and_the_file_beats_the_preset(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_text('preset = "fast"\nseed = 3\n[rerank]\nenabled = true\n[profiles]\nstop_words = "s.txt"')
    settings = load_settings(path, seed=4)
    assert (settings.seed, settings.encoder.enabled, settings.rerank.enabled) == (4, False, True)
    assert settings.profiles.stop_words == tmp_path / "s.txt"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"rerank": {"epoch": 1}}, "Unknown setting `rerank.epoch`. Did you mean `rerank.epochs`?"),
        ({"epochs": 1}, "Did you mean `rerank.epochs`?"),
        ({"rerank": {"epochs": -1}}, "`rerank.epochs` can't be -1"),
        ({"preset": "huge"}, "'fast', 'balanced' or 'best'"),
        ("absent.toml", "Can't read the settings absent.toml"),
    ],
)
def test_a_wrong_setting_is_named(config, message):
    with pytest.raises(SettingsError) as raised:
        load_settings(config)
    assert message in str(raised.value)


def test_malformed_toml_gives_its_line(tmp_path):
    (tmp_path / "bad.toml").write_text("seed = 1\ntask = multi\n")
    with pytest.raises(SettingsError, match="line 2"):
        load_settings(tmp_path / "bad.toml")


@pytest.mark.parametrize("section", [Settings, *SECTIONS], ids=lambda section: section.__name__)
def test_every_setting_has_a_description_that_says_what_unset_means(section):
    for name, field in section.model_fields.items():
        assert field.description, name
        assert ("Unset, " in field.description) == (field.default is None), name


def test_the_token_budget_grows_with_the_rows_unless_it_is_set():
    budgets = [load_settings().rerank.budget_for(rows) for rows in (10, 4000, 100_000)]
    assert budgets == [60_000, 120_000, 150_000]
    assert load_settings({"rerank": {"token_budget": 7}}).rerank.budget_for(4000) == 7


def test_true_and_false_stand_for_a_methods_usual_value_and_for_none():
    (own,) = load_settings(
        {"classifiers": [{"focal": True, "mixup": True, "layer_decay": False}]}
    ).classifiers
    assert (own.focal, own.mixup, own.layer_decay) == (2, 0.25, 1)


def test_a_mistake_in_a_list_of_tables_is_placed():
    with pytest.raises(SettingsError, match=r"`views.windows` can't be 0.*\[\[views]] number 2"):
        load_settings({"views": [{}, {"windows": 0}]})
    with pytest.raises(SettingsError, match="double brackets"):
        load_settings({"views": {"windows": 2}})

import os
import subprocess
import sys

import pytest

from paircore.errors import SettingsError
from paircore.settings.schema import ProfileSettings
from pairgen.words import WordSplitter


def words(text, **settings):
    return WordSplitter(ProfileSettings(**settings)).words(text)


def test_chinese_loses_boilerplate_numbers_and_masked_names():
    text = "本发明公开了一种５Ｇ天线，所述天线包括三个支架，长20mm，张某于2013年安装。"
    assert words(text) == ["5g", "天线", "天线", "支架", "安装"]


def test_english_is_lowered_and_keeps_compounds():
    assert words("I can’t Top-up my bank's card with 20.50 on the 3rd") == ["top-up", "bank", "card"]


def test_user_files_add_words_and_stop_words(tmp_path):
    (tmp_path / "words.txt").write_text("\n固态锂电池 100 n\n", encoding="utf-8-sig")
    (tmp_path / "stop.txt").write_text("外壳\nLED\n", encoding="utf-8")
    files = {"user_dictionary": tmp_path / "words.txt", "stop_words": tmp_path / "stop.txt"}
    assert words("固态锂电池的外壳和LED", **files) == ["固态锂电池"]
    assert words("固态锂电池的外壳和LED") == ["固态", "锂电池", "外壳", "led"]


@pytest.mark.parametrize("setting", ["user_dictionary", "stop_words"])
def test_an_unreadable_file_is_a_settings_error(tmp_path, setting):
    path = tmp_path / "words.txt"
    with pytest.raises(SettingsError, match=f"words.txt.*profiles.{setting}"):
        words("", **{setting: path})
    path.write_text("电池", encoding="gbk")
    with pytest.raises(SettingsError, match="UTF-8"):
        words("", **{setting: path})


def test_jieba_loads_only_for_chinese_and_leaves_no_trace(tmp_path):
    script = (
        "import sys\n"
        "from paircore.settings.schema import ProfileSettings\n"
        "from pairgen.words import WordSplitter\n"
        "splitter = WordSplitter(ProfileSettings())\n"
        "assert splitter.words('solar panel') and 'jieba' not in sys.modules\n"
        "assert splitter.words('\\u7535\\u6c60')\n"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert not list(tmp_path.iterdir())

import os
import shutil

import pytest

from paircore.store.backbone_identity import file_stamps, files_checksum


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model/onnx").mkdir(parents=True)
    for name, text in (("weights", "123"), ("config.json", "{}"), (".hidden", "")):
        (tmp_path / "model" / name).write_text(text)
        os.utime(tmp_path / "model" / name, ns=(0, 10**18))
    return tmp_path / "model"


def test_stamps_are_of_a_folders_files_or_of_one_file(folder):
    assert file_stamps(folder) == [(".hidden", 0, 10**18), ("config.json", 2, 10**18), ("weights", 3, 10**18)]
    assert file_stamps(folder / "weights") == [("weights", 3, 10**18)]
    assert file_stamps("somebody/on-the-hub") == []


def test_the_checksum_is_the_releases_and_follows_the_contents_alone(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copy)
    (copy / ".hidden").write_text("other")
    assert files_checksum(str(copy)) == "43a5c456cdc14573cec2e9e9a967c6810fa37fa840230949ed0c6452a2656043"
    (copy / "weights").write_text("124")
    assert files_checksum(str(copy)) != files_checksum(str(folder))
    assert files_checksum("somebody/on-the-hub") == "somebody/on-the-hub"

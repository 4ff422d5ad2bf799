"""Which models and pair sets a command may replace, and what happens while it does."""

import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import labelpair
from labelpair.workflows import train as training
from paircore.store.temporary import temporary_folder
from tests.edits import stored_labels, type_into

TRAIN = "train export.csv --labels labels.csv -o m --preset fast"


def test_a_project_folder_is_no_pair_set(inputs, refused):
    Path("proj").mkdir()
    shutil.copy("export.csv", "proj")
    Path("proj/pairs.json").write_text("{}")
    assert "its export.csv, like 1 more, is no part of" in refused("pairs proj/export.csv -o proj")


def test_a_pair_set_is_replaced_until_it_holds_more(inputs, run, refused):
    run("pairs export.csv -o set")
    run(line := "pairs export.csv -o set --format tsv")
    assert not Path("set/train.jsonl").exists()
    Path("set/notes.txt").write_text("mine")
    assert "its notes.txt is no part of" in refused(line)
    Path("set/notes.txt").unlink()
    Path("set/train.tsv").write_bytes(b"".join(Path("set/train.tsv").read_bytes().splitlines(True)[:-1]))
    assert "your edits in its train.tsv" in refused(line)


def test_edited_profiles_are_replaced_only_by_a_run_that_reads_them(inputs, run, refused):
    run(line := "pairs export.csv -o set")
    type_into("set/labels.csv", "电池", "keywords", "我的词")
    for _ in range(2):
        assert "give it to --labels" in refused(line)
        run(f"{line} --labels set/labels.csv")
    assert "我的词" in Path("set/labels.csv").read_text(encoding="utf-8")


def test_without_checksums_a_later_file_is_an_edited_one(inputs, run, refused):
    run(line := "pairs export.csv -o set")
    manifest = Path("set/pairs.json")
    without = json.dumps(
        {key: each for key, each in json.loads(manifest.read_bytes()).items() if key != "checksums"}
    )
    manifest.write_text(without)
    run(line)
    manifest.write_text(without)
    os.utime("set/train.jsonl", (0, manifest.stat().st_mtime + 60))
    assert "your edits in its train.jsonl" in refused(line)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "loss"),
    [
        ("labels add m 负极 --examples split.csv", "the label '负极' and the labels of 3 of its rows"),
        ("labels rename m 光伏 太阳能", "the label '太阳能'"),
        ("labels rename m 光伏 --name 太阳能", "the name or parent of the label '光伏'"),
        ("labels remove m 光伏", "the change to the label '光伏'"),
        ("train round1.xlsx --from m -o m", "the labels of 1 of its rows, first 'EX001'"),
    ],
)
def test_a_model_that_was_changed_in_place_is_replaced_only_by_its_descendants(m, run, refused, change, loss):
    before = labelpair.load(m)
    before.save("before")
    run(change)
    assert loss in (said := refused(TRAIN)) and "--from m" in said
    with pytest.raises(labelpair.SetupError, match=loss):
        labelpair.load("before").save(m)
    run("train title-mended.csv --from m -o next")
    run("labels merge next 污水处理 废气治理 -o m")
    assert "污水处理" not in labelpair.load(m).labels


def test_a_model_that_a_command_could_make_again_is_replaced(m, run):
    run("train export.csv --from m -o m")
    run(TRAIN)
    for new in ("甲", "乙"):
        run(f"labels rename m 光伏 {new} -o copy")
    assert "乙" in labelpair.load("copy").labels


def test_python_notices_a_change_between_training_and_saving(m, run):
    model = labelpair.train("export.csv", start_from=m)
    run("labels add m 负极 --examples split.csv")
    with pytest.raises(labelpair.SetupError, match="'负极'"):
        model.save(m)
    model = labelpair.train("title-mended.csv", start_from=m)
    for _ in range(2):
        model.save(m)
    assert (stored_labels(m)["EX001"], stored_labels(m)["EX004"]) == ("光伏", "负极")


def during_training(monkeypatch, action):
    load_training_data = training.load_training_data
    monkeypatch.setattr(
        training, "load_training_data", lambda *given: (load_training_data(*given), action())[0]
    )


def test_a_second_writer_is_refused(m, run, cli, monkeypatch):
    outcomes = []
    during_training(
        monkeypatch, lambda: outcomes.append(cli(*["labels", "add", "m", "负极", "--examples", "split.csv"]))
    )
    run("train round1.xlsx --from m -o m")
    assert outcomes[0].status == 2 and "Another run is writing m" in outcomes[0].err
    assert stored_labels(m)["EX001"] == "光伏"


def test_a_finished_model_is_kept_when_its_folder_has_changed_meanwhile(m, cli, monkeypatch):
    during_training(monkeypatch, lambda: (m / "notes.txt").write_text("mine"))
    outcome = cli(*["train", "round1.xlsx", "--from", "m", "-o", "m"])
    assert outcome.status == 2 and "m-2" in outcome.err and (m / "notes.txt").exists()
    assert (stored_labels(m)["EX001"], stored_labels("m-2")["EX001"]) == ("电池", "光伏")


@pytest.mark.parametrize("command", ["labels rename m 光伏 太阳能", f"{TRAIN} --unlabeled export.csv"])
def test_a_private_model_stays_private(m, run, command):
    for path in (m, *m.iterdir()):
        path.chmod(path.stat().st_mode & 0o700)
    run(command)
    assert {stat.S_IMODE(path.stat().st_mode) for path in m.iterdir()} == {0o600}
    assert stat.S_IMODE(m.stat().st_mode) == 0o700


KILLED = """
import os, pathlib, sys
from labelpair.cli import main
rename = pathlib.Path.rename
pathlib.Path.rename = lambda old, new: os._exit(9) if new.name == {!r} else rename(old, new)
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize("before_renaming_to", ["old", "m"])
def test_the_next_run_clears_what_a_killed_one_left(m, run, before_renaming_to):
    names, line = set(Path().iterdir()), "labels rename m 光伏 太阳能"
    killed = subprocess.run(
        [sys.executable, "-c", KILLED.format(before_renaming_to), *line.split()], check=False
    )
    assert killed.returncode == 9 and set(Path().iterdir()) != names
    run(line)
    assert set(Path().iterdir()) == names and "太阳能" in labelpair.load(m).labels


def test_the_temporary_folder_of_a_killed_run_goes_and_a_living_ones_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    code = "import os, paircore.store.temporary as s\n"
    code += "with s.temporary_folder() as f: (f / 't').touch(); os._exit(9)"
    with temporary_folder() as living:
        subprocess.run([sys.executable, "-c", code], check=False)
        assert len(list(tmp_path.rglob("t"))) == 1
        with temporary_folder():
            assert not list(tmp_path.rglob("t")) and living.is_dir()
    assert not list(tmp_path.iterdir())


def test_a_loaded_model_outlives_its_folder(m, run):
    expected = labelpair.load(m).predict("export.csv", precision=0.9)
    model = labelpair.load(m)
    run("train r1.csv -o m --preset fast")
    assert model.predict("export.csv", precision=0.9) == expected
    assert model.evaluate("title-only.csv", precision=0.9)["accuracy"] == 1
    with pytest.raises(labelpair.ModelError, match="has been replaced since it was loaded"):
        model.save("copy")


def test_a_changed_copy_is_not_lost_to_a_fresh_training(m, run, refused):
    run("labels add m 负极 --examples split.csv -o copy")
    assert "the label '负极'" in refused(TRAIN.replace("-o m", "-o copy"))
    with pytest.raises(labelpair.SetupError, match="'负极'"):
        labelpair.load(m).save("copy")


def test_a_new_tag_or_a_mended_title_loses_nothing_of_a_changed_model(m, run):
    run("train --from m -o m --seed 3")
    type_into("export.csv", "EX002", "分类", "光伏")
    type_into("export.csv", "EX001", "名称", "硅碳负极及制备方法")
    run(TRAIN)
    assert stored_labels(m)["EX002"] == "光伏"

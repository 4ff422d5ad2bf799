"""Which files a command may replace."""

import shutil
import stat
from pathlib import Path

import openpyxl
import pytest

from paircore.io.read.tables import read_rows
from tests.edits import type_into

WRITERS = [
    "predict m export.csv -o {} --keep-columns",
    "predict m export.csv -o {}",
    "audit export.csv --preset fast -o {}",
    "cv export.csv --preset fast -o {}",
    "evaluate m export.csv -o {}",
    "suggest m export.csv -n 3 -o {}",
    "train --labels labels.csv --unlabeled export.csv --preset fast -o other --pseudo-labels {}",
]
TAG = "predict m {} -o {} --keep-columns"


@pytest.fixture
def elsewhere(monkeypatch, tmp_path):
    """Forget what was written, as on another machine."""
    return lambda: monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another cache"))


@pytest.mark.parametrize("command", WRITERS)
def test_no_command_replaces_corrections_or_a_file_of_the_users(m, refused, command):
    said = refused(command.format("corrected.xlsx"))
    assert "3 corrections that the input lacks, first in row 51" in said and "give this file as" in said
    assert "labelpair did not write it" in refused(command.format("split.csv"))
    assert "lies in the model's folder" in refused(command.format("m/rows.csv"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
@pytest.mark.parametrize("command", WRITERS)
def test_a_command_runs_again_over_its_own_output_and_keeps_its_permissions(
    m, run, elsewhere, command, suffix
):
    run(line := command.format(output := Path(f"out.{suffix}")))
    output.chmod(0o600)
    run(line)
    elsewhere()
    run(line)
    assert stat.S_IMODE(output.stat().st_mode) == 0o600 and not list(Path().glob(".*"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("command", WRITERS)
def test_a_column_that_was_added_to_an_output_is_not_lost(m, run, refused, elsewhere, command, suffix):
    run(line := command.format(output := f"out.{suffix}"))
    type_into(output, next(read_rows(Path(output))).cells.get("id", "EX001"), "my note", "check")
    assert "Won't replace" in refused(line)
    elsewhere()
    assert "Won't replace" in refused(line)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_label_that_was_typed_into_plain_predictions_is_not_lost(m, run, refused, name):
    run(line := f"predict m export.csv -o {name}")
    type_into(name, "EX050", "labels", "光伏")
    assert "has been changed since labelpair wrote it" in refused(line)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize("column", ["分类", "labelpair_correction", "labelpair_labels", "labelpair_names"])
def test_what_was_typed_into_a_tagged_sheet_is_replaced_only_once_an_input_has_it(
    m, run, refused, name, column
):
    run(TAG.format("export.csv", name))
    type_into(name, "EX050", column, "光伏")
    assert "first in row 51" in refused(TAG.format("export.csv", name))
    run(TAG.format(name, "next.csv"))
    run(TAG.format("next.csv", name))
    if column != "分类":  # An unedited copy of an input's tag is no work of its own.
        assert "1 correction that" in refused(TAG.format("export.csv", name))


def test_a_sheet_that_was_only_saved_again_is_replaced(m, run):
    run(line := TAG.format("export.csv", "out.xlsx"))
    openpyxl.load_workbook("out.xlsx").save("out.xlsx")
    type_into("export.csv", "EX050", "分类", "光伏")
    run(line)
    assert openpyxl.load_workbook("out.xlsx").worksheets[0]["G51"].value == "光伏"


def test_a_change_in_the_input_does_not_stand_in_the_way(m, run):
    run(line := TAG.format("corrected.xlsx", "out.xlsx"))
    type_into("corrected.xlsx", "EX001", "分类", "光伏")
    type_into("corrected.xlsx", "EX064", "labelpair_correction", "废气治理")
    run(line)
    assert openpyxl.load_workbook("out.xlsx").worksheets[0]["P65"].value == "废气治理"


@pytest.mark.parametrize("what", ["the sheet 'Notes'", "a comment"])
def test_other_sheets_and_comments_are_work_too(m, run, refused, what):
    run(line := TAG.format("export.csv", "out.xlsx"))
    workbook = openpyxl.load_workbook("out.xlsx")
    if what == "a comment":
        workbook.worksheets[0]["C2"].comment = openpyxl.comments.Comment("Ask the client", "")
    else:
        workbook.create_sheet("Notes")["A1"] = "Ask the client"
    workbook.save("out.xlsx")
    assert what in refused(line)
    shutil.copy("out.xlsx", "copy.xlsx")
    run(TAG.format("copy.xlsx", "out.xlsx"))


def test_a_users_tags_are_not_taken_for_a_submission(m, run, refused, elsewhere):
    Path("tags.csv").write_text("id,label\nEX001,电池\n", encoding="utf-8")
    assert "did not write it" in refused("predict m export.csv -o tags.csv")
    run(line := "predict m export.csv -o out.csv --submission")
    elsewhere()
    run(line)


@pytest.mark.parametrize(
    "command",
    ["inspect m", "evaluate m export.csv", "cv export.csv --preset fast", "predict m export.csv -o out.csv"],
)
def test_a_report_replaces_only_a_report(m, run, refused, elsewhere, command):
    Path("mine.html").write_text("<p>My notes</p>")
    assert "did not write it" in refused(f"{command} --report mine.html")
    run(f"{command} --report page.html")
    elsewhere()
    run(f"{command} --report page.html")


def test_an_edited_side_file_of_suggest_is_not_lost(m, run, refused, elsewhere):
    run(line := "suggest m export.csv -n 3 -o tasks.json")
    elsewhere()
    run(line)
    config = Path("tasks.config.xml")
    config.write_bytes(config.read_bytes().replace(b"</View>", b"<Rating/></View>"))
    assert "tasks.config.xml: it has been changed" in refused(line)


def test_a_folder_is_no_file_and_a_file_no_folder(m, refused):
    Path("a.csv").mkdir()
    assert "is a folder" in refused("predict m export.csv -o a.csv")
    assert "a file has that name" in refused("train export.csv -o r1.csv")


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_note_in_the_review_column_is_work(m, run, refused, name):
    run(line := TAG.format("export.csv", name))
    type_into(name, "EX001", "labelpair_review", "ask Li")
    assert "row 2 under 'labelpair_review'" in refused(line)


def test_an_untouched_workbook_from_elsewhere_gives_way_to_a_changed_input(m, run, elsewhere):
    run(line := TAG.format("export.csv", "out.xlsx"))
    elsewhere()
    type_into("export.csv", "EX001", "分类", "光伏")
    run(line)
    assert next(read_rows(Path("out.xlsx"))).cells["分类"] == "光伏"


def test_an_output_is_read_again_only_if_its_input_has_changed(m, run, refused, monkeypatch):
    run(line := TAG.format("corrected.xlsx", "out.csv"))
    with monkeypatch.context() as patch:
        patch.delattr("labelpair.outputs.rule.work_in_file")
        run(line)
    type_into("corrected.xlsx", "EX050", "labelpair_correction", None)
    assert "1 correction that the input lacks" in refused(line)

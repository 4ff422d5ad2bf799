"""`labelpair predict` as a job that is stopped, killed, changed and taken up again."""

import csv
import gzip
import json
import random
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from labelpair_serve.batch import job
from paircascade.cascade import Cascade
from paircore.io.write import tables as table_writers
from paircore.store.atomic import replacement
from tests.tiny import single_label_rows

CHUNK = 100
ROWS = single_label_rows(450, seed=3, noise=0.5)
ROWS[7]["text"] = ""
OUTPUTS = ["a.jsonl", "a.csv", "a.tsv", "a.xlsx", "a.parquet", "a.csv --submission"]
OUTPUTS += ["a.xlsx --keep-columns", "a.jsonl --keep-columns --precision 0.9", "a.csv --precision 0.9"]
# The command in a process of its own, after a line that sets up its fate.
CHILD = f"""
import os, resource, signal
from labelpair.cli import main
from labelpair_serve.batch import job, store
job.CHUNK_ROWS = job.SLOW_CHUNK_ROWS = {CHUNK}
def die_at(owner, name, call):
    calls, real = iter(range(1, 999)), getattr(owner, name)
    setattr(owner, name, lambda *a: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == call else real(*a))
%s
main()
"""


@dataclass
class Scored:
    ids: list = field(default_factory=list)
    interrupt_after: int | None = None


@pytest.fixture(autouse=True)
def scored(monkeypatch):
    seen, real = Scored(), Cascade.score

    def score(cascade, records, *arguments, **options):
        if seen.interrupt_after is not None and len(seen.ids) >= seen.interrupt_after:
            seen.interrupt_after, seen.ids = None, []
            raise KeyboardInterrupt
        seen.ids += [record.id for record in records]
        return real(cascade, records, *arguments, **options)

    monkeypatch.setattr(Cascade, "score", score)
    monkeypatch.setattr(job, "CHUNK_ROWS", CHUNK)
    monkeypatch.setattr(job, "SLOW_CHUNK_ROWS", CHUNK)
    monkeypatch.setattr("paircore.io.read.records._ROWS_AHEAD", 10)
    monkeypatch.setattr("labelpair.workflows.loading.input_checks._ROWS_WATCHED", 10)
    return seen


@pytest.fixture
def fast(fast_folder):
    return fast_folder


@pytest.fixture
def rows(write_rows):
    return write_rows(ROWS)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "a.jsonl"


@pytest.fixture
def unbroken(cli, scored, tmp_path):
    def run(model, rows, name="a.jsonl", *options):
        outcome = cli("predict", model, rows, "-o", tmp_path / "unbroken" / name, *options)
        assert outcome.status == 0
        scored.ids = []
        return (tmp_path / "unbroken" / name).read_bytes()

    return run


@pytest.fixture
def stop(cli, scored):
    def run(*arguments):
        """With 300 rows finished."""
        scored.interrupt_after = 300
        outcome = cli("predict", *arguments)
        assert (outcome.status, "300 finished rows are kept" in outcome.err) == (130, True)

    return run


def in_child(fate, *arguments):
    command = [sys.executable, "-c", CHILD % fate, "predict", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def ids(start, end=None):
    return [row["id"] for row in ROWS[start:end]]


def unfinished(output):
    return Path(f"{output}.unfinished")


@pytest.mark.slow
@pytest.mark.parametrize("spelled", OUTPUTS)
def test_a_stopped_job_goes_on_to_the_same_bytes(cli, fast, rows, out, stop, unbroken, scored, spelled):
    name, *options = spelled.split()
    expected, out = unbroken(fast, rows, name, *options), out.with_name(name)
    stop(fast, rows, "-o", out, *options)
    assert not out.exists()
    outcome = cli("predict", fast, rows, "-o", out, *options)
    assert (out.read_bytes(), scored.ids, list(out.parent.iterdir())) == (expected, ids(300), [out])
    assert "449 (99.8%) by lexical recall, 1 (0.2%) skipped for lack of text." in outcome.out


@pytest.mark.slow
def test_the_job_gives_what_the_library_does(cli, model, model_folder, write_rows, out):
    files = [write_rows(ROWS[:130], "a.jsonl"), write_rows(ROWS[130:], "b.jsonl")]
    cli("predict", model_folder, *files, "-o", out)
    written = list(map(json.loads, out.read_bytes().splitlines()))
    assert written == [each.to_dict() for each in model.predict(ROWS)]


@pytest.mark.slow
def test_sigkill_while_labelling_and_then_while_writing(cli, model_folder, rows, out, unbroken, scored):
    expected, out = unbroken(model_folder, rows, "a.xlsx"), out.with_name("a.xlsx")
    for fate in (
        "die_at(store.JobStore, 'save', 3)",
        "import zipfile; die_at(zipfile.ZipFile, 'write', 2)",
    ):
        killed = in_child(fate, model_folder, rows, "-o", out)
        assert (killed.returncode, out.exists()) == (-signal.SIGKILL, False)
    assert cli("predict", model_folder, rows, "-o", out).status == 0
    assert (out.read_bytes(), scored.ids, list(out.parent.iterdir())) == (expected, [], [out])


@pytest.mark.parametrize(
    "options",
    [
        ["--rerank", "never"],
        ["--max-loss", "0.1"],
        ["--submission"],
        ["--precision", "0.9"],
        ["--keep-columns"],
        [],
    ],
)
def test_another_option_or_model_is_refused_and_loses_nothing(
    cli, fast, model_folder, rows, out, stop, scored, options
):
    out = out.with_name("a.csv")
    stop(fast, rows, "-o", out)
    refused = cli("predict", fast if options else model_folder, rows, "-o", out, *options)
    assert (refused.status, "--restart" in refused.err) == (2, True)
    assert (options[0] if options else "another model") in refused.err
    assert (cli("predict", fast, rows, "-o", out).status, scored.ids) == (0, ids(300))


def test_restart_drops_the_work(cli, fast, model_folder, rows, out, stop, unbroken, scored):
    expected = unbroken(model_folder, rows)
    stop(fast, rows, "-o", out)
    cli("predict", model_folder, rows, "-o", out, "--restart")
    assert (out.read_bytes(), scored.ids) == (expected, ids(0))


def test_a_moved_model_and_input_are_still_the_same_job(cli, fast, rows, out, stop, scored, tmp_path):
    stop(fast, rows, "-o", out)
    cli("predict", shutil.copytree(fast, tmp_path / "copy"), rows.rename(tmp_path / "b.jsonl"), "-o", out)
    assert scored.ids == ids(300)


@pytest.mark.parametrize(
    ("changed", "again"),
    [
        ([*ROWS[:150], ROWS[150] | {"text": "针管血术"}, *ROWS[151:]], ids(100, 200) + ids(300)),
        (ROWS[:250] + ROWS[251:], ids(200, 250) + ids(251)),
        (ROWS[:120], ids(100, 120)),
    ],
    ids=["edited", "removed", "shortened"],
)
def test_changed_rows_are_labelled_again(cli, fast, write_rows, out, stop, unbroken, scored, changed, again):
    stop(fast, write_rows(ROWS), "-o", out)
    rows = write_rows(changed)
    expected = unbroken(fast, rows)
    assert "has changed" in cli("predict", fast, rows, "-o", out).err
    assert (out.read_bytes(), scored.ids, list(out.parent.iterdir())) == (expected, again, [out])


def test_a_change_to_a_column_that_is_only_kept_is_noticed(cli, fast, write_rows, out, stop, scored):
    stop(fast, write_rows(ROWS), "-o", out, "--keep-columns")
    changed = write_rows([*ROWS[:150], ROWS[150] | {"label": "mine"}, *ROWS[151:]])
    cli("predict", fast, changed, "-o", out, "--keep-columns")
    assert json.loads(out.read_bytes().splitlines()[150])["label"] == "mine"
    assert scored.ids == ids(100, 200) + ids(300)


def test_the_report_and_the_counts_cover_the_whole_job(cli, fast, rows, out, stop, scored, tmp_path):
    command = fast, rows, "-o", out, "--precision", 0.9, "--report", tmp_path / "a.html"
    marked, page = cli("predict", *command).out.splitlines()[1], (tmp_path / "a.html").read_bytes()
    scored.ids = []
    stop(*command)
    assert cli("predict", *command).out.splitlines()[1] == marked
    assert (tmp_path / "a.html").read_bytes() == page


def test_a_job_without_the_newer_options_has_the_terms_that_it_always_had(fast, rows, out, stop):
    stop(fast, rows, "-o", out)
    terms = json.loads((unfinished(out) / "job.json").read_text())["terms"]
    assert set(terms) == {"model", "output", "submission", "rerank", "device", "max_loss"}


def test_two_runs_cannot_write_one_output(cli, fast, rows, out, stop, scored, tmp_path):
    stop(fast, rows, "-o", out)
    (tmp_path / "link.jsonl").symlink_to(out)
    with replacement(out):
        second = in_child("", fast, rows, "-o", tmp_path / "link.jsonl", "--restart")
    assert (second.returncode, "Another run is writing" in second.stderr) == (2, True)
    assert (cli("predict", fast, rows, "-o", out).status, scored.ids) == (0, ids(300))


def break_line(path, number):
    lines = path.read_text().splitlines(keepends=True)
    lines[number - 1] = "{oops\n"
    path.write_text("".join(lines))


def test_a_late_malformed_row_keeps_the_work_until_it_is_mended(cli, fast, write_rows, out, unbroken, scored):
    rows = write_rows(ROWS)
    expected = unbroken(fast, rows)
    break_line(rows, 421)
    outcome = cli("predict", fast, rows, "-o", out)
    assert (outcome.status, out.exists()) == (2, False)
    assert all(
        words in outcome.err for words in ("line 421", "--on-error skip", "400 finished rows are kept")
    )
    assert "Warning" not in cli("predict", fast, write_rows(ROWS), "-o", out).err
    assert (out.read_bytes(), scored.ids) == (expected, ids(0))


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_skipping_can_be_asked_for_after_the_stop(cli, fast, rows, out, unbroken, scored, name):
    break_line(rows, 421)
    expected, out = unbroken(fast, rows, name, "--on-error", "skip"), out.with_name(name)
    assert cli("predict", fast, rows, "-o", out).status == 2
    outcome = cli("predict", fast, rows, "-o", out, "--on-error", "skip")
    assert (out.read_bytes(), len(scored.ids)) == (expected, len(ROWS))
    assert "1 (0.2%) skipped for lack of text, 1 (0.2%) skipped as malformed" in outcome.out
    lines = out.read_text(encoding="utf-8-sig").splitlines()
    written = list(csv.DictReader(lines) if name == "a.csv" else map(json.loads, lines))
    (skipped,) = (row for row in written if row.get("reason"))
    assert (written[420], skipped["id"], skipped["stage"]) == (skipped, "421", "skipped")
    assert "line 421: malformed or cut-off JSON" in skipped["reason"]


def test_a_slow_job_warns_of_a_late_malformed_row_at_once(cli, model_folder, rows, out):
    break_line(rows, 421)
    warning = cli("predict", model_folder, rows, "-o", out).err.splitlines()[0]
    assert ("then stop" in warning, "line 421" in warning) == (True, True)


def test_a_missing_second_file_is_refused_before_any_work(cli, fast, rows, out, scored):
    outcome = cli("predict", fast, rows, "absent.csv", "-o", out)
    assert ("absent.csv does not exist" in outcome.err, scored.ids, out.parent.exists()) == (True, [], False)


def test_a_cut_off_gzip_file_keeps_the_work(cli, fast, rows, out, unbroken, scored, tmp_path):
    expected, whole, packed = unbroken(fast, rows), gzip.compress(rows.read_bytes()), tmp_path / "a.jsonl.gz"
    packed.write_bytes(whole[:-200])
    command = "predict", fast, packed, "-o", out, "--encoding", "utf-8", "--on-error", "skip"
    outcome = cli(*command)
    assert (outcome.status, "gzip file is cut off" in outcome.err, "are kept" in outcome.err) == (
        2,
        True,
        True,
    )
    packed.write_bytes(whole)
    cli(*command)
    assert (out.read_bytes(), scored.ids) == (expected, ids(0))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "room", "again"), [("a.jsonl", 1000, 300), ("a.xlsx", 30_000, 450)])
def test_a_disk_with_no_room_keeps_the_work(cli, fast, rows, out, stop, unbroken, scored, name, room, again):
    """There is no room for a part, or none for the output."""
    expected, out = unbroken(fast, rows, name), out.with_name(name)
    stop(fast, rows, "-o", out)
    full = in_child(f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))", fast, rows, "-o", out)
    assert (full.returncode, "Traceback" in full.stderr, out.exists()) == (2, False, False)
    assert ("free space" in full.stderr, f"{again} finished rows are kept" in full.stderr) == (True, True)
    cli("predict", fast, rows, "-o", out)
    assert (out.read_bytes(), scored.ids) == (expected, ids(again))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_damage_costs_only_what_it_touched(cli, fast, rows, out, stop, unbroken, scored, seed):
    expected, rng = unbroken(fast, rows), random.Random(seed)
    stop(fast, rows, "-o", out)
    victim = sorted(unfinished(out).glob("*.*"))[seed % 4]
    content = victim.read_bytes()
    place = rng.randrange(len(content))
    victim.write_bytes(content[:place] + rng.choice([b"", b"\0" + content[place + 1 :]]))
    assert "damaged" in cli("predict", fast, rows, "-o", out).err
    lost = [] if victim.name == "job.json" else ids(seed % 4 * CHUNK, (seed % 4 + 1) * CHUNK)
    assert (out.read_bytes(), scored.ids) == (expected, lost + ids(300))


def test_a_damaged_record_never_lets_another_models_rows_in(
    cli, fast, model_folder, rows, out, stop, unbroken
):
    expected = unbroken(model_folder, rows)
    stop(fast, rows, "-o", out)
    (unfinished(out) / "job.json").unlink()
    cli("predict", model_folder, rows, "-o", out)
    assert out.read_bytes() == expected


def test_a_newer_format_is_refused(cli, fast, rows, out, stop):
    stop(fast, rows, "-o", out)
    (unfinished(out) / "job.json").write_text('{"format_version": 2}')
    assert "newer labelpair" in cli("predict", fast, rows, "-o", out).err
    assert len(list(unfinished(out).glob("*.part"))) == 3


def test_a_file_put_in_the_jobs_folder_stays(cli, fast, rows, out, stop):
    stop(fast, rows, "-o", out)
    (unfinished(out) / "notes.txt").write_text("mine")
    assert cli("predict", fast, rows, "-o", out).status == 0
    assert [path.name for path in unfinished(out).iterdir()] == ["notes.txt"]


def test_too_many_rows_for_a_sheet_stop_the_job_early(cli, fast, rows, out, scored, monkeypatch):
    monkeypatch.setattr(table_writers, "MAX_XLSX_ROWS", 150)
    assert "rows at most" in cli("predict", fast, rows, "-o", out.with_name("a.xlsx")).err
    assert scored.ids == ids(0, 100)

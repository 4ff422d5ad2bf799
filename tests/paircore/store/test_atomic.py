import errno
from contextlib import contextmanager
from pathlib import Path

import pytest

from paircore.errors import SetupError
from paircore.store.atomic import atomic_file, replacement, writing

FAILURES = [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), SetupError)]


@contextmanager
def atomic_folder(path):
    with replacement(path) as own, writing(path):
        own.draft.mkdir()
        yield own.draft
        own.commit()


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/manifest").write_text("old")
    return tmp_path / "model"


def test_a_file_appears_only_when_whole_and_with_normal_permissions(tmp_path):
    target = tmp_path / "new/out.csv"
    with atomic_file(target) as draft:
        draft.write_text("new")
        assert not target.exists()
    assert contents(tmp_path) == {"new": False, "new/out.csv": "new"}
    (tmp_path / "plain").touch()
    assert target.stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize("name", ["out", "deep/er/out"])
@pytest.mark.parametrize(("failure", "raised"), FAILURES)
def test_a_failed_file_leaves_everything_as_it_was(tmp_path, name, failure, raised):
    (tmp_path / "out").write_text("old")
    with pytest.raises(raised), atomic_file(tmp_path / name) as draft:
        draft.write_text("half")
        raise failure
    assert contents(tmp_path) == {"out": "old"}


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with atomic_file(tmp_path / "link") as draft:
        draft.write_text("new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


def test_a_folder_is_replaced_not_merged(tmp_path, model):
    (model / "stale").touch()
    with atomic_folder(model) as draft:
        (draft / "manifest").write_text("new")
    assert contents(tmp_path) == {"model": False, "model/manifest": "new"}


@pytest.mark.parametrize(("failure", "raised"), FAILURES)
def test_a_failed_folder_leaves_the_old_one(tmp_path, model, failure, raised):
    with pytest.raises(raised), atomic_folder(model) as draft:
        (draft / "manifest").write_text("half")
        raise failure
    assert contents(tmp_path) == {"model": False, "model/manifest": "old"}


def test_an_interrupt_during_the_swap_puts_the_old_folder_back(tmp_path, model, monkeypatch):
    rename = Path.rename

    def interrupted(source, target):
        if source == draft:
            raise KeyboardInterrupt
        return rename(source, target)

    with pytest.raises(KeyboardInterrupt), atomic_folder(model) as draft:
        monkeypatch.setattr(Path, "rename", interrupted)
    assert contents(tmp_path) == {"model": False, "model/manifest": "old"}


def test_a_draft_that_is_not_committed_creates_nothing(tmp_path):
    with replacement(tmp_path / "not/yet/out.csv") as own:
        own.draft.write_text("half")
    assert contents(tmp_path) == {}


def test_a_path_below_a_file_is_unwritable(model):
    with pytest.raises(SetupError, match="is a file, not a folder"), replacement(model / "manifest/out.csv"):
        pytest.fail("work began")


def test_a_second_writer_is_refused_and_leaves_the_first_alone(tmp_path):
    with atomic_file(tmp_path / "out") as draft:
        draft.write_text("first")
        with pytest.raises(SetupError, match="Another run is writing"), replacement(tmp_path / "out"):
            pytest.fail("work began")
    assert contents(tmp_path) == {"out": "first"}


def test_a_file_that_another_program_saves_meanwhile_stays_and_so_does_the_result(tmp_path):
    (tmp_path / "out-2.csv").write_text("taken")
    with (
        pytest.raises(SetupError, match=r"result is in .*out-3\.csv"),
        atomic_file(tmp_path / "out.csv") as draft,
    ):
        draft.write_text("ours")
        (tmp_path / "out.csv").write_text("theirs")
    assert contents(tmp_path) == {"out.csv": "theirs", "out-2.csv": "taken", "out-3.csv": "ours"}


def test_a_file_that_is_open_on_windows_does_not_cost_the_result(tmp_path, monkeypatch):
    def in_use(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    (tmp_path / "out.csv").write_text("open")
    monkeypatch.setattr(Path, "replace", in_use)
    with pytest.raises(SetupError, match="may be open"), atomic_file(tmp_path / "out.csv") as draft:
        draft.write_text("ours")
    assert contents(tmp_path) == {"out.csv": "open", "out-2.csv": "ours"}

import pytest

from labelpair.workflows.merging.files import read_annotated
from labelpair.workflows.merging.rows import merge_rows
from paircore.io.columns.options import Columns
from paircore.progress import Progress

LONG = "my card has still not arrived after two weeks of waiting"


class Warnings(Progress):
    text = ""

    def warn(self, message):
        self.text += message


def read_revised(paths, columns, progress):
    files = read_annotated(paths, columns, None, [], progress).usable("training", Progress())
    return [row.record for row in merge_rows([], files, progress)]


@pytest.fixture
def merge(write_rows):
    def run(*files):
        paths = [
            write_rows(
                [dict(zip(("id", "text", "label"), row, strict=True)) for row in rows], f"{number}.jsonl"
            )
            for number, rows in enumerate(files)
        ]
        progress = Warnings()
        records = read_revised(paths, Columns(), progress)
        return [(each.text, *each.labels) for each in records if each.labels is not None], progress.text

    return run


def test_the_last_answer_wins_and_a_blank_changes_nothing(merge):
    rows, warned = merge([(1, "a", "x"), (2, "b", "x")], [(1, "a", "y"), (2, "b", None)], [(1, "A", "z")])
    assert rows == [("b", "x"), ("A", "z")]
    assert "changes the labels of the id '1'" in warned


def test_none_fits_is_an_answer(merge):
    assert merge([(1, "a", "x")], [(1, "a", [])])[0] == [("a",)]


def test_a_mended_text_replaces_the_old_one(merge):
    rows, warned = merge([(1, LONG.replace("weeks", "weks"), "x")], [(1, LONG, "x")])
    assert rows == [(LONG, "x")]
    assert "changes the text" in warned


def test_files_that_both_count_from_1_keep_all_their_rows(merge):
    rows, warned = merge([(1, "a", "x"), (2, "b", "x")], [(1, "c", "y"), (2, "d", "y")], [(1, "a", "z")])
    assert rows == [("b", "x"), ("c", "y"), ("d", "y"), ("a", "z")]
    assert "different texts under the id '1' and 1 more" in warned


def test_a_row_number_is_no_id(merge):
    assert merge([(None, LONG, "x")], [(1, LONG + "!", "y")]) == ([(LONG, "x"), (LONG + "!", "y")], "")


def test_ids_may_repeat_within_a_file(merge):
    assert merge([(1, "a", "x"), (1, "a", "y"), (1, "b", "y")]) == ([("a", "x"), ("a", "y"), ("b", "y")], "")


def test_a_revised_row_stays_in_its_group(write_rows):
    row = {"id": 1, "text": "a", "label": "x"}
    first = write_rows([[row, row | {"id": 2, "text": "b"}], [row | {"id": 3}]], "first.jsonl")
    kept, _, revised = read_revised([first, write_rows([row | {"label": "y"}])], Columns(), Progress())
    assert revised.labels == ("y",)
    assert revised.group == kept.group is not None


@pytest.mark.parametrize(
    ("first", "second", "rows"),
    [
        ("CN112233445A", "US10123456B2", 2),
        ("r1", "r2", 2),
        ("CN202010123456.7", "CN112233445A", 1),
        ("cn112233445a", "CN112233445A", 1),
        (7, 8, 1),
        (None, "r1", 1),
    ],
)
def test_one_text_is_one_row_unless_its_ids_say_otherwise(merge, first, second, rows):
    assert len(merge([(first, LONG, "x")], [(second, LONG, "y")])[0]) == rows


def test_copies_without_ids_pair_off_or_follow_their_one_revision(merge):
    copies = [(None, "a", "x"), (None, "a", "y")]
    assert merge(copies, copies)[0] == [("a", "x"), ("a", "y")]
    assert merge(copies, [(None, "a", "z")])[0] == [("a", "z"), ("a", "z")]


@pytest.mark.parametrize(("row_id", "rows"), [("CN112233445A", 1), (1, 2)])
def test_a_shared_title_is_enough_unless_the_id_may_be_a_row_number(write_rows, row_id, rows):
    files = [
        write_rows(
            [{"id": row_id, "title": "A pump", "abstract": abstract, "label": "x"}], f"{len(abstract)}.jsonl"
        )
        for abstract in (LONG, "It moves water.")
    ]
    assert len(read_revised(files, Columns(), Progress())) == rows

import random

import pytest

from labelpair.workflows.taxonomy.resolution import resolve_labels, spelled_like
from paircore.errors import DataError
from paircore.io.labels.cells import parse_labels
from paircore.io.read.survey import Survey
from paircore.labels import Label
from paircore.records import Record


def resolve(cells, known=(), label_sep=None, **options):
    """Each cell's labels, the parents that paths bring, and the messages."""
    records = [Record(str(at), {"text": "x"}, parse_labels(cell, label_sep)) for at, cell in enumerate(cells)]
    known = [Label(each) if isinstance(each, str) else each for each in known]
    said = Survey()
    resolved, brought = resolve_labels(records, known, label_sep, said, **options)
    assert [record.id for record in resolved] == [record.id for record in records]
    assert all(type(label) is str for record in resolved for label in record.labels or ())
    return [record.labels for record in resolved], {each.id: each.parent for each in brought}, said


def last(cells, known=(), label_sep=None, **options):
    return resolve(cells, known, label_sep, **options)[0][-1]


SEPARATORS = [*";；,，、|｜/／#+&\n\t \u3000和", "; ", ", ", " | ", ";;", " / ", " and ", ", and ", "\r\n"]


@pytest.mark.parametrize("separator", SEPARATORS)
@pytest.mark.parametrize(("one", "other"), [("电池", "光伏"), ("battery", "solar"), ("1", "02")])
def test_one_cell_that_joins_known_labels_has_them_all(one, other, separator):
    assert last([one, other, one + separator + other]) == (one, other)
    assert last([other + separator + one], known=[one, other]) == (other, one)


@pytest.mark.parametrize(
    "cell",
    [
        "a;b、c",
        "a, b and c;",
        "#a #b #c",
        "[a, b, c]",
        "('a', 'b', 'c')",
        "a;b;null;c;a",
        "a\u200b;b;c",
        '{"choices": ["a", "b", "c"]}',
        "{'choices': ['a', 'b', 'c']}",
        {"choices": ["a", "b", "c"]},
    ],
)
def test_ways_to_write_three_labels(cell):
    assert last(["a", "b", "c", cell]) == ("a", "b", "c")


def test_a_stray_separator_makes_no_label():
    assert last(["电池", "电池；"]) == ("电池",)


@pytest.mark.parametrize(
    "cells",
    [
        ["a", "b", "R&D", "oil and gas", "CI/CD", "电池及其材料", "seeds, plants"],
        ["H04W", "H04L", "H04W 72/04"],
        ["C", "C#", "C++", "A", "A+", "N", "N/A"],
        ["sport", "sport/golf", "sport/polo"],
        ["pointer", "null pointer"],
        ["1.1", "1.10", "2.0", "2", "1"],
        ["00", "0", "007", "7", "1e3", "1000"],
        ["電池", "農機", "頭髮", "頭發"],
        ["Battery", "battery"],
        ["می\u200cخواهم", "❤\ufe0f"],
    ],
)
def test_labels_that_stay_as_typed(cells):
    assert resolve(cells)[0] == [(cell,) for cell in cells]


def test_a_name_with_a_separator_stays_whole_in_a_joined_cell():
    assert last(["R&D", "oil and gas", "C#", "C", "oil and gas, R&D;C#"]) == ("oil and gas", "R&D", "C#")


@pytest.mark.parametrize("known", [Label("oil/gas"), Label("7", "oil/gas")])
def test_a_known_label_stays_whole_though_its_parts_are_labels(known):
    assert last(["oil", "gas", "oil/gas"], [known]) == ("oil/gas",)
    assert last(["oil", "gas", "coal", "coal; oil/gas"], table=[known]) == ("coal", "oil/gas")


def test_a_known_label_stays_whole_under_label_sep():
    assert last(["c, seeds, plants"], ["seeds, plants"], ",") == ("c", "seeds, plants")


def test_an_item_of_a_list_stays_whole():
    assert last(["oil", "gas", '["oil/gas", "gas"]']) == ("oil/gas", "gas")


def test_label_sep_is_the_only_separator():
    labels, _, said = resolve(["a", "b", "a;c", "a,b"], label_sep=";")
    assert labels[2:] == [("a", "c"), ("a,b",)]
    assert "'a,b' counts as one label" in said.warnings[0]


def test_a_label_that_is_never_alone_counts_where_other_cells_show_the_separator():
    labels, _, said = resolve(["a", "b", "a、b", "a、x", "a、x、b"])
    assert labels[3:] == [("a", "x"), ("a", "x", "b")]
    assert "'x' is never alone" in said.warnings[0]


@pytest.mark.parametrize(
    ("cells", "option"),
    [
        (["a", "b", "a;x"], '--label-sep ";"'),
        (["a|b", "b|c", "a|c"], '--label-sep "|"'),
        (["a", "b", "a/b", "a/x"], '--label-sep "/"'),
        (["music", "video", "science fiction", "music video"], '--label-sep " "'),
    ],
)
def test_an_ambiguous_cell_is_refused_with_the_option(cells, option):
    with pytest.raises(DataError) as refusal:
        resolve(cells)
    assert option in str(refusal.value)
    assert last(cells, label_sep="~") == (cells[-1],)


def test_a_name_that_only_begins_with_a_label_gets_a_warning():
    labels, _, said = resolve(["电池", "光伏", "电池、电容"])
    assert labels[-1] == ("电池、电容",)
    assert '--label-sep "、"' in said.warnings[0]


def test_numbers_lose_a_decimal_point_that_says_nothing():
    assert resolve(["1.0", "1", "2.00", "0.0", "1.0;2"])[0] == [("1",), ("1",), ("2",), ("0",), ("1", "2")]
    assert resolve(["1.0", "1", "1.5", "2.0"])[0] == [("1",), ("1",), ("1.5",), ("2.0",)]
    assert resolve(["１", "1,0", "1.0E+00", "1.2e+01"])[0] == [("1",), ("1",), ("1",), ("12",)]
    assert last(["0", "1", "1,0"]) == ("1", "0")


@pytest.mark.parametrize(("cell", "own"), [("1", "1.0"), ("1.0", "1.0"), ("电池", "電池"), ("a", "a\u200b")])
def test_a_known_spelling_wins(cell, own):
    assert last([cell], [own, "z"]) == (own,)
    table = [Label(cell), Label("y", parent=cell)]
    assert spelled_like(table, [Label(own)]) == [Label(own), Label("y", parent=own)]


def test_known_labels_stay_apart_however_alike():
    known = ["1", "1.0", "电池", "電池"]
    assert resolve(known, known)[0] == [(each,) for each in known]


@pytest.mark.parametrize("mark", "\u200b\u200c\u200d\u200e\u202c\u2060\ufeff\xad\ufe0f")
def test_invisible_characters_do_not_count(mark):
    assert resolve([f"{mark}电{mark}池 {mark}", [f"a{mark}"], mark])[0] == [("电池",), ("a",), None]


@pytest.mark.parametrize("cell", ["null", "NULL", "NaN", "nan", "None", "#N/A", "<NA>", "#REF!"])
def test_a_missing_value_is_unlabelled_unless_it_is_a_known_label(cell):
    labels, _, said = resolve(["a", "[]", cell])
    assert (labels, said.warnings) == ([("a",), (), None], [])
    assert last(["a", cell], table=[Label(cell)]) == last(["a", cell], [cell]) == (cell,)


@pytest.mark.parametrize("cell", ["NA", "N/A", "无", "none"])
def test_what_may_be_a_missing_value_is_a_label_with_a_warning(cell):
    labels, _, said = resolve(["a", cell])
    assert labels[-1] == (cell,)
    assert repr(cell) in said.warnings[0]
    assert resolve(["a", cell], [cell])[2].warnings == []


def test_traditional_joins_simplified_with_a_note():
    labels, _, said = resolve(["電池", "电池", "農機", "電池;農機"])
    assert labels == [("电池",), ("电池",), ("農機",), ("电池", "農機")]
    assert any("'電池' is read as '电池'" in note for note in said.notes)


@pytest.mark.parametrize("label_sep", [None, ","])
def test_paths_of_any_depth_give_the_deepest_labels_and_their_parents(label_sep):
    cells = ["a,a##b,a##b##c", "a,a##b", "a", "x,a,a##d", "a##b##c,x##y", "x##null"]
    labels, parents, _ = resolve(cells, label_sep=label_sep)
    assert labels == [("c",), ("b",), ("a",), ("x", "d"), ("c", "y"), ("x",)]
    assert parents == {"a": "", "b": "a", "c": "b", "d": "a", "x": "", "y": "x"}


def test_names_in_a_path_may_have_commas():
    labels, parents, _ = resolve(["oil, gas##pipes, valves##seals", "能源##电池、电容", "oil, gas"])
    assert labels == [("seals",), ("电池、电容",), ("oil, gas",)]
    assert (parents["seals"], parents["pipes, valves"]) == ("pipes, valves", "oil, gas")


def test_several_children_may_follow_one_parent():
    labels, parents, _ = resolve(["a##b", "a##c", "x##c", "a##b、c", "a##b;d"])
    assert labels[3:] == [("b", "a##c"), ("b", "d")]
    assert parents["d"] == "a"


@pytest.mark.parametrize("separator", ["/", "+", " ", "#", "和", "；", "，"])
def test_any_usual_separator_joins_paths_that_other_cells_have(separator):
    alone = ["能源##电池", "能源##光伏", "农业##农机"]
    assert last([*alone, f"能源##电池{separator}光伏"]) == ("电池", "光伏")
    assert last([*alone, f"能源##电池{separator}农业##农机"]) == ("电池", "农机")
    assert last([*alone, "能源##电池/电容"]) == ("电池/电容",)


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("a;x##b;y", ("b", "y")),
        ("a、x##y、b", ("y", "b")),
        ("a/x##b/new", ("b", "new")),
        ("a;x##b", ("x", "b")),
        ("a;x##b;y##c;z", ("c", "z")),
    ],
)
def test_each_level_may_join_several_labels(cell, labels):
    found, parents, _ = resolve(["a##b##c", "x##y##z", cell])
    assert found[-1] == labels
    assert (parents["b"], parents["y"], parents.get("new", "x")) == ("a", "x", "x")


def test_a_name_under_two_parents_is_two_labels():
    labels, parents, _ = resolve(["a##other", "b##other", "b##b", "other"])
    assert labels == [("a##other",), ("b##other",), ("b##b",), ("other",)]
    assert [parents[each] for (each,) in labels] == ["a", "b", "b", ""]


def test_a_child_alone_is_that_child():
    assert last(["a##b", "a##c", "b;c"]) == ("b", "c")


def test_paths_find_the_labels_of_a_table_by_name():
    table = [Label("1", "a"), Label("2", "x"), Label("11", "b", parent="1"), Label("21", "b", parent="x")]
    table.append(Label("111", "c", parent="11"))
    labels, parents, said = resolve(["a,a##b", "x##b", "a##b##c", "1##11##111", "a,a##new"], table=table)
    assert labels == [("11",), ("21",), ("111",), ("111",), ("new",)]
    assert (parents, said.warnings) == ({"new": "1"}, [])


def test_a_known_label_without_a_parent_gains_one():
    assert resolve(["a##b"], ["b"])[:2] == ([("b",)], {"a": "", "b": "a"})


def test_another_parent_than_the_tables_is_refused_but_a_models_label_gets_a_cousin():
    known = [Label("x"), Label("b", parent="x")]
    with pytest.raises(DataError, match="under 'a', but the label table under 'x'"):
        resolve(["a##b"], table=known)
    assert resolve(["a##b"], known)[:2] == ([("a##b",)], {"a": "", "a##b": "a"})


def test_a_path_finds_a_models_label_that_the_table_has_moved():
    known, table = [Label("a"), Label("b", parent="a")], [Label("x"), Label("b", parent="x")]
    assert resolve(["a##b", "x##b"], known, table=table)[:2] == ([("b",), ("b",)], {})


def test_a_path_follows_a_change_of_labels():
    known = [Label("top"), Label("b", parent="top"), Label("new", parent="top"), Label("up")]
    retired = {"a": "top", "old": "new", "gone": None}
    labels, parents, _ = resolve(["a,a##b", "a##old", "gone##up"], known, retired=retired)
    assert (labels, parents) == ([("b",), ("old",), ("up",)], {})


def test_a_cell_or_a_path_past_its_limit_is_refused():
    with pytest.raises(DataError, match="over 20,000 characters"):
        resolve(["a;" * 10_001])
    with pytest.raises(DataError, match="over 20 levels"):
        resolve(["##".join(map(str, range(21)))])


@pytest.mark.parametrize("seed", range(20))
def test_joined_cells_read_as_the_labels_that_made_them(seed):
    probability = random.Random(seed)
    names = ["电池", "光伏", "R&D", "oil and gas", "H04W 72/04", "C#", "C", "07", "3", "seeds, plants"]
    wanted = [(name,) for name in names]
    wanted += [tuple(probability.sample(names, probability.randint(2, 4))) for _ in range(30)]
    probability.shuffle(wanted)
    between = [";", "；", "、", " | ", ", ", "\n", " / "]
    cells = [own[0] + "".join(probability.choice(between) + name for name in own[1:]) for own in wanted]
    assert resolve(cells)[0] == wanted


@pytest.mark.parametrize("seed", range(40))
def test_each_path_keeps_a_label_of_its_own_through_later_files(seed):
    probability = random.Random(seed)
    known, ids = [], {}
    for _ in range(4):
        paths = [
            (probability.choice("ABC"), *probability.choices("abcd", k=probability.randint(0, 3)))
            for _ in range(5)
        ]
        cells = [",".join("##".join(path[: end + 1]) for end in range(len(path))) for path in paths]
        records = [Record("", {}, (cell,)) for cell in cells]
        resolved, brought = resolve_labels(records, known, None, Survey())
        known += brought
        for path, record in zip(paths, resolved, strict=True):
            assert record.labels == ids.setdefault(path, record.labels)
    assert {len(labels) for labels in ids.values()} == {1}
    assert len(set(ids.values())) == len(ids)
    assert len({label.id for label in known}) == len(known)

import random

import pytest

from paircore.io.annotation.corrections import correction_in
from paircore.io.annotation.overtyping import typed_over
from paircore.io.write.final_columns import RowFacts, UserAnswer
from paircore.io.write.packed_cells import packed
from paircore.io.write.predictions import OutputRow
from paircore.io.write.tagged_sheets import TaggedLines, TaggedTable
from paircore.labels import NONE_FITS, Label, LabelSet
from paircore.predictions import Candidate, Prediction

GUESS, NAMES, FINAL = "labelpair_labels", "labelpair_names", "labelpair_final"
TAXONOMIES = {
    "names as ids": [
        Label(each, each.replace("_", " ")) for each in ("card", "card arrival", "top_up", "a;b", "x")
    ],
    "words of labelpair's own": [
        Label(each, each) for each in ("(none fits)", "(ok)", "null", "[x]", "a (0.50)", "yes")
    ],
    "codes": [
        Label(f"0{number}", name) for number, name in enumerate(["oil; gas", "", "wind", "", "sun"], 1)
    ],
}


def results(labels, seed, flat, answer=None):
    """Any answer that a model could give: one label, several, none fits, or declined."""
    rng = random.Random(seed)
    order, count = rng.sample([label.id for label in labels], len(labels)), rng.choice([0, 0, 1, 1, 2, 4])
    candidates = [Candidate(label, 0.9 - place / 10) for place, label in enumerate(order)]
    prediction = Prediction("1", order[:count], candidates, "recall", review=rng.random() < 0.5)
    form = (TaggedTable if flat else TaggedLines)(
        suffix="", labels=LabelSet(labels), review=seed % 2 == 0, facts=lambda: [RowFacts(answer)]
    )
    (row,) = form.completed([form.tagged_row(OutputRow(prediction))])
    return {name: packed(cell) if flat else cell for name, cell in row.items()}, order, count


@pytest.mark.parametrize("flat", [True, False])
@pytest.mark.parametrize("labels", TAXONOMIES.values(), ids=TAXONOMIES)
def test_a_models_own_answer_never_passes_for_a_persons(labels, flat):
    for seed in range(300):
        assert typed_over(results(labels, seed, flat)[0]) is None, seed


@pytest.mark.parametrize("flat", [True, False])
def test_any_other_label_in_place_of_one_or_none_is_noticed(flat):
    for seed in range(300):
        row, order, count = results(TAXONOMIES["codes"], seed, flat)
        for label in [*order[count:], "new"] if count < 2 else ():
            assert typed_over(row | {GUESS: label}) == label, seed


def test_zeros_that_a_spreadsheet_program_drops_are_no_correction():
    for seed in range(100):
        row = results(TAXONOMIES["codes"], seed, True)[0]
        saved = {name: cell.lstrip("0") if str(cell).isdigit() else cell for name, cell in row.items()}
        assert typed_over(saved) is None, seed


def test_a_name_none_fits_and_a_shorter_list_are_noticed():
    row = {GUESS: "03", NAMES: "wind", "labelpair_runner_up": "05"}
    row["labelpair_candidates"] = "03 wind (0.90); 05 sun (0.60); 02 (0.10)"
    assert typed_over(row | {NAMES: "sun"}) == "sun"
    assert typed_over(row | {GUESS: "(none fits)"}) == "(none fits)"
    assert typed_over(row | {NAMES: "wind; sun", "labelpair_runner_up": "02"}) == "03"


@pytest.mark.parametrize(
    ("answer", "name", "runner_up", "candidates", "typed"),
    [
        ("solar cell", "solar cell", "wind", "solar cell (0.90); wind (0.10)", "solar"),
        ("1", "oil", "1.1", "1 oil (0.90); 1.1 gas (0.10); 2 wind (0.00)", "1.10"),
    ],
)
def test_a_label_that_resembles_a_candidate_is_noticed(answer, name, runner_up, candidates, typed):
    row = {GUESS: answer, NAMES: name, "labelpair_runner_up": runner_up, "labelpair_candidates": candidates}
    assert typed_over(row) is None and typed_over(row | {GUESS: typed}) == typed


@pytest.mark.parametrize("date", ["2-Jan", "1月2日", "2024/1/2", "2024-01-02 00:00:00"])
def test_an_id_that_became_a_date_is_no_correction(date):
    row = {GUESS: date, NAMES: "oil", "labelpair_runner_up": "other"}
    row["labelpair_candidates"] = "1-2 oil (0.90); other (0.10)"
    assert typed_over(row) is None and typed_over(row | {GUESS: "3-1"}) == "3-1"


@pytest.mark.parametrize("flat", [True, False])
@pytest.mark.parametrize("labels", TAXONOMIES.values(), ids=TAXONOMIES)
def test_only_a_changed_final_answer_is_a_correction(labels, flat):
    for seed in range(200):
        own = random.Random(seed).sample([label.id for label in labels], seed % 3)
        for answer in (None, UserAnswer(tuple(own), "tag")):
            row = results(labels, seed, flat, answer)[0]
            assert correction_in(row) is None, seed
            assert correction_in(row | {FINAL: "new"}) == "new", seed


@pytest.mark.parametrize(
    ("first", "doubt", "has_precision", "cell"),
    [
        (NONE_FITS, None, True, NONE_FITS),
        (NONE_FITS, "unsure", True, None),
        (NONE_FITS, "unsure", False, NONE_FITS),
        ("a", "unchecked", False, NONE_FITS),
        ("a", "unchecked", True, None),
        ("a", "no_fit", False, None),
    ],
)
def test_none_fits_is_told_from_a_declined_row(first, doubt, has_precision, cell):
    form = TaggedTable(suffix=".csv", labels=LabelSet([Label("a"), Label("b")]), review=has_precision)
    candidates = [Candidate(first, 0.4), Candidate("b", 0.3)]
    prediction = Prediction("1", [], candidates, "recall", review=doubt is not None, doubt=doubt)
    (row,) = form.completed([form.tagged_row(OutputRow(prediction))])
    assert (row[GUESS], row[FINAL], correction_in(row)) == (cell, cell, None)
    assert ("Unchecked" in row["labelpair_evidence"]) == (doubt == "unchecked")
    assert correction_in(row | {GUESS: NONE_FITS}) == (None if cell else NONE_FITS)

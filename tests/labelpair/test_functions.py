import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import labelpair
from paircascade.storage.save import read_pool
from tests.tiny import TOPICS, multi_label_rows, single_label_rows

ROWS = single_label_rows(40, noise=0.3)
POOL = [{"id": f"p{at}", "text": row["text"]} for at, row in enumerate(single_label_rows(30, seed=5))]
TABLE = [{"id": topic, "keywords": list(letters)} for topic, letters in TOPICS.items()]


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


@pytest.fixture(scope="module")
def fast():
    return labelpair.train(ROWS, preset="fast")


def test_suggest_gives_the_commands_sheet(fast, cli, write_rows, tmp_path):
    fast.save(tmp_path / "m")
    assert cli("suggest", tmp_path / "m", write_rows(POOL), "-n", 8, "-o", tmp_path / "s.csv").status == 0
    sheet = pd.read_csv(tmp_path / "s.csv").drop(columns="label")
    for pool, model in ((pd.DataFrame(POOL), fast), (iter(POOL), tmp_path / "m"), ([write_rows(POOL)], fast)):
        pd.testing.assert_frame_equal(labelpair.suggest(pool, model, count=8).drop(columns="label"), sheet)


def test_a_filled_in_suggestion_goes_back_into_training(fast):
    batch = labelpair.suggest(pd.DataFrame(POOL), fast, count=8)
    batch.loc[:5, "label"] = "航天"
    with pytest.warns(UserWarning) as caught:
        model = labelpair.train(batch, start_from=fast)
    assert any("Left out 2 of the training rows" in str(each.message) for each in caught)
    rows = model.list_labels().set_index("id")["rows"].to_dict()
    assert rows == dict.fromkeys(TOPICS, 10) | {"航天": 6}
    assert not set(labelpair.suggest(POOL, model, count=24)["id"]) & set(batch["id"][:6])


def test_several_labels_are_typed_as_in_the_sheet():
    model = labelpair.train(multi_label_rows(30), preset="fast")
    before = model.list_labels().set_index("id")["rows"]
    batch = labelpair.suggest(POOL, model, count=3)
    batch["labels"] = ["电池; 通信", ["电池"], "(none fits)"]
    after = labelpair.train(batch, start_from=model).list_labels().set_index("id")["rows"]
    assert (after - before).to_dict() == dict.fromkeys(TOPICS, 0) | {"电池": 2, "通信": 1}


def test_a_cold_start_predicts_from_the_label_table():
    texts = {row["text"]: row["label"] for row in single_label_rows(30, seed=5)}
    batch = labelpair.suggest(list(texts), labels=pd.DataFrame(TABLE), count=4, preset="fast")
    assert batch["guess"].tolist() == [texts[text] for text in batch["text"]]


def test_audit_gives_the_commands_table(cli, write_rows, tmp_path):
    rows = single_label_rows(60)
    rows[0]["label"] = rows[1]["label"]
    outcome = cli("audit", write_rows(rows), "--preset", "fast", "--json", "-o", tmp_path / "a.jsonl")
    ranking, written = labelpair.audit(pd.DataFrame(rows), preset="fast"), read_lines(tmp_path / "a.jsonl")
    pd.testing.assert_frame_equal(ranking, pd.DataFrame(written))
    assert (ranking["id"][0], ranking["likelier_labels"][0]) == ("r0", ["电池"])
    assert ranking.attrs["look_alikes"] == json.loads(outcome.out)["look_alikes"]


def test_cross_validate_gives_the_commands_figures_and_rows(cli, write_rows, tmp_path):
    outcome = cli("cv", write_rows(ROWS), "--preset=fast", "--folds=3", "--json", "-o", tmp_path / "r.jsonl")
    report = labelpair.cross_validate(pd.DataFrame(ROWS), folds=3, preset="fast", return_predictions=True)
    predictions = report.pop("predictions")
    assert json.loads(json.dumps(report)) == json.loads(outcome.out)
    assert predictions.to_dict("records") == read_lines(tmp_path / "r.jsonl")
    assert predictions[["id", "truth"]].values.tolist() == [[row["id"], [row["label"]]] for row in ROWS]


def test_compared_settings_share_the_folds_and_leave_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    configs = {"first": {}, "second": {"seed": 1}}
    figures = labelpair.compare_settings(ROWS, configs, folds=2, preset="fast")["settings"]
    assert figures["first"]["macro_f1"] == labelpair.cross_validate(ROWS, folds=2, preset="fast")["macro_f1"]
    difference = figures["second"]["accuracy"] - figures["first"]["accuracy"]
    assert figures["second"]["differences"]["accuracy"]["difference"] == difference
    assert not list(tmp_path.iterdir())


def test_make_pairs_gives_the_commands_pairs(cli, write_rows, tmp_path):
    assert cli("pairs", write_rows(ROWS), "-o", tmp_path / "cli").status == 0
    pairs = labelpair.make_pairs(pd.DataFrame(ROWS))
    for split in ("train", "dev"):
        own = pairs[pairs["split"] == split].drop(columns="split")
        assert own.to_dict("records") == read_lines(tmp_path / "cli" / f"{split}.jsonl")
    pd.testing.assert_frame_equal(labelpair.make_pairs(ROWS, output=tmp_path / "p", file_format="tsv"), pairs)
    (tmp_path / "p" / "train.tsv").write_text("edited")
    with pytest.raises(labelpair.SetupError, match=r"your edits in its train\.tsv"):
        labelpair.make_pairs(ROWS, output=tmp_path / "p")


def test_a_label_table_is_a_path_a_data_frame_or_dicts(write_rows):
    with_gaps = pd.DataFrame([*TABLE[:2], {}, *TABLE[2:]]).assign(description=None)
    first, *others = (
        labelpair.train(labels=table, preset="fast").predict(POOL)
        for table in (write_rows(TABLE), TABLE, with_gaps)
    )
    assert others == [first, first] and first[0].labels == ["电池"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: labelpair.train(labels=["电池", "通信"]), "a list of dicts such as"),
        (lambda: labelpair.train(labels=pd.DataFrame()), "no rows to read"),
        (lambda: labelpair.train(labels=[{"id": "a"}, {"id": "a"}]), "row 2: the id 'a' is on row 1 too"),
        (lambda: labelpair.suggest(POOL, count=0), "`count` can't be 0"),
        (lambda: labelpair.suggest(POOL, strategy="margin"), "least-confidence, entropy, committee"),
        (lambda: labelpair.suggest(POOL, 20), "`model` is a int"),
        (lambda: labelpair.cross_validate(ROWS, folds=2.5), "`folds` can't be 2.5"),
        (lambda: labelpair.cross_validate(ROWS, precision=90), "precision can't be 90"),
        (lambda: labelpair.compare_settings(ROWS, ["a.toml"]), "by name"),
        (lambda: labelpair.make_pairs(ROWS, file_format="csv"), "jsonl, tsv, parquet"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(labelpair.LabelpairError, match=message):
        call()


def test_a_misspelt_keyword_is_refused(fast):
    with pytest.raises(TypeError, match=r"`text_column`\. Did you mean `text_col`"):
        labelpair.audit(ROWS, text_column="text")
    with pytest.raises(TypeError, match="`preset`"):
        fast.predict(POOL, preset="fast")


@pytest.mark.slow
def test_only_a_data_frame_result_needs_pandas(write_rows, tmp_path):
    rows, model, table = (str(each) for each in (write_rows(ROWS), tmp_path / "m", tmp_path / "a.csv"))
    code = f"""
import sys
import labelpair, labelpair.cli
assert "pandas" not in sys.modules
sys.modules["pandas"] = None
labelpair.train({rows!r}, preset="fast").rename_label("电池", "b").save({model!r})
print(labelpair.load({model!r}).predict(["锂极液"])[0].labels)
labelpair.cli.app(["audit", {rows!r}, "--preset", "fast", "-o", {table!r}], standalone_mode=False)
labelpair.audit({rows!r})
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.startswith("['b']") and Path(table).exists()
    assert done.stderr.endswith("needs pandas. Run: pip install pandas\n")


def test_a_suggestion_may_follow_the_earlier_rows_in_a_list(fast):
    batch = labelpair.suggest(POOL, fast, count=3).assign(label="航天")
    model = labelpair.train([pd.DataFrame(ROWS), batch], preset="fast")
    assert model.list_labels().set_index("id")["rows"].to_dict() == dict.fromkeys(TOPICS, 10) | {"航天": 3}


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("pool", [True, False])
def test_the_untagged_rows_are_the_pool_unless_that_is_turned_off(pool):
    untagged = [{"text": row["text"]} for row in single_label_rows(40, seed=9)]
    model = labelpair.train([*ROWS, *untagged], preset="fast", pool=pool)
    assert len(read_pool(model._folder)) == 40 * pool


@pytest.mark.parametrize("from_model", [True, False])
def test_an_answer_may_be_a_label_that_is_called_none_fits(from_model):
    rows = [row | {"label": row["label"].replace("电池", "(none fits)")} for row in ROWS]
    table = [{"id": label} for label in {row["label"] for row in rows}]
    model = labelpair.train(rows, labels=table, preset="fast")
    batch = labelpair.suggest(POOL, model, count=3).assign(label="(none fits)")
    if from_model:
        model = labelpair.train(batch, start_from=model)
    else:
        model = labelpair.train([pd.DataFrame(rows), batch], labels=table, preset="fast")
    assert model.list_labels().set_index("id")["rows"]["(none fits)"] == 13
    assert "label" in labelpair.suggest(POOL, model, count=1)  # It is still single-label.


@pytest.mark.parametrize("names", [{}, {"label": "分类"}, {"id": "申请号", "text": "摘要"}])
def test_a_batch_may_be_concatenated_with_rows_that_have_other_columns(fast, names):
    tagged = pd.DataFrame(ROWS).rename(columns=names)
    batch = labelpair.suggest(POOL, fast, count=3).assign(label="电池")
    model = labelpair.train(pd.concat([tagged, batch]), preset="fast")
    assert model.list_labels().set_index("id")["rows"].to_dict() == dict.fromkeys(TOPICS, 10) | {"电池": 13}


def test_a_text_column_may_be_numbered_by_numpy(fast):
    pool = pd.DataFrame(POOL)
    assert fast.predict(pool, text_col=pool.columns.get_indexer(["text"])[0] + 1) == fast.predict(pool)

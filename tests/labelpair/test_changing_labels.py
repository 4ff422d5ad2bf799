import gc
import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest

import labelpair
from tests.tiny import single_label_rows

ROWS = single_label_rows(40)
ROCKETS = ["火箭卫星轨道", "卫星轨道入轨", "火箭发射入轨"]


@pytest.fixture
def folder(tmp_path):
    labelpair.train(ROWS, preset="fast").save(tmp_path / "m")
    return tmp_path / "m"


def rows_by_label(model):
    return model.list_labels().set_index("id")["rows"].to_dict()


def test_changes_give_the_model_that_the_commands_give(folder, cli, write_rows, tmp_path):
    model = labelpair.load(folder).add_label("航天", keywords="火箭, 卫星", examples=ROCKETS)
    model.rename_label("电池", "储能").merge_labels(["农机", "通信"], "其他")
    examples = write_rows([{"text": text} for text in ROCKETS])
    for arguments in (
        ("add", folder, "航天", "--keywords", "火箭, 卫星", "--examples", examples),
        ("rename", folder, "电池", "储能"),
        ("merge", folder, "农机", "通信", "--into", "其他"),
    ):
        assert cli("labels", *arguments).status == 0
    assert model.predict([*ROWS, "火箭"]) == labelpair.load(folder).predict([*ROWS, "火箭"])
    pd.testing.assert_frame_equal(model.list_labels(), labelpair.load(folder).list_labels())
    assert rows_by_label(model).items() >= {"航天": 3, "储能": 10, "其他": 20}.items()


def test_labels_are_added_from_a_table_and_from_rows(folder):
    model = labelpair.load(folder).add_labels(pd.DataFrame({"id": ["食品"], "keywords": ["面包; 烘焙"]}))
    model.add_labels(examples=pd.DataFrame({"话": ROCKETS, "类": "航天"}), text_col="话", label_col="类")
    assert [each.labels for each in model.predict(["烘焙面包", "火箭入轨"])] == [["食品"], ["航天"]]


def test_a_changed_model_is_saved_over_its_own_folder_again_and_again(folder):
    model = labelpair.load(folder).rename_label("电池", "储能").remove_labels("农机")
    assert "农机" in labelpair.load(folder).labels
    model.save(folder)
    model.save(folder)
    model.remove_labels(["通信"]).save(folder)
    later = labelpair.train([{"text": "锂极液的", "label": "电池"}], start_from=model)
    later.rename_label("储能", "能源").save(folder)
    assert sorted(rows_by_label(labelpair.load(folder)).values()) == [10, 11]
    assert rows_by_label(labelpair.load(folder))["能源"] == 11


def test_saved_changes_are_not_lost_to_a_training_or_a_stale_model(folder):
    model, stale = labelpair.load(folder), labelpair.load(folder).rename_label("通信", "网络")
    model.rename_label("电池", "储能").remove_labels("农机").save(folder)
    for other in (stale, labelpair.train(ROWS, preset="fast")):
        with pytest.raises(labelpair.SetupError, match="changed after its training"):
            other.save(folder)
    assert labelpair.load(folder).labels == model.labels


def test_a_fine_tuned_classifier_is_not_lost_to_a_save(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "released/models/classifier", tmp_path / "m")
    model = labelpair.load(folder, device="cpu")
    with pytest.warns(UserWarning, match="no fine-tuned classifier"):
        model.remove_labels(model.labels[0])
    with pytest.raises(labelpair.SetupError, match="fine-tuned classifier would be lost"):
        model.save(folder)
    model.save(tmp_path / "copy")
    assert labelpair.load(tmp_path / "copy").labels == model.labels


def test_a_refused_change_leaves_the_model_and_no_change_leaves_files(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    model = labelpair.train(ROWS, preset="fast").remove_labels("农机").rename_label("电池", 7)
    before = model.predict(ROWS)
    with pytest.raises(labelpair.DataError, match="fewer than two labels"):
        model.remove_labels([7, "通信"])
    assert pickle.loads(pickle.dumps(model)).predict(ROWS) == model.predict(ROWS) == before
    gc.collect()
    assert len(list(tmp_path.iterdir())) == 1
    del model
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_precision_is_fitted_to_the_changed_labels():
    model = labelpair.train(single_label_rows(200), preset="fast")
    assert model.predict(["锂极液充放"], precision=0.8)[0].labels == ["电池"]
    model.merge_labels(["电池", "农机"], "其他")
    assert model.predict([ROWS[0]], precision=0.8)[0].labels == ["其他"]

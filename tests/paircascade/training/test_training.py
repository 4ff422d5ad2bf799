import json
import random
import tomllib
from pathlib import Path

import pytest

import labelpair
from paircascade.gates import fit_gates
from tests.tiny import TOPICS, multi_label_rows, save_backbone, single_label_rows

pytestmark = pytest.mark.slow

LONG_TUNING = {"epochs": 100, "learning_rate": 0.005, "token_budget": 60_000}
BRIEF = {"rerank": {"epochs": 1}}
NAMES = list(TOPICS)[:2]


def easy_rows(count, seed):
    """Simple enough for two random layers to learn in seconds."""
    rng = random.Random(seed)
    return [
        {"text": "".join(rng.choices(TOPICS[name][:3], k=8)), "label": name} for name in NAMES * (count // 2)
    ]


def share_matched(model, rows):
    return sum(NAMES[model.rerank(row["text"], NAMES)[0].index] == row["label"] for row in rows) / len(rows)


@pytest.mark.parametrize("layout", ["packed", "pairs"])
def test_the_exported_reranker_has_learnt_to_match(backbone, layout):
    config = {"rerank": LONG_TUNING | {"layout": layout}, "encoder": {"enabled": False}}
    model = labelpair.train(easy_rows(100, seed=0), backbone=backbone, config=config)
    assert share_matched(model, easy_rows(20, seed=1)) >= 0.9


def test_an_edited_pair_set_is_what_the_reranker_learns(backbone, tmp_path):
    rows, new_rows = easy_rows(100, seed=0), easy_rows(20, seed=1)
    reversed_pairs = [f"{row['text']},{name},{int(name != row['label'])}" for row in rows for name in NAMES]
    (tmp_path / "train.csv").write_text("\n".join(["text_a,text_b,label", *reversed_pairs]), encoding="utf-8")
    model = labelpair.train(rows, pairs=tmp_path, backbone=backbone, config={"rerank": LONG_TUNING})
    assert share_matched(model, new_rows) <= 0.1
    # Held-out rows show that this reranker misleads, so recall keeps the last word.
    assert model.evaluate(new_rows)["stages"]["rerank"]["accuracy"] == 1


def test_several_labels_or_none(backbone):
    model = labelpair.train(multi_label_rows(150), backbone=backbone, config=BRIEF)
    texts = ["的锂极液充放在", "的锂极液充放在针管血术患", "一的和在用于其中"]
    assert [sorted(each.labels) for each in model.predict(texts)] == [["电池"], ["医疗", "电池"], []]


def test_the_pair_matching_recipe_keeps_to_its_thresholds(backbone):
    config = tomllib.loads((Path(__file__).parents[3] / "examples/pair-matching.toml").read_text())
    config["rerank"] |= {"token_budget": 10_000}
    model = labelpair.train(multi_label_rows(90), backbone=backbone, config=config)
    rows = multi_label_rows(30, seed=1)
    for row, recalled, final in zip(
        rows, model.predict(rows, rerank="never"), model.predict(rows), strict=True
    ):
        kept = [each.label for each in recalled.candidates if each.score >= 0.05]
        scores = {kept[match.index]: match.score for match in model.rerank(row["text"], kept)}
        assert final.labels == [label for label, score in scores.items() if score >= 0.5]
        assert {each.label: each.score for each in final.candidates if each.label in kept} == pytest.approx(
            scores, abs=1e-6
        )


def test_a_backbone_that_cannot_be_split_gets_ordinary_pairs(tmp_path):
    backbone = save_backbone(tmp_path / "mpnet", "mpnet")
    labelpair.train(single_label_rows(40), backbone=backbone, config=BRIEF).save(tmp_path / "model")
    assert json.loads((tmp_path / "model/manifest.json").read_bytes())["reranker"]["type"] == "pairs"
    (prediction,) = labelpair.load(tmp_path / "model").predict(["锂极液充放"], rerank="always")
    assert (prediction.labels, prediction.stage) == (["电池"], "rerank")


def test_the_reranker_can_have_a_backbone_of_its_own(backbone, tmp_path):
    config = {"rerank": {"epochs": 1, "backbone": save_backbone(tmp_path, "bert-cross")}}
    model = labelpair.train(
        single_label_rows(40), dev=single_label_rows(40, seed=1), backbone=backbone, config=config
    )
    (prediction,) = model.predict(["种耕谷苗田"], rerank="always")
    assert (prediction.labels, prediction.stage) == (["农机"], "rerank")


def test_the_same_seed_gives_the_same_model_with_or_without_room_for_a_cache(backbone, monkeypatch):
    rows = single_label_rows(40, noise=0.5)
    first = labelpair.train(rows, backbone=backbone, device="cpu").predict(rows, rerank="always")
    monkeypatch.setattr("labelpair_rerank.training.key_value_cache._MOST_BYTES", 0)
    assert labelpair.train(rows, backbone=backbone, device="cpu").predict(rows, rerank="always") == first


@pytest.mark.parametrize("preset", ["fast", "balanced"])
@pytest.mark.parametrize("extra", [0, 12])
def test_one_example_an_empty_field_repeated_ids_and_a_huge_text(backbone, preset, extra):
    rows = [
        {"id": "x", "title": "锂极液", "abstract": "", "label": 1},
        {"id": "x", "title": "", "abstract": "频波站号" * 25_000, "label": 2},
        *(
            {"id": "y", "title": "针管血术", "abstract": row["text"][:2], "label": 3}
            for row in single_label_rows(extra)
        ),
    ]
    options = {"preset": preset} if preset == "fast" else {"backbone": backbone}
    predictions = labelpair.train(rows, **options).predict(rows[:2])
    assert [(each.id, each.labels) for each in predictions] == [("x", ["1"]), ("x", ["2"])]


@pytest.mark.parametrize(("has_titles", "max_loss"), [(True, 0.003), (False, 0.0005)])
def test_only_real_titles_are_worth_the_larger_loss(backbone, monkeypatch, has_titles, max_loss):
    asked = []

    def watched(*arguments, **options):
        asked.append((arguments[-1], options["for_speed"]))
        return fit_gates(*arguments, **options)

    monkeypatch.setattr("paircascade.training.assembly.fit_gates", watched)
    rows = [
        {"title": row["text"][:4] * has_titles, "abstract": row["text"], "label": row["label"]}
        for row in single_label_rows(40)
    ]
    config = {"encoder": {"titles_first": True}, "rerank": {"enabled": False}}
    labelpair.train(rows, backbone=backbone, config=config)
    assert asked == [(max_loss, True)]

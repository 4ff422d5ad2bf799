"""A scorer from outside the package takes part in everything that the built-in ones do."""

import inspect
import json
import os
import random
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import labelpair
from labelpair_recall.scorers import registry
from labelpair_recall.scorers.base import BaseScorer, RescaledScorer, Sample
from labelpair_recall.scorers.registry import register_scorer
from labelpair_recall.semi_supervised.folds import OutOfFoldEvaluation
from labelpair_recall.semi_supervised.prevalence import with_logit_adjustment
from labelpair_recall.training_set import TrainingSet
from paircascade.storage.load import load_cascade
from paircore.io.read.records import read_records
from paircore.labels import Label, LabelSet
from paircore.settings.schema import Settings
from paircore.store.model_folder import ModelFolder

LENGTHS = {"short": 12, "medium": 24, "long": 36, "huge": 48}
KNOWN = ("short", "medium", "long")


@dataclass
class LengthScorer(BaseScorer):
    """A bell curve around each label's median length, which no linear model can draw."""

    kind = "length"

    medians: np.ndarray
    pseudo_labelled: int

    @classmethod
    def fit(cls, training_set, encoded, settings):
        lengths = np.array([len(record.text) for record in training_set.records])
        medians = [np.median(lengths[own]) if own.any() else -99.0 for own in training_set.targets.T]
        return cls(np.array(medians), training_set.pseudo_labelled)

    def score(self, records, encoded):
        lengths = np.array([len(record.text) for record in records])
        return np.exp(-(((lengths[:, None] - self.medians) / 6) ** 2))

    def state(self):
        return {"pseudo_labelled": self.pseudo_labelled}, {"medians": self.medians}

    @classmethod
    def restore(cls, values, arrays):
        return cls(**values, **arrays)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    register_scorer(LengthScorer)
    yield
    registry._entry_points.cache_clear()


def text_of(length, rng):
    """Hardly any two texts share a character, so n-grams learn nothing."""
    return "".join(chr(rng.randrange(0x5000, 0x9000)) for _ in range(length))


def rows_of(count, seed, labels=KNOWN):
    rng = random.Random(seed)
    return [
        {"id": f"{seed}-{at}", "text": text_of(LENGTHS[label] + rng.randint(-2, 2), rng), "label": label}
        for at, label in enumerate(list(labels) * count)
    ]


def label_table(folder, described, offset=0):
    """Each name is as long as its label's texts."""
    rng, path = random.Random(9), folder / "labels.csv"
    names = [f"{each},{text_of(LENGTHS[each] + offset, rng)}" for each in described]
    path.write_text("\n".join(["id,name", *names]), encoding="utf-8")
    return path


def accuracy(model, labels=KNOWN):
    rows = rows_of(20, 99, labels)
    return np.mean(
        [each.labels == [row["label"]] for each, row in zip(model.predict(rows), rows, strict=True)]
    )


def stored_scorer(folder):
    return load_cascade(ModelFolder(folder), "cpu").recall.scorers[-1]


def kinds(folder):
    return [each["type"] for each in ModelFolder(folder).manifest["scorers"]]


@pytest.fixture
def folder(tmp_path):
    labelpair.train(rows_of(12, 0), preset="fast").save(tmp_path / "model")
    return tmp_path / "model"


def test_it_trains_saves_and_loads(folder):
    assert kinds(folder) == ["lexical", "length"]
    assert sorted(stored_scorer(folder).medians) == pytest.approx([12, 24, 36], abs=1.5)
    assert accuracy(labelpair.load(folder)) == 1


def test_it_stays_out_where_it_does_not_apply(monkeypatch, tmp_path):
    monkeypatch.setattr(LengthScorer, "applies", lambda training_set, *_: training_set.multi_label)
    model = labelpair.train(rows_of(12, 0), preset="fast")
    model.save(tmp_path / "model")
    assert kinds(tmp_path / "model") == ["lexical"]
    assert accuracy(model) < 0.6


@pytest.mark.slow
@pytest.mark.parametrize("with_encoder", [False, True])
def test_it_self_trains_and_learns_how_common_each_label_is(monkeypatch, request, tmp_path, with_encoder):
    monkeypatch.setattr(OutOfFoldEvaluation, "beats", lambda *_: True)
    pool = [row["text"] for row in rows_of(20, 1) + rows_of(90, 2, ["long"])]
    methods = ["neighbourhood", "self-training", "enlarge"]
    config = {"unlabeled": {"prevalence": True, "least_kinship": 0, "methods": methods}}
    config["rerank"] = {
        "enabled": False,
        "max_loss": 0 if with_encoder else None,
    }  # A student has no such scorer.
    options = {"preset": "fast"}
    if with_encoder:
        options = {"backbone": request.getfixturevalue("backbone"), "device": "cpu"}
    labelpair.train(rows_of(12, 0), unlabeled=pool, config=config, **options).save(tmp_path / "model")
    model, adjusted = labelpair.load(tmp_path / "model", device="cpu"), stored_scorer(tmp_path / "model")
    assert kinds(tmp_path / "model") == ["lexical", *["encoder"] * with_encoder, "length"]
    assert adjusted.scorer.pseudo_labelled > 50
    assert (adjusted.shifts > 0).tolist() == [each == "long" for each in model.labels]
    assert accuracy(model) > 0.95


@pytest.mark.parametrize("pool_size", [0, 20])
def test_it_serves_a_model_from_names_alone(tmp_path, pool_size):
    pool = {"unlabeled": [row["text"] for row in rows_of(pool_size, 1)]} if pool_size else {}
    model = labelpair.train(labels=label_table(tmp_path, KNOWN, offset=3), preset="fast", **pool)
    model.save(tmp_path / "model")
    # The pool's texts mend the names, which are three characters too long.
    expected = [LENGTHS[each] + 3 * (not pool_size) for each in model.labels]
    assert stored_scorer(tmp_path / "model").medians == pytest.approx(expected, abs=1.5)
    assert accuracy(model) > 0.95


def test_it_serves_a_zero_shot_label_beside_others_and_its_rescaling_is_stored(tmp_path):
    model = labelpair.train(rows_of(12, 0), labels=label_table(tmp_path, LENGTHS), preset="fast")
    model.save(tmp_path / "model")
    assert (stored_scorer(tmp_path / "model").gains > 1).tolist() == [each == "huge" for each in model.labels]
    assert accuracy(labelpair.load(tmp_path / "model"), LENGTHS) > 0.95


def test_its_rare_labels_are_rescaled(tmp_path):
    rows = rows_of(30, 0, ["short", "medium"]) + rows_of(4, 1, ["long"])
    model = labelpair.train(rows, preset="fast", task="multi")
    model.save(tmp_path / "model")
    assert (stored_scorer(tmp_path / "model").gains > 1).tolist() == [each == "long" for each in model.labels]
    assert accuracy(model) > 0.95


def test_audit_finds_the_wrong_labels_that_only_it_can_see(cli, write_rows, tmp_path):
    rows = rows_of(20, 0)
    rows[0]["label"], rows[4]["label"] = "long", "short"

    def probably_wrong():
        outcome = cli("audit", write_rows(rows), "-o", tmp_path / "audit.jsonl", "--preset", "fast", "--json")
        assert outcome.status == 0, outcome.err
        return sorted(json.loads(outcome.out)["probably_wrong"])

    assert probably_wrong() == ["0-0", "0-4"]
    registry._registered.clear()
    assert probably_wrong() != ["0-0", "0-4"]


def test_it_survives_a_change_of_labels(cli, write_rows, folder):
    examples = write_rows([{"text": row["text"]} for row in rows_of(8, 3, ["huge"])])
    assert cli("labels", "add", folder, "huge", "--examples", examples).status == 0
    assert accuracy(labelpair.load(folder), LENGTHS) == 1
    assert cli("labels", "rename", folder, "short", "7").status == 0
    assert kinds(folder) == ["lexical", "length"]
    assert {each.labels[0] for each in labelpair.load(folder).predict(rows_of(9, 4, ["short"]))} == {"7"}


def test_a_model_whose_scorer_is_missing_or_older_says_so(folder, monkeypatch):
    monkeypatch.setattr(LengthScorer, "version", 0)
    with pytest.raises(labelpair.ModelError, match="version 1 of the scorer 'length', and version 0 is"):
        labelpair.load(folder)
    registry._registered.clear()
    with pytest.raises(labelpair.ModelError, match="needs the scorer 'length', which is not registered"):
        labelpair.load(folder)


def test_its_files_never_replace_the_models_own(tmp_path):
    registry._registered.clear()
    register_scorer(type("Clashing", (LengthScorer,), {"kind": "labels"}))
    labelpair.train(rows_of(12, 0), preset="fast").save(tmp_path / "model")
    assert accuracy(labelpair.load(tmp_path / "model")) == 1


def installed(folder, entry_point):
    """A package with the scorer, as pip would leave it."""
    (metadata := folder / "lengths-1.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: lengths\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[labelpair.scorers]\n{entry_point}\n")
    imports = "from dataclasses import dataclass\nimport numpy as np\n"
    imports += "from labelpair_recall.scorers.base import BaseScorer\n"
    (folder / "lengths.py").write_text(imports + inspect.getsource(LengthScorer))
    return str(folder)


def test_another_process_finds_it_by_its_entry_point(folder, tmp_path):
    site = installed(tmp_path / "site", "length = lengths:LengthScorer")
    text = text_of(36, random.Random(1))
    script = f"import labelpair; print(labelpair.load({str(folder)!r}).predict([{text!a}])[0].labels)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([site, *sys.path])}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == "['long']"


@pytest.mark.parametrize(
    ("entry_point", "message"),
    [
        ("gone = no_such_module:Scorer", "can't be loaded: No module named 'no_such_module'"),
        ("width = lengths:LengthScorer", "has the kind 'length'"),
    ],
)
def test_a_broken_entry_point_stops_training_and_no_other_model(tmp_path, monkeypatch, entry_point, message):
    registry._registered.clear()
    labelpair.train(rows_of(4, 0), preset="fast").save(tmp_path / "model")
    monkeypatch.syspath_prepend(installed(tmp_path / "site", entry_point))
    registry._entry_points.cache_clear()
    assert sorted(labelpair.load(tmp_path / "model").labels) == sorted(KNOWN)
    with pytest.raises(labelpair.SetupError, match=message):
        labelpair.train(rows_of(4, 0), preset="fast")


@pytest.mark.parametrize(
    ("scorer", "message"),
    [
        (len, "is not a scorer"),
        (type("Empty", (BaseScorer,), {"kind": "empty"}), "lacks fit, restore, score, state"),
        (type("Spaced", (LengthScorer,), {"kind": "My scorer"}), "can't be 'My scorer'"),
        (type("Twin", (LengthScorer,), {}), "Another scorer has the kind 'length'"),
        (type("Own", (LengthScorer,), {"kind": "student"}), "Another scorer has the kind 'student'"),
    ],
)
def test_an_unfit_scorer_is_refused(scorer, message):
    with pytest.raises(labelpair.SetupError, match=message):
        register_scorer(scorer)


@pytest.mark.parametrize(("columns", "value", "message"), [(1, 0.0, "the shape"), (3, np.nan, "NaN")])
def test_unusable_scores_are_refused(monkeypatch, columns, value, message):
    monkeypatch.setattr(LengthScorer, "score", lambda _, rows, __: np.full((len(rows), columns), value))
    with pytest.raises(labelpair.ModelError, match=f"'length' gave {message}"):
        labelpair.train(rows_of(4, 0), preset="fast")


class Memoriser(LengthScorer):
    """Gives the labels of the very texts that it learnt from, which it knows by their features."""

    @classmethod
    def fit(cls, training_set, encoded, settings):
        scorer = super().fit(training_set, encoded, settings)
        scorer.features, scorer.targets = encoded, training_set.targets
        return scorer

    def score(self, records, encoded):
        return 1.0 * (encoded == self.features.T) @ self.targets


def test_the_default_fits_see_only_the_rows_that_they_should():
    rows = rows_of(6, 0)
    records, labels = list(read_records(rows + rows)), LabelSet(Label(each, each) for each in KNOWN)
    training_set = TrainingSet.gather(records, labels, multi_label=False)
    features = training_set.groups[:, None]
    scorer, held_out = Memoriser.cross_fit(training_set, features, Settings())
    assert (scorer.score(records, features[:36]) == 2 * training_set.labelled_targets).all()
    assert not held_out.any()

    count, targets = len(features), np.eye(3, dtype=bool)[[2, 0]]
    solve = Memoriser.solver(training_set, records[:4], np.arange(count + 4)[:, None], Settings())
    scores = solve(Sample(np.array([1, count + 2]), targets, np.ones(2)))
    assert np.argwhere(scores).tolist() == [[1, 2], [count + 2, 0]]


def test_the_logit_adjustment_stays_out_of_an_early_exit_without_a_student(folder):
    recall, ratios = load_cascade(ModelFolder(folder), "cpu").recall, np.array([4, 1, 0.25])
    adjusted, records = with_logit_adjustment(recall, ratios), list(read_records(rows_of(2, 5)))
    assert (adjusted.predict_lexical(records) == recall.predict_lexical(records)).all()
    gained = (adjusted.scores(records, None) - recall.scores(records, None)) @ recall.fusion.weights
    assert np.exp(gained) == pytest.approx(np.tile(ratios, (6, 1)))


def test_rescalings_compose_and_are_restored():
    records, scorer = list(read_records(rows_of(1, 0))), LengthScorer(np.array([12.0, 30.0]), 0)
    twice = scorer.rescaled(np.array([2.0, 1]), np.array([1.0, 0])).rescaled(
        np.full(2, 3.0), np.array([0, 5.0])
    )
    restored = RescaledScorer.restore(LengthScorer, *twice.state())
    assert restored.score(records, None) == pytest.approx(scorer.score(records, None) * [6, 3] + [3, 5])

from itertools import permutations

import pytest

import labelpair
from tests.servers import serving
from tests.tiny import TOPICS, single_label_rows


@pytest.fixture(scope="session")
def server(model_folder):
    with serving(model_folder) as running:
        yield running


@pytest.fixture(scope="session")
def fast_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fast") / "model"
    labelpair.train(single_label_rows(40), preset="fast").save(folder)
    return folder


@pytest.fixture(scope="session")
def fast_server(fast_folder):
    with serving(fast_folder) as running:
        yield running


@pytest.fixture(scope="session")
def coded_server(tmp_path_factory):
    """One label has codes, and some rows fit none."""
    folder = tmp_path_factory.mktemp("coded") / "model"
    noise = [
        {"text": "".join(each), "label": "(none fits)"} for each in permutations(["猫砂", "盆", "狗粮", "碗"])
    ]
    labels = [{"id": topic, "codes": "H01M" * (topic == "电池")} for topic in TOPICS]
    labelpair.train([*single_label_rows(40), *noise[:12]], labels=labels, preset="fast").save(folder)
    with serving(folder) as running:
        yield running

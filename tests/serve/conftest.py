import pytest

import labelpair
from tests.servers import serving
from tests.tiny import single_label_rows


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

from itertools import count, islice

import pytest

from paircascade import predict as batch
from paircascade.storage.load import load_cascade
from paircore.io.read.records import read_records
from paircore.progress import SILENT
from paircore.records import Record
from paircore.store.model_folder import ModelFolder
from tests.tiny import single_label_rows


@pytest.fixture(scope="module")
def cascade(model_folder):
    return load_cascade(ModelFolder(model_folder), "cpu")


@pytest.mark.parametrize("mode", ["auto", "always", "never"])
def test_a_row_gets_the_same_prediction_in_any_company(cascade, mode):
    records = list(read_records([*single_label_rows(60, seed=2, noise=0.6), {"id": "blank", "text": " "}]))[
        ::-1
    ]
    together = list(batch.predict_stream(cascade, records, mode, SILENT, None))
    assert together == [next(batch.predict_stream(cascade, [each], mode, SILENT, None)) for each in records]
    assert [each.id for each in together] == [each.id for each in records]
    stages = {"auto": {"recall", "rerank"}, "always": {"rerank"}, "never": {"recall"}}[mode]
    assert {each.stage for each in together} == {"skipped", *stages}


def test_an_endless_input_is_streamed(cascade, monkeypatch):
    monkeypatch.setattr(batch, "_CHUNK_ROWS", 4)
    numbers = count()
    records = (Record(str(number), {"text": "锂极"}) for number in numbers)
    assert [
        each.id for each in islice(batch.predict_stream(cascade, records, "auto", SILENT, None), 6)
    ] == list("012345")
    assert next(numbers) == 8

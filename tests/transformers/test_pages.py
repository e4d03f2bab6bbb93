"""The pages on transformers and ONNX, with tiny models in folders named as on the Hub."""

import pytest
import transformers

from tests.onnx_export import EXPORTERS_WARNINGS
from tests.pages import run_page
from tests.transformers import tiny


@pytest.fixture(params=["tiny", pytest.param("real", marks=tiny.PRETRAINED)])
def hub(request, tmp_path, monkeypatch, classifier):
    monkeypatch.chdir(tmp_path)
    if request.param == "tiny":
        (tmp_path / "dslim").mkdir()
        (tmp_path / "dslim/bert-base-NER").symlink_to(classifier)
        tiny.save("distilbert/distilbert-base-uncased", transformers.AutoModel, "distilbert")


def test_the_page_on_transformers(hub):
    names = run_page("transformers.md")
    assert list(map(len, names["predicted"])) == [3, 3]
    assert names["pipeline"]("tagger")("") == []


@EXPORTERS_WARNINGS
@pytest.mark.slow
def test_the_page_on_onnx(hub):
    names = run_page("onnx.md")
    session = names["onnxruntime"].InferenceSession("ner.onnx")
    assert [each.shape[:2] for each in session.get_outputs()] == [["batch", "length"]] * 2

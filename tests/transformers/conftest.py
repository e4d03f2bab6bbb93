import pytest
import torch
import transformers

from fastcrf.transformers import CRFForTokenClassification
from tests.transformers import tiny


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("encoder"), transformers.AutoModel)


@pytest.fixture(scope="session")
def classifier(tmp_path_factory):
    """Its weights are large, so that its labels vary from word to word."""
    folder, model_class = (
        tmp_path_factory.mktemp("ner"),
        transformers.AutoModelForTokenClassification,
    )
    return tiny.save(folder, model_class, id2label=tiny.ID2LABEL, initializer_range=0.5)


@pytest.fixture
def model(classifier):
    """As if its CRF had been trained too."""
    model = CRFForTokenClassification.from_pretrained(classifier)
    torch.manual_seed(0)
    for scores in model.crf.parameters():
        torch.nn.init.normal_(scores)
    return model

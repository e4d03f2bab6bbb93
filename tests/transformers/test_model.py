"""The head: how it starts, what it computes, and how it is saved and exported."""

import copy
import json
import pickle

import numpy as np
import pytest
import torch
import transformers
from transformers import AutoModel, AutoModelForTokenClassification

import fastcrf
from fastcrf.transformers import CRFForTokenClassification
from tests.onnx_export import EXPORTERS_WARNINGS, exported
from tests.oracle import Enumeration, loss_and_gradients
from tests.processes import ROOT, output
from tests.transformers import tiny

start = CRFForTokenClassification.from_pretrained


def assert_same_outputs(model, other):
    ours, theirs = model(**tiny.batch()), other(**tiny.batch())
    for name in ["loss", "tags", "emissions"]:
        torch.testing.assert_close(ours[name], theirs[name], rtol=0, atol=0)


def test_it_starts_from_an_encoder_with_scores_of_0(encoder):
    model = start(encoder, id2label={str(tag): label for tag, label in tiny.ID2LABEL.items()})
    assert not any(scores.any() for scores in model.crf.parameters())
    assert model.crf.constraints == fastcrf.Constraints.from_scheme(tiny.LABELS, "BIO")
    assert (model.config.id2label, model.config.label2id["B-LOC"]) == (tiny.ID2LABEL, 3)
    saved = AutoModel.from_pretrained(encoder).get_input_embeddings().weight
    assert torch.equal(model.get_input_embeddings().weight, saved)


def test_a_trained_classifier_keeps_its_head(classifier):
    inputs = tiny.tokenizer()("ann met bob", return_tensors="pt")
    found = start(classifier)(**inputs)
    stock = AutoModelForTokenClassification.from_pretrained(classifier)
    assert torch.equal(found.logits, stock(**inputs).logits)
    assert found.tags is None  # since nothing says which tokens are words


def test_the_loss_and_the_tags_are_the_enumerated_ones_of_the_words(model):
    batch, crf = tiny.batch(), model.crf
    found = model(**batch)
    scores = crf.transitions, crf.start_transitions, crf.end_transitions
    chain = fastcrf.LinearChain(*(x.detach() for x in scores), constraints=crf.constraints)
    is_word, total = batch["labels"] != -100, 0
    for row, kept in enumerate(is_word):
        emissions = found.emissions[row, kept].detach().double().numpy()
        total += loss_and_gradients(
            Enumeration, chain, emissions, batch["labels"][row, kept].numpy()
        )[0]
        assert found.tags[row, kept].tolist() == list(Enumeration(chain, emissions).ranked()[0][1])
    assert (found.tags[~is_word] == -100).all()
    assert found.loss.item() == pytest.approx(total / is_word.sum().item(), rel=1e-5)
    assert torch.equal(model(**batch | {"labels": None}, word_mask=is_word).tags, found.tags)
    assert model(**batch, return_dict=False)[0] == found.loss

    padded_with_o = batch["labels"].masked_fill(batch["attention_mask"] == 0, 0)
    assert model(**batch | {"labels": padded_with_o}).loss == found.loss


@pytest.mark.parametrize(
    ("labels", "scheme"),
    [
        ("O B-X I-X", "BIO"),
        ("O B-X I-X E-X S-X", "BIOES"),
        ("O B-X I-X L-X U-X", "BILOU"),
        ("O I-X I-Y", "IOB1"),
        ("NOUN VERB", None),
        ("B I O", None),
    ],
)
def test_the_scheme_follows_from_the_labels(encoder, labels, scheme):
    assert start(encoder, id2label=dict(enumerate(labels.split()))).config.scheme == scheme


@pytest.mark.parametrize("labels", ["O B-X I-X I-Y", "O B-X I-X [PAD]"])
def test_labels_that_leave_a_doubt_get_no_scheme_and_a_warning(encoder, labels):
    with pytest.warns(UserWarning, match="do not show their scheme"):
        assert start(encoder, id2label=dict(enumerate(labels.split()))).crf.constraints is None


def test_a_saved_model_takes_the_options_of_its_network_and_names_for_its_labels(encoder, tmp_path):
    start(encoder, num_labels=5).save_pretrained(tmp_path)
    options = {"classifier_dropout": 0.3, "attn_implementation": "eager", "output_attentions": True}
    model = start(tmp_path, id2label=tiny.ID2LABEL, output_hidden_states=True, **options)
    found = model(**tiny.batch())
    assert (len(found.hidden_states), len(found.attentions)) == (2, 1)
    assert (model.network.dropout.p, model.config.scheme) == (0.3, "BIO")


def test_an_adapter_is_not_opened_without_what_it_has_learnt(tmp_path):
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(ValueError, match="holds a PEFT adapter"):
        start(tmp_path)


def test_a_scheme_that_does_not_fit_is_refused(encoder, classifier):
    with pytest.raises(ValueError, match="needs the labels' names"):
        start(encoder, num_labels=3, scheme="BIO")
    with pytest.raises(ValueError, match="'I-PER' is not in the BMES scheme"):
        start(classifier, scheme="BMES")


@pytest.mark.parametrize("scheme", ["IOB1", None])
def test_a_saved_model_opens_whole(classifier, model, tmp_path, scheme):
    first = start(classifier, scheme=scheme)
    first.load_state_dict(model.state_dict())
    first.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["scheme"] == scheme
    for again in [start(tmp_path), AutoModelForTokenClassification.from_pretrained(tmp_path)]:
        assert (again.config.scheme, again.crf.constraints) == (scheme, first.crf.constraints)
        torch.testing.assert_close(again.state_dict(), first.state_dict(), rtol=0, atol=0)
    assert_same_outputs(start(tmp_path, scheme="BIO"), model)


def test_a_model_that_a_release_saved_opens():
    model = start(ROOT / "tests/transformers/released")
    assert model.crf.constraints == fastcrf.Constraints.from_scheme(tiny.LABELS, "IOB1")
    assert model.crf.transitions.ravel().tolist() == list(range(25))
    assert model.crf.end_transitions.tolist() == [2] * 5
    assert model.network.classifier.bias.tolist() == list(range(5))


def test_it_is_copied_and_pickled(model):
    for other in [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]:
        assert_same_outputs(model, other)


def test_a_saved_model_takes_other_labels_with_a_new_head_and_crf(model, tmp_path):
    model.save_pretrained(tmp_path)
    labels = {0: "O", 1: "B-X", 2: "I-X"}
    other = start(tmp_path, id2label=labels, ignore_mismatched_sizes=True)
    assert other.crf.transitions.tolist() == [[0] * 3] * 3
    assert other.config.label2id == {"O": 0, "B-X": 1, "I-X": 2}
    assert other(torch.ones(1, 2, dtype=int)).emissions.shape == (1, 2, 3)


def test_the_crf_stays_in_float32_beside_a_narrower_network(classifier, tmp_path):
    model = start(classifier, dtype=torch.bfloat16, device_map="cpu")
    model.save_pretrained(tmp_path)
    for each in [model, start(tmp_path), start(tmp_path, dtype=torch.bfloat16, device_map="cpu")]:
        found = each(**tiny.batch())
        assert (found.emissions.dtype, found.loss.dtype) == (torch.bfloat16, torch.float32)
        assert each.crf.transitions.dtype == torch.float32


def test_added_tokens_are_saved(model, tmp_path):
    model.resize_token_embeddings(40, mean_resizing=False)
    model.save_pretrained(tmp_path)
    assert start(tmp_path).get_input_embeddings().num_embeddings == 40


@pytest.mark.parametrize("model_type", ["roberta", "mpnet", "llama", "layoutlm"])
def test_other_kinds_of_encoder_are_saved_and_opened(tmp_path, model_type):
    model = start(tiny.save(tmp_path, AutoModel, model_type), id2label=tiny.ID2LABEL)
    model.save_pretrained(tmp_path / "saved")
    assert_same_outputs(model, start(tmp_path / "saved"))


def test_transformers_own_pipeline_is_refused(model, tmp_path):
    model.save_pretrained(tmp_path)
    for given in [model, str(tmp_path)]:
        stock = transformers.pipeline("token-classification", given, tokenizer=tiny.tokenizer())
        with pytest.raises(ValueError, match=r"use fastcrf\.transformers\.pipeline"):
            stock("ann met bob")


@pytest.mark.slow
@EXPORTERS_WARNINGS
def test_it_is_exported_with_its_crf(model):
    batch = tiny.batch()
    inputs = {name: batch[name] for name in ["input_ids", "attention_mask"]}
    with pytest.raises(ValueError, match="export with a word_mask"):
        torch.export.export(model, (), inputs)
    inputs["word_mask"] = batch["labels"] != -100
    with torch.no_grad(), pytest.raises(ValueError, match=r"after model\.eval"):
        torch.export.export(model.train(), (), inputs)
    axes = {name: {0: "batch", 1: "tokens"} for name in inputs}
    run = exported(model, [], axes, kwargs={k: x[:2, :5].clone() for k, x in inputs.items()})
    tags, emissions = run(*(each.numpy() for each in inputs.values()))
    np.testing.assert_array_equal(tags, model(**batch).tags)
    np.testing.assert_allclose(emissions, model(**batch).emissions.detach(), atol=1e-4)


@pytest.mark.slow
def test_it_compiles(model):
    assert_same_outputs(model, torch.compile(model, backend="eager", fullgraph=True))


OWN_CODE = """
from transformers import BertConfig, BertForTokenClassification

class OwnConfig(BertConfig):
    model_type = "own"

class OwnClassifier(BertForTokenClassification):
    config_class = OwnConfig
"""


@pytest.mark.slow
def test_a_new_process_opens_a_saved_model_whole_or_not_at_all(tmp_path):
    source = tiny.save(tmp_path / "own", AutoModelForTokenClassification, id2label=tiny.ID2LABEL)
    (source / "own.py").write_text(OWN_CODE)
    classes = {
        "AutoConfig": "own.OwnConfig",
        "AutoModelForTokenClassification": "own.OwnClassifier",
    }
    config = json.loads((source / "config.json").read_text())
    (source / "config.json").write_text(
        json.dumps(config | {"model_type": "own", "auto_map": classes})
    )
    options = {"cwd": tmp_path, "HF_MODULES_CACHE": str(tmp_path / "modules")}
    saving = """
        from fastcrf.transformers import CRFForTokenClassification as Model
        model = Model.from_pretrained("own", trust_remote_code=True)
        model.crf.transitions.data += 2
        model.save_pretrained("saved")
    """
    opening = """
        import pytest, transformers
        with pytest.raises(ValueError, match="model type `fastcrf`"):
            transformers.pipeline("token-classification", "saved")
        from fastcrf.transformers import CRFForTokenClassification as Model
        with pytest.raises(ValueError, match="trust_remote_code=True"):
            Model.from_pretrained("saved")
        model = Model.from_pretrained("saved", trust_remote_code=True)
        print(type(model.network).__name__, model.crf.transitions.mean().item())
    """
    output(saving, **options)
    assert output(opening, **options) == "OwnClassifier 2.0"


def test_ill_formed_labels_get_the_scheme_and_a_remedy(classifier):
    model = CRFForTokenClassification.from_pretrained(classifier)
    labels = torch.tensor([[-100, model.config.label2id["I-PER"]]])
    with pytest.raises(ValueError, match=r"break the BIO scheme.*scheme=.*position 1"):
        model(torch.ones(1, 2, dtype=torch.int64), labels=labels)

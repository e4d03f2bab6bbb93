"""Real models from the Hub. `make test-pretrained` runs these."""

from itertools import chain

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer

import fastcrf
from fastcrf.transformers import CRFForTokenClassification, pipeline
from tests.transformers.tiny import PRETRAINED

pytestmark = PRETRAINED

NER = "dslim/bert-base-NER"


@pytest.fixture
def sentences(corpora):
    return fastcrf.read_corpus(corpora / "uner_english_ewt/en_ewt-ud-test.iob2", columns=2, label=3)


def opens_with_an_i(labels):
    pairs = zip(["O", *labels], labels, strict=False)
    return any(label[0] == "I" and previous[1:] != label[1:] for previous, label in pairs)


def test_a_trained_classifier_becomes_well_formed_and_no_worse(sentences):
    X, y = sentences
    model, tokenizer = (
        CRFForTokenClassification.from_pretrained(NER),
        AutoTokenizer.from_pretrained(NER),
    )
    names = np.array(list(model.config.id2label.values()))
    order, true, by_argmax, by_crf = np.argsort(list(map(len, X))), [], [], []
    for rows in np.array_split(order, len(X) // 16):
        inputs = tokenizer(
            [X[row] for row in rows], is_split_into_words=True, padding=True, return_tensors="pt"
        )
        ids = np.array([inputs.word_ids(at) for at in range(len(rows))], float)  # None is NaN
        is_first = torch.tensor((ids >= 0) & (ids != np.roll(ids, 1, axis=1)))
        with torch.no_grad():
            found = model(**inputs, word_mask=is_first)
        for at, (row, kept) in enumerate(zip(rows, is_first, strict=True)):
            true.append([y[row][int(word)] for word in ids[at][kept]])
            by_argmax.append(names[found.emissions[at, kept].argmax(1).numpy()].tolist())
            by_crf.append(names[found.tags[at, kept].numpy()].tolist())

    def f1(predicted):  # the corpus has no MISC
        kept = [["O" if "MISC" in label else label for label in each] for each in predicted]
        return fastcrf.evaluate(true, kept).f1

    ill_formed = [sum(map(opens_with_an_i, each)) for each in (by_argmax, by_crf)]
    print(f"of {len(X)}, ill-formed: {ill_formed}; F1: {f1(by_argmax):.4f}, {f1(by_crf):.4f}")
    assert ill_formed[0] > ill_formed[1] == 0
    assert f1(by_crf) >= f1(by_argmax)


def test_one_text_of_many_windows_has_most_of_the_entities_of_its_sentences(sentences):
    find = pipeline(NER, split="spaces", max_length=128)

    def f1(X, y):
        texts, predicted = list(map(" ".join, X)), []
        for text, found in zip(texts, find(texts), strict=True):
            spans = [(each["start"], each["end"], each["entity_group"]) for each in found]
            tokens = fastcrf.tokenize(text, tokenizer="spaces")
            predicted.append(fastcrf.spans_to_labels(tokens, [s for s in spans if s[2] != "MISC"]))
        return fastcrf.evaluate(y, predicted).f1

    X, y = (part[:300] for part in sentences)
    assert f1([list(chain(*X))], [list(chain(*y))]) > 0.85 * f1(X, y) > 0.4


@pytest.mark.parametrize(
    "name", ["FacebookAI/roberta-base", "distilbert/distilgpt2", "google-t5/t5-small"]
)
def test_other_tokenizers_leave_no_word_out(name):
    model = CRFForTokenClassification.from_pretrained(name, id2label={0: "O", 1: "B-X"})
    model.network.classifier.bias.data[1] = 1000  # so that each word is an entity
    texts = ["Zoë's in São Paulo, <s> (again)! " * 70, "Short."]
    for text, found in zip(texts, pipeline(model)(texts), strict=True):
        assert [(each["word"], each["start"], each["end"]) for each in found] == fastcrf.tokenize(
            text
        )
